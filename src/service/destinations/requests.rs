//! What a caller gives to create or change a destination.
use crate::model::auth::Auth;
use crate::model::credential::Credential;
use crate::model::destination::{Destination, DisabledThrough, Kind};
use crate::model::format::{Format, FormatName};
use crate::model::options::with_options;
use crate::model::secret::{KeyType, SigningSecret};
use crate::model::time::Time;
use crate::model::tls::TlsPem;
use crate::model::version::Precondition;
use crate::service::nullable;
use crate::service::{Caller, Need};
use serde::Deserialize;
use std::collections::BTreeMap;
use std::sync::Arc;
use url::Url;
use utoipa::ToSchema;

/// serde cannot refuse unknown fields beside a flattened struct, so a macro gives both bodies the options.
macro_rules! requests {
    ($($(#[$doc:meta])* $option:ident: $type:ty [$($schema:tt)*],)*) => {
        #[derive(Clone, Debug, Deserialize, ToSchema)]
        #[serde(deny_unknown_fields)]
        #[schema(as = NewWebhook)]
        pub struct NewDestination {
            pub kind: Kind,
            /// 1 to 64 characters, once trimmed
            #[schema(min_length = 1, example = "Orders")]
            pub name: String,
            /// https, on a public address, in at most 2,048 characters. Required, except that kind `pull` has none
            #[schema(value_type = Option<String>, min_length = 1, example = "https://shop.example/hooks")]
            pub url: Option<Credential>,
            /// The name or ARN of the bus or stream. Kinds `eventbridge` and `kinesis` need it
            #[schema(min_length = 1, max_length = 1600)]
            pub target: Option<String>,
            /// An existing `whsec_` secret or `whsk_` private key. For `nn` and the operator's formats, whatever suits `key`
            pub secret: Option<SigningSecret>,
            /// `ed25519` makes a key pair, in formats `standard` and `svix`
            pub key_type: Option<KeyType>,
            /// Extra request headers. Their values are never shown again
            #[serde(default, deserialize_with = "nullable")]
            #[schema(value_type = Option<BTreeMap<String, String>>)]
            pub headers: Option<BTreeMap<String, Credential>>,
            /// Credentials that the receiver demands
            #[serde(default, deserialize_with = "nullable")]
            pub auth: Option<Option<Auth>>,
            /// A client certificate, or a private authority
            #[serde(default, deserialize_with = "nullable")]
            pub tls: Option<Option<TlsPem>>,
            /// JavaScript that defines `handler(webhook)`, which changes each request. Only for kind `webhook`
            #[serde(default, deserialize_with = "nullable")]
            #[schema(value_type = Option<String>, min_length = 1, max_length = 65_536)]
            pub transformation: Option<Option<Credential>>,
            /// With `disabled`.
            #[serde(skip)]
            pub disabled_through: Option<DisabledThrough>,
            $(
                $(#[$doc])*
                #[serde(default, deserialize_with = "nullable")]
                #[schema($($schema)*)]
                pub $option: Option<$type>,
            )*
        }

        /// Fields that are left out stay as they are, and null unsets an optional one.
        #[derive(Clone, Debug, Default, Deserialize, ToSchema)]
        #[serde(deny_unknown_fields)]
        #[schema(as = WebhookChange)]
        pub struct DestinationChange {
            #[schema(min_length = 1)]
            pub name: Option<String>,
            /// Moving to another origin clears `headers`, `auth` and `tls`
            #[schema(value_type = Option<String>, min_length = 1)]
            pub url: Option<Credential>,
            /// The name or ARN of the bus or stream
            #[schema(min_length = 1, max_length = 1600)]
            pub target: Option<String>,
            /// Replaces all of them
            #[serde(default, deserialize_with = "nullable")]
            #[schema(value_type = Option<BTreeMap<String, String>>)]
            pub headers: Option<BTreeMap<String, Credential>>,
            /// With `headers`: those that stay as they are. A move to another origin has cleared them first.
            #[serde(skip)]
            pub kept_headers: Vec<String>,
            /// With `transformation`: the script that is kept switched off.
            #[serde(skip)]
            pub disabled_transformation: Option<Credential>,
            /// With `tls`: the client's certificate and key, or the authorities, stay as they are if it gives none.
            #[serde(skip)]
            pub keeps_other_tls: bool,
            #[serde(skip)]
            pub precondition: Precondition,
            /// With `format`: what it names, once that is looked up.
            #[serde(skip)]
            pub own_format: Option<Arc<Format>>,
            /// Replaces all of it
            #[serde(default, deserialize_with = "nullable")]
            pub auth: Option<Option<Auth>>,
            /// Replaces all of it
            #[serde(default, deserialize_with = "nullable")]
            pub tls: Option<Option<TlsPem>>,
            /// JavaScript that defines `handler(webhook)`, which changes each request. Only for kind `webhook`
            #[serde(default, deserialize_with = "nullable")]
            #[schema(value_type = Option<String>, min_length = 1, max_length = 65_536)]
            pub transformation: Option<Option<Credential>>,
            /// With `disabled`.
            #[serde(skip)]
            pub disabled_through: Option<DisabledThrough>,
            $(
                $(#[$doc])*
                #[serde(default, deserialize_with = "nullable")]
                #[schema($($schema)*)]
                pub $option: Option<$type>,
            )*
        }

        impl NewDestination {
            /// With no optional field.
            pub fn new(kind: Kind, name: impl Into<String>, url: Option<&str>) -> Self {
                Self::from_change(kind, name.into(), DestinationChange { url: url.map(Into::into), ..Default::default() })
            }

            /// With the fields that `change` gives, but for its name.
            pub fn from_change(kind: Kind, name: String, change: DestinationChange) -> Self {
                let DestinationChange { url, target, headers, auth, tls, transformation, disabled_through, .. } = change;
                Self { kind, name, url, target, secret: None, key_type: None, headers, auth, tls, transformation, disabled_through, $($option: change.$option),* }
            }

            /// All but its kind and its secret, which no change may touch.
            pub(in crate::service) fn into_change(self) -> DestinationChange {
                let Self { name, url, target, headers, auth, tls, transformation, disabled_through, .. } = self;
                DestinationChange { name: Some(name), url, target, headers, auth, tls, transformation, disabled_through, $($option: self.$option,)* ..Default::default() }
            }
        }

        impl DestinationChange {
            pub(super) fn need(&self, caller: &Caller) -> Need {
                let Self { name, url, headers, auth, tls, .. } = self;
                let others = [name.is_some(), url.is_some(), self.target.is_some(), headers.is_some(), auth.is_some(), tls.is_some(), $(self.$option.is_some()),*];
                match (others.contains(&true), self.transformation.is_some()) {
                    (true, true) => Need::Write,
                    (true, false) => Need::EditDestinations,
                    (false, true) => Need::EditScripts,
                    (false, false) if caller.is_in_svix_portal() => Need::Act,
                    (false, false) => Need::Write,
                }
            }

            /// Copies what is given, except for the URL and `tls`. It checks nothing.
            pub(super) fn copy_to(self, destination: &mut Destination) {
                set(&mut destination.name, self.name.map(|name| name.trim().into()));
                set(&mut destination.target_name, self.target.map(Some));
                if let Some(headers) = self.headers {
                    destination.headers.retain(|name, _| self.kept_headers.contains(name));
                    destination.headers.extend(headers);
                }
                if self.transformation.is_some() {
                    destination.disabled_transformation = self.disabled_transformation;
                }
                set(&mut destination.transformation, self.transformation);
                set(&mut destination.auth, self.auth);
                $(set(&mut destination.$option, self.$option);)*
            }
        }
    };
}
with_options!(requests);

/// What a change takes away without naming it.
#[derive(Debug)]
pub enum Loss {
    Header(String),
    Auth,
    Tls,
    /// Those that still sign after a rotation.
    OldSecret,
}

impl DestinationChange {
    /// Makes each mask that was sent back mean "unchanged". Any that stands for nothing stored is refused later.
    pub(super) fn unmask(&mut self, stored: &Destination) {
        self.url.take_if(|url| stored.target.is_shown_as(url.expose()));
        let script = stored.transformation.as_ref().or(stored.disabled_transformation.as_ref());
        for given in self.transformation.iter_mut().flatten().chain(&mut self.disabled_transformation) {
            *given = given.clone().or_stored(script);
        }
        if let Some(headers) = &mut self.headers {
            let kept =
                headers.extract_if(.., |name, value| value.is_mask() && stored.headers.contains_key(name));
            self.kept_headers.extend(kept.map(|(name, _)| name));
        }
        let summary = stored.auth.as_ref().map(Auth::summary);
        self.auth.take_if(|auth| {
            let Some(auth) = auth else { return false };
            let masks = Vec::from_iter(auth.secrets().map(|(_, secret)| secret.is_mask()));
            !masks.is_empty() && !masks.contains(&false) && Some(auth.summary()) == summary
        });
    }

    /// Its format has been looked up.
    pub(super) fn losses(&self, before: &Destination, now: Time) -> Vec<Loss> {
        let origin = self.url.as_ref().and_then(|url| Url::parse(url.expose()).ok()).map(|url| url.origin());
        let mut losses = Vec::new();
        if origin.is_some() && origin != before.target.origin() {
            let kept = before
                .headers
                .keys()
                .filter(|name| self.headers.is_none() || self.kept_headers.contains(name));
            losses.extend(kept.cloned().map(Loss::Header));
            losses.extend((before.auth.is_some() && self.auth.is_none()).then_some(Loss::Auth));
            losses.extend(before.tls.as_ref().filter(|tls| self.keeps_any_of(&tls.pem)).map(|_| Loss::Tls));
        }
        if let Some(format) = self.format {
            let mut after = before.clone();
            after.set_format(format, self.own_format.clone());
            let signing = |destination: &Destination| destination.overlapping_secrets(now).count();
            losses.extend((signing(&after) < signing(before)).then_some(Loss::OldSecret));
        }
        losses
    }

    fn keeps_any_of(&self, stored: &TlsPem) -> bool {
        match &self.tls {
            Some(Some(given)) if self.keeps_other_tls => {
                (given.ca.is_none() && stored.ca.is_some())
                    || (given.client_certificate.is_none() && stored.client_certificate.is_some())
            }
            given => given.is_none(),
        }
    }
}

fn set<T>(field: &mut T, change: Option<T>) {
    if let Some(value) = change {
        *field = value;
    }
}

#[derive(Debug, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Rotation {
    /// Without it Outhook makes one
    pub secret: Option<SigningSecret>,
    /// By default that of the secret which is brought, or else of the present one
    pub key_type: Option<KeyType>,
    /// Changes the format in the same step, for one that the present secret does not suit
    pub format: Option<FormatName>,
    /// How long the old secret signs as well, such as `1h` or `0s`; by default `24h`
    #[schema(example = "24h")]
    pub overlap: Option<String>,
    #[serde(skip)]
    pub precondition: Precondition,
}
