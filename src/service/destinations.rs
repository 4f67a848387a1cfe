//! Registering, changing and deleting a team's destinations.
use super::{Caller, Error, Need, Result, Service, nullable};
use crate::model::destination::{Destination, Format, Kind};
use crate::model::id::{DestinationId, TeamRef};
use crate::model::page::{Page, Paging};
use crate::model::retry::RetryPolicy;
use crate::model::secret::SigningSecret;
use crate::model::target::Target;
use crate::store::{self, tenancy::destinations::Creation};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use std::collections::BTreeMap;
use std::time::Duration;
use utoipa::ToSchema;

const DEFAULT_OVERLAP: Duration = Duration::from_secs(24 * 3600);

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = NewWebhook)]
pub struct NewDestination {
    pub kind: Kind,
    /// 1 to 64 characters, once trimmed
    #[schema(min_length = 1, example = "Orders")]
    pub name: String,
    /// https, on a public address, in at most 2,048 characters
    #[schema(value_type = String, min_length = 1, example = "https://example.com/hooks")]
    pub url: SecretString,
    /// Names, or prefixes such as `vm.*`. Without it every event is sent
    #[schema(min_items = 1, max_items = 256)]
    pub event_types: Option<Vec<String>>,
    pub format: Option<Format>,
    /// Unique in the team
    #[schema(min_length = 1, max_length = 255)]
    pub external_id: Option<String>,
    pub retry: Option<RetryPolicy>,
    /// An existing `whsec_` secret; for format `nn`, any text
    pub secret: Option<SigningSecret>,
    /// Extra request headers. Their values are never shown again
    #[schema(value_type = Option<BTreeMap<String, String>>)]
    pub headers: Option<BTreeMap<String, SecretString>>,
    /// Most requests a second
    #[schema(minimum = 1, maximum = 100_000)]
    pub rate_limit: Option<u32>,
    /// Deliveries are still recorded, and wait
    pub disabled: Option<bool>,
}

impl NewDestination {
    /// With no optional field.
    pub fn new(kind: Kind, name: impl Into<String>, url: impl Into<String>) -> Self {
        Self {
            kind,
            name: name.into(),
            url: url.into().into(),
            event_types: None,
            format: None,
            external_id: None,
            retry: None,
            secret: None,
            headers: None,
            rate_limit: None,
            disabled: None,
        }
    }
}

/// Fields that are left out stay as they are, and null unsets an optional one.
#[derive(Debug, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = WebhookChange)]
pub struct DestinationChange {
    #[schema(min_length = 1)]
    pub name: Option<String>,
    /// Moving to another origin clears `headers`
    #[schema(value_type = Option<String>, min_length = 1)]
    pub url: Option<SecretString>,
    #[serde(default, deserialize_with = "nullable")]
    #[schema(value_type = Option<Vec<String>>, min_items = 1, max_items = 256)]
    pub event_types: Option<Option<Vec<String>>>,
    #[serde(default, deserialize_with = "nullable")]
    #[schema(value_type = Option<Format>)]
    pub format: Option<Option<Format>>,
    #[serde(default, deserialize_with = "nullable")]
    #[schema(value_type = Option<String>, min_length = 1, max_length = 255)]
    pub external_id: Option<Option<String>>,
    #[serde(default, deserialize_with = "nullable")]
    #[schema(value_type = Option<RetryPolicy>)]
    pub retry: Option<Option<RetryPolicy>>,
    /// Replaces all of them
    #[serde(default, deserialize_with = "nullable")]
    #[schema(value_type = Option<BTreeMap<String, String>>)]
    pub headers: Option<Option<BTreeMap<String, SecretString>>>,
    #[serde(default, deserialize_with = "nullable")]
    #[schema(value_type = Option<u32>, minimum = 1, maximum = 100_000)]
    pub rate_limit: Option<Option<u32>>,
    #[serde(default, deserialize_with = "nullable")]
    #[schema(value_type = Option<bool>)]
    pub disabled: Option<Option<bool>>,
}

#[derive(Debug, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Rotation {
    /// Without it Outhook makes one
    pub secret: Option<SigningSecret>,
    /// How long the old secret signs as well, such as `1h` or `0s`; by default `24h`
    #[schema(example = "24h")]
    pub overlap: Option<String>,
}

/// The one unique index that a destination's fields can hit is on its external ID.
fn explain_duplicate(error: Error) -> Error {
    match error {
        Error::Internal(store::Error::Duplicate) => {
            let fix =
                "the team has a destination with this external_id already; change that one or use another ID";
            Error::conflict("external_id", "external-id-taken", fix)
        }
        other => other,
    }
}

fn set<T>(field: &mut T, change: Option<T>) {
    if let Some(value) = change {
        *field = value;
    }
}

