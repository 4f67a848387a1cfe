//! Copying an application's endpoints. One that would get more than before, or lose a credential, is disabled.
use super::Import;
use super::report::ENDPOINTS;
use crate::api::svix::endpoint_fields::{name_for, split_credentials};
use crate::model::credential::Credential;
use crate::model::destination::{self, Destination, DisabledThrough, Kind, check_event_types};
use crate::model::format::FormatName;
use crate::model::headers::check_headers;
use crate::model::id::TeamId;
use crate::model::labels::{Metadata, check_channels};
use crate::model::secret::SigningSecret;
use crate::model::tls::TlsPem;
use crate::service::destinations::{DestinationChange, NewDestination};
use crate::service::{self, Caller};
use anyhow::Result;
use serde::Deserialize;
use serde_json::{Map, Value};
use std::collections::BTreeMap;
use url::Url;

type Headers = BTreeMap<String, Credential>;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Endpoint {
    id: String,
    url: String,
    uid: Option<String>,
    description: Option<String>,
    disabled: Option<bool>,
    channels: Option<Vec<String>>,
    metadata: Option<Metadata>,
    event_types: Option<Vec<String>>,
    filter_types: Option<Vec<String>>,
    throttle_rate: Option<u32>,
    rate_limit: Option<u32>,
}

/// A queue, a bucket, a poller or the like. The hosted service lists these apart from endpoints.
#[derive(Deserialize)]
struct Sink {
    id: String,
    r#type: String,
}

#[derive(Deserialize)]
struct Authority {
    cert: Option<String>,
}

#[derive(Deserialize)]
struct Secret {
    key: SigningSecret,
}

#[derive(Deserialize)]
struct ShownHeaders {
    headers: Headers,
    sensitive: Vec<String>,
}

/// A transformation, or the settings for OAuth or mutual TLS.
#[derive(Deserialize)]
struct Feature {
    enabled: Option<bool>,
    code: Option<String>,
    variables: Option<Map<String, Value>>,
}

/// A destination in the making.
struct Draft {
    new: NewDestination,
    /// The copy from an earlier run, which may hold what has been entered by hand since.
    before: Option<Destination>,
    /// Why it must not be sent to.
    faults: Vec<String>,
}

impl Import {
    /// `team` is none for an application that could not be imported.
    pub(super) async fn copy_endpoints(&self, application: &str, team: Option<TeamId>) -> Result<()> {
        for Sink { id, r#type } in self.source.list_if_offered(&["app", application, "destination"]).await? {
            let why = format!("{application} has it as a destination of type {type}; replace it by hand");
            self.report.leave_out(ENDPOINTS, &id, why);
        }
        let endpoints: Vec<Endpoint> =
            self.source.list(&["app", application, "endpoint"], "").await?.unwrap_or_default();
        let Some(team) = team else {
            endpoints
                .iter()
                .for_each(|it| self.report.leave_out(ENDPOINTS, &it.id, "its application was not"));
            return Ok(());
        };
        // First, so that the uid of one that is gone is free for its successor.
        for id in self.service.former_destination_ids(team).await?.0.values() {
            if endpoints.iter().all(|endpoint| endpoint.id != *id) {
                self.retire(team, id, "Svix no longer has it").await?;
            }
        }
        for endpoint in endpoints {
            self.copy_endpoint(application, team, endpoint).await?;
        }
        Ok(())
    }

    /// Disables the copy from an earlier run. Deleting it would fail what is pending.
    async fn retire(&self, team: TeamId, id: &str, why: &str) -> Result<()> {
        let Some(copy) = self.service.moved_destination(team, id).await? else { return Ok(()) };
        if copy.disabled && copy.external_id.is_none() {
            return Ok(());
        }
        self.report.warn(id, format!("disabled: {why}"));
        if !self.dry_run {
            let change = DestinationChange {
                disabled: Some(true),
                disabled_through: Some(DisabledThrough::Import),
                external_id: Some(None),
                ..Default::default()
            };
            self.service.change_destination(&Caller::OPERATOR, &team.into(), &copy.id.into(), change).await?;
        }
        Ok(())
    }

