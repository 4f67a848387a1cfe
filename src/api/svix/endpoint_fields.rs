//! An endpoint as it is sent and as it is shown. The first SDKs say `filterTypes` and `rateLimit`.
use super::error::{Error, Result, refuse_if_given};
use super::extract::check_uid;
use crate::model::auth::Auth;
use crate::model::credential::Credential;
use crate::model::destination::{Destination, DisabledThrough, Kind, MAX_NAME};
use crate::model::format::FormatName;
use crate::model::id::DestinationId;
use crate::model::labels::Metadata;
use crate::model::secret::SigningSecret;
use crate::model::time::Time;
use crate::service::FormerIds;
use crate::service::destinations::{DestinationChange, NewDestination};
use crate::service::nullable;
use percent_encoding::percent_decode_str;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use url::Url;

/// A whole endpoint, or a patch.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct EndpointIn {
    url: Option<String>,
    description: Option<String>,
    disabled: Option<bool>,
    secret: Option<SigningSecret>,
    headers: Option<BTreeMap<String, Credential>>,
    #[serde(deserialize_with = "nullable")]
    uid: Option<Option<String>>,
    #[serde(deserialize_with = "nullable")]
    channels: Option<Option<Vec<String>>>,
    #[serde(deserialize_with = "nullable")]
    metadata: Option<Option<Metadata>>,
    #[serde(deserialize_with = "nullable")]
    event_types: Option<Option<Vec<String>>>,
    #[serde(deserialize_with = "nullable")]
    filter_types: Option<Option<Vec<String>>>,
    #[serde(deserialize_with = "nullable")]
    throttle_rate: Option<Option<u32>>,
    #[serde(deserialize_with = "nullable")]
    rate_limit: Option<Option<u32>>,
    /// It means nothing in Svix either.
    #[serde(rename = "version")]
    _version: IgnoredAny,
}

/// One field under its two names. A value wins over a null.
fn either<T>(new: Option<Option<T>>, old: Option<Option<T>>) -> Option<Option<T>> {
    (new.is_some() || old.is_some()).then(|| new.flatten().or(old.flatten()))
}

impl EndpointIn {
    pub fn into_new(mut self) -> Result<NewDestination> {
        let secret = self.secret.take().map(SigningSecret::prefixed);
        let name = name_for(self.description.as_deref().unwrap_or_default(), self.required_url()?);
        let new = NewDestination::from_change(Kind::Webhook, name, self.into_patch()?);
        Ok(NewDestination { secret, format: Some(Some(FormatName::SVIX)), ..new })
    }

    /// What is left out is unset, except for the secret and the headers, which have routes of their own.
    pub fn into_replacement(self) -> Result<DestinationChange> {
        self.required_url()?;
        let patch = self.into_patch()?;
        Ok(DestinationChange {
            description: Some(patch.description.flatten()),
            disabled: patch.disabled.or(Some(false)),
            external_id: Some(patch.external_id.flatten()),
            channels: Some(patch.channels.flatten()),
            metadata: Some(patch.metadata.flatten()),
            event_types: Some(patch.event_types.flatten()),
            rate_limit: Some(patch.rate_limit.flatten()),
            ..patch
        })
    }

    /// A URL without credentials keeps those that are stored, as it is shown without them.
    pub fn into_patch(self) -> Result<DestinationChange> {
        refuse_if_given(self.secret.is_some(), "secret", "change it through secret/rotate")?;
        check_uid("uid", self.uid.as_ref().and_then(Option::as_deref), "ep_")?;
        let (url, auth) = self.url.as_deref().map(split_credentials).unzip();
        Ok(DestinationChange {
            url: url.map(Into::into),
            auth: auth.filter(Option::is_some),
            headers: self.headers,
            description: self.description.map(|text| Some(text).filter(|text| !text.is_empty())),
            disabled: self.disabled,
            disabled_through: Some(DisabledThrough::SvixApi),
            external_id: self.uid,
            channels: self.channels,
            metadata: self.metadata.map(|given| given.filter(|metadata| !metadata.is_empty())),
            event_types: either(self.event_types, self.filter_types),
            rate_limit: either(self.throttle_rate, self.rate_limit),
            ..DestinationChange::default()
        })
    }

    fn required_url(&self) -> Result<&str> {
        self.url.as_deref().ok_or_else(|| Error::invalid("url", "give url; it is required"))
    }
}

/// Svix sends a URL's `user:password@` as Basic authentication, and leaves out its fragment.
pub fn split_credentials(text: &str) -> (String, Option<Auth>) {
    let has_more =
        |url: &Url| !url.username().is_empty() || url.password().is_some() || url.fragment().is_some();
    let Some(mut url) = Url::parse(text).ok().filter(has_more) else { return (text.into(), None) };
    let decoded = |part: &str| percent_decode_str(part).decode_utf8_lossy().into_owned();
    let (username, password) = (decoded(url.username()), url.password().map(decoded));
    let has_credentials = !username.is_empty() || password.is_some();
    // These fail only for a URL with no host, which is refused later.
    let _ = (url.set_username(""), url.set_password(None), url.set_fragment(None));
    let auth = Auth::Basic { username, password: password.unwrap_or_default().into() };
    (url.into(), has_credentials.then_some(auth))
}

/// Svix has no names, so a destination is called after its description's first line, or else its host.
pub fn name_for(description: &str, url: &str) -> String {
    let host = || Url::parse(url).ok()?.host_str().map(String::from);
    let line = description.lines().map(str::trim).find(|line| !line.is_empty()).map(String::from);
    line.or_else(host).unwrap_or("Endpoint".into()).chars().take(MAX_NAME).collect()
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct EndpointOut {
    id: String,
    uid: Option<String>,
    url: String,
    description: String,
    disabled: bool,
    channels: Option<Vec<String>>,
    metadata: Metadata,
    event_types: Option<Vec<String>>,
    filter_types: Option<Vec<String>>,
    throttle_rate: Option<u16>,
    rate_limit: Option<u16>,
    version: u8,
    created_at: Time,
    updated_at: Time,
}

impl EndpointOut {
    pub fn new(destination: Destination, former_ids: &FormerIds<DestinationId>) -> Self {
        // The typed SDKs refuse a whole list in which one rate has more than 16 bits.
        let rate_limit = destination.rate_limit.map(|rate| rate.try_into().unwrap_or(u16::MAX));
        Self {
            id: former_ids.shown(destination.id),
            // Svix's libraries refuse a whole list in which one is null.
            url: destination.shown_url().unwrap_or_default(),
            uid: destination.external_id,
            description: destination.description.unwrap_or_default(),
            disabled: destination.disabled,
            channels: destination.channels,
            metadata: destination.metadata.unwrap_or_default(),
            filter_types: destination.event_types.clone(),
            event_types: destination.event_types,
            throttle_rate: rate_limit,
            rate_limit,
            version: 1,
            created_at: destination.created_at,
            updated_at: destination.updated_at,
        }
    }
}