impl Service {
    pub async fn create_destination(
        &self,
        caller: &Caller,
        team: &TeamRef,
        new: NewDestination,
    ) -> Result<Destination> {
        let team = self.team_id(caller, team, Need::Write).await?;
        let target = self.target(new.kind, &new.url)?;
        let (plain, brings_secret) =
            (Destination::new(team, &new.name, target, self.now()), new.secret.is_some());
        let destination = Destination {
            event_types: new.event_types,
            format: new.format.or(self.default_format(new.kind)),
            external_id: new.external_id,
            retry: new.retry,
            secret: new.secret.or(plain.secret),
            headers: new.headers.unwrap_or_default(),
            rate_limit: new.rate_limit,
            disabled: new.disabled.unwrap_or_default(),
            ..plain
        };
        destination.check(&self.settings.header_prefix)?;
        if brings_secret {
            destination.check_brought_secret()?;
        }
        self.sender.vet(&destination).await?;
        let limit = self.settings.max_destinations;
        match self
            .store
            .create_destination(&destination, limit)
            .await
            .map_err(|e| explain_duplicate(e.into()))?
        {
            Creation::Created => Ok(destination),
            Creation::UnknownTeam => Err(Error::NotFound("team")),
            Creation::TeamFull => {
                let fix = format!("a team has at most {limit} destinations; delete one first");
                Err(Error::conflict("", "limit-reached", fix))
            }
        }
    }

    /// All of a team's, newest first.
    pub async fn destinations(&self, caller: &Caller, team: &TeamRef) -> Result<Vec<Destination>> {
        let team = self.team_id(caller, team, Need::Read).await?;
        Ok(self.store.destinations(team).await?)
    }

    pub async fn list_destinations(
        &self,
        caller: &Caller,
        team: &TeamRef,
        paging: &Paging,
    ) -> Result<Page<Destination>> {
        let mut destinations = self.destinations(caller, team).await?;
        let window = paging.window()?;
        destinations.retain(|destination| window.after.is_none_or(|after| destination.id < after));
        Ok(window.page(destinations, |destination| destination.id))
    }

    pub async fn destination(
        &self,
        caller: &Caller,
        team: &TeamRef,
        id: DestinationId,
    ) -> Result<Destination> {
        self.find_destination(caller, team, id, Need::Read).await
    }

    pub async fn change_destination(
        &self,
        caller: &Caller,
        team: &TeamRef,
        id: DestinationId,
        change: DestinationChange,
    ) -> Result<Destination> {
        let before = self.find_destination(caller, team, id, Need::Write).await?;
        let target = change.url.map(|url| self.target(before.kind(), &url)).transpose()?;
        if let Some(target) = target.clone() {
            // Looking the host up can take seconds, so it is done before the row is locked.
            self.sender.vet(&Destination { target, ..before.clone() }).await?;
        }
        self.edit_destination(&before, |destination| {
            if let Some(target) = target {
                destination.retarget(target, self.now());
            }
            if let Some(disabled) = change.disabled {
                destination.set_disabled(disabled.unwrap_or_default(), self.now());
            }
            let default_format = self.default_format(destination.kind());
            set(&mut destination.name, change.name.map(|name| name.trim().into()));
            set(&mut destination.event_types, change.event_types);
            set(&mut destination.format, change.format.map(|format| format.or(default_format)));
            set(&mut destination.external_id, change.external_id);
            set(&mut destination.retry, change.retry);
            set(&mut destination.headers, change.headers.map(Option::unwrap_or_default));
            set(&mut destination.rate_limit, change.rate_limit);
            Ok(destination.check(&self.settings.header_prefix)?)
        })
        .await
    }

    pub async fn rotate_secret(
        &self,
        caller: &Caller,
        team: &TeamRef,
        id: DestinationId,
        rotation: Rotation,
    ) -> Result<Destination> {
        let before = self.find_destination(caller, team, id, Need::Write).await?;
        if before.kind() != Kind::Webhook {
            let fix = "only kind webhook has a signing secret; change a chat destination's url instead";
            return Err(Error::invalid("secret", "webhook-only", fix));
        }
        let overlap = rotation.overlap.as_deref().map_or(Ok(DEFAULT_OVERLAP), humantime::parse_duration);
        let overlap = overlap.map_err(|_| {
            Error::invalid("overlap", "duration-malformed", "write overlap like 0s, 30m or 24h")
        })?;
        self.edit_destination(&before, |destination| {
            destination.rotate(rotation.secret.unwrap_or_else(SigningSecret::generate), overlap, self.now());
            Ok(destination.check_brought_secret()?)
        })
        .await
    }

    pub async fn delete_destination(&self, caller: &Caller, team: &TeamRef, id: DestinationId) -> Result<()> {
        let team = self.team_id(caller, team, Need::Write).await?;
        self.store.delete_destination(team, id).await?.then_some(()).ok_or(Error::NotFound("destination"))
    }

    pub(super) async fn find_destination(
        &self,
        caller: &Caller,
        team: &TeamRef,
        id: DestinationId,
        need: Need,
    ) -> Result<Destination> {
        let team = self.team_id(caller, team, need).await?;
        self.store.destination(team, id).await?.ok_or(Error::NotFound("destination"))
    }

    /// Applies `edit` to the destination as it is now, which may no longer be as `found` has it.
    pub(super) async fn edit_destination(
        &self,
        found: &Destination,
        edit: impl FnOnce(&mut Destination) -> Result<()>,
    ) -> Result<Destination> {
        let edited = self.store.change_destination(found.team_id, found.id, edit).await;
        edited.map_err(explain_duplicate)?.ok_or(Error::NotFound("destination"))
    }

    fn target(&self, kind: Kind, url: &SecretString) -> Result<Target> {
        Ok(Target::parse(kind, url.expose_secret(), self.settings.allow_http)?)
    }

    /// Unset already means `standard`.
    fn default_format(&self, kind: Kind) -> Option<Format> {
        Some(self.settings.default_format)
            .filter(|format| kind == Kind::Webhook && *format != Format::Standard)
    }
}