    async fn copy_endpoint(&self, application: &str, team: TeamId, endpoint: Endpoint) -> Result<()> {
        let id = &endpoint.id.clone();
        let route = |part| ["app", application, "endpoint", id, part];
        let secret: Option<Secret> = self.source.get(&route("secret")).await?;
        let (Some(secret), Some(headers)) = (secret, self.source.get(&route("headers")).await?) else {
            self.report.leave_out(ENDPOINTS, id, "Svix has just deleted it");
            return Ok(());
        };
        let before = self.service.moved_destination(team, id).await?;
        let mut draft = Draft { new: self.translate(endpoint), before, faults: Vec::new() };
        draft.carry_filters();
        if draft.carry_secret(secret.key) {
            self.report.warn(id, "Svix signs with an asymmetric key; it keeps the secret that it has here");
        }
        let stored = self.stored_headers.get(id).and_then(|json| serde_json::from_str(json).ok());
        draft.carry_headers(headers, stored.unwrap_or_default(), &self.service.settings().header_prefix);
        let enabled = async |part| {
            let feature: Option<Feature> = self.source.get_if_offered(&route(part)).await?;
            anyhow::Ok(feature.filter(|it| it.enabled == Some(true)))
        };
        draft.carry_script(enabled("transformation").await?);
        let authority: Option<Authority> = self.source.get_if_offered(&route("ca")).await?;
        draft.carry_authority(authority.and_then(|it| it.cert).filter(|pem| !pem.is_empty()));
        draft.note_unreadable(
            enabled("oauth-config").await?.is_some(),
            enabled("mtls-config").await?.is_some(),
        );

        let Draft { mut new, before, mut faults } = draft;
        let outcome = loop {
            new.disabled = new.disabled.map(|disabled| disabled || !faults.is_empty());
            match self.service.move_destination((team, id), before.as_ref(), new.clone(), self.dry_run).await
            {
                Err(service::Error::Invalid(cause)) if drop_field(&mut new, &cause.field) => {
                    faults.push(format!("its {} is left out: {cause}", cause.field));
                }
                outcome => break outcome,
            }
        };
        match &outcome {
            Ok((_, kept)) => {
                faults.iter().for_each(|fault| self.report.warn(id, format!("imported disabled: {fault}")));
                if kept.disabled {
                    self.report.warn(id, "it stays disabled, as it was disabled here; Svix has it enabled");
                }
                if kept.secret {
                    self.report
                        .warn(id, "it keeps its secret, as it was rotated here; Svix signs with another");
                }
            }
            Err(service::Error::Invalid(_) | service::Error::Conflict(_)) => {
                self.retire(team, id, "its changes cannot be carried over").await?;
            }
            Err(_) => {}
        }
        self.report.count(ENDPOINTS, id, outcome.map(|(saved, _)| saved))
    }

    fn translate(&self, endpoint: Endpoint) -> NewDestination {
        let (id, (url, auth)) = (&endpoint.id, split_credentials(&endpoint.url));
        let description = self.cut(
            id,
            "description",
            endpoint.description.unwrap_or_default(),
            destination::MAX_DESCRIPTION,
        );
        let base = NewDestination::new(Kind::Webhook, name_for(&description, &url), Some(&url));
        NewDestination {
            auth: auth.map(Some),
            format: Some(Some(FormatName::SVIX)),
            external_id: Some(endpoint.uid),
            description: Some(Some(description).filter(|text| !text.is_empty())),
            metadata: Some(self.fitting(id, endpoint.metadata)),
            disabled: Some(endpoint.disabled == Some(true)),
            channels: Some(endpoint.channels),
            event_types: Some(endpoint.event_types.or(endpoint.filter_types)),
            rate_limit: Some(endpoint.throttle_rate.or(endpoint.rate_limit)),
            ..base
        }
    }
}

/// Leaves out a field that a rule has refused, if the destination can be stored without it. False otherwise.
fn drop_field(new: &mut NewDestination, field: &str) -> bool {
    match field.split('.').next() {
        Some("transformation") => new.transformation.take().is_some(),
        Some("auth") => new.auth.take().is_some(),
        Some("tls") => new.tls.take().is_some(),
        Some("rate_limit") => new.rate_limit.take().is_some(),
        _ => false,
    }
}

impl Draft {
    fn carry_filters(&mut self) {
        let checks = [
            ("channels", &mut self.new.channels, check_channels as fn(&[String]) -> _),
            ("event types", &mut self.new.event_types, check_event_types),
        ];
        for (name, filter, check) in checks {
            if let Some(Err(cause)) = filter.as_ref().and_then(Option::as_deref).map(check) {
                *filter = None;
                self.faults.push(format!("its {name} are left out: {cause}"));
            }
        }
    }

    /// True if the earlier copy is in use with a secret of its own, which then stays.
    fn carry_secret(&mut self, secret: SigningSecret) -> bool {
        self.new.secret = (secret.decoded_key().is_some() || secret.key_pair().is_some()).then_some(secret);
        let keeps_its_own =
            self.new.secret.is_none() && self.before.as_ref().is_some_and(|copy| !copy.disabled);
        if self.new.secret.is_none() && !keeps_its_own {
            self.faults
                .push("it signs with an asymmetric key; rotate its secret, and tell its receiver".into());
        }
        keeps_its_own
    }

    /// The earlier copy, whose credentials hold only for the origin that they were entered for.
    fn at_same_origin(&self) -> Option<&Destination> {
        let origin =
            self.new.url.as_ref().and_then(|url| Url::parse(url.expose()).ok()).map(|url| url.origin());
        self.before.as_ref().filter(|copy| copy.target.origin() == origin)
    }

    /// A client certificate that was entered here stays beside it.
    fn carry_authority(&mut self, ca: Option<String>) {
        let earlier = self.at_same_origin().and_then(|copy| copy.tls.as_ref());
        let earlier = earlier.map(|tls| tls.pem.clone()).unwrap_or_default();
        if ca.is_some() && ca != earlier.ca {
            self.new.tls = Some(Some(TlsPem { ca, ..earlier }));
        }
    }

    /// A hidden value comes from Svix's database, or else from the earlier copy unless the origin has changed.
    fn carry_headers(&mut self, shown: ShownHeaders, stored: Headers, header_prefix: &str) {
        let earlier = self.at_same_origin().map(|copy| copy.headers.clone()).unwrap_or_default();
        let known: Vec<_> = stored.iter().chain(&earlier).collect();
        let mut headers = shown.headers;
        for name in shown.sensitive {
            match known.iter().find(|(other, _)| other.eq_ignore_ascii_case(&name)) {
                Some((_, value)) => drop(headers.insert(name, (*value).clone())),
                None => self
                    .faults
                    .push(format!("Svix hides its header {name}; use --headers-from, or enter it again")),
            }
        }
        let mut carried = Headers::new();
        for (name, value) in headers {
            carried.insert(name.clone(), value);
            if let Err(cause) = check_headers(&carried, header_prefix, None) {
                carried.remove(&name);
                self.faults.push(format!("its header {name} is left out: {cause}"));
            }
        }
        self.new.headers = Some(carried);
    }

    fn carry_script(&mut self, transformation: Option<Feature>) {
        let (code, variables) = transformation.map(|it| (it.code, it.variables)).unwrap_or_default();
        if variables.is_some_and(|variables| !variables.is_empty()) {
            self.faults.push("its transformation has variables; write their values into the code".into());
        }
        self.new.transformation = Some(code.filter(|code| !code.is_empty()).map(Into::into));
    }

    /// Svix gives out neither a client secret nor a private key.
    fn note_unreadable(&mut self, has_oauth: bool, has_mtls: bool) {
        let before = self.at_same_origin();
        let has_auth = before.is_some_and(|copy| copy.auth.is_some());
        let has_identity =
            before.and_then(|copy| copy.tls.as_ref()).is_some_and(|tls| tls.identity.is_some());
        if has_oauth && !has_auth {
            self.faults.push("it uses OAuth; enter its client secret as auth".into());
        }
        if has_mtls && !has_identity {
            self.faults.push("it uses mutual TLS; enter its certificate and key as tls".into());
        }
    }
}
