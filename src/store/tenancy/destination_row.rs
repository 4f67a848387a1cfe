//! A destination as its row holds it. Its URL, secrets, headers, scripts, `auth` and `tls` are sealed together.
use crate::model::auth::Auth;
use crate::model::destination::Destination;
use crate::model::filter::Filter;
use crate::model::id::{FormatId, Id};
use crate::model::options::with_options;
use crate::model::secret::OldSecret;
use crate::model::target::Target;
use crate::model::time::Time;
use crate::model::tls::Tls;
use crate::store::db::{self, FromRow, Row, Value, params};
use crate::store::formats::compiled;
use crate::store::key_use::Sealer;
use crate::store::vault::Vault;
use crate::store::{Error, Result};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::sync::Arc;

/// Each of these fields has a column of its own name.
macro_rules! plain_columns {
    ($($field:ident),*) => {
        /// What [`values`] writes.
        pub(super) const WRITTEN: &str = concat!("id, team_id, kind, sealed, format_id, filter_id" $(, ", ", stringify!($field))*);
        /// What [`Sealed`] reads. For a built-in format, nothing is looked up.
        pub(super) const COLUMNS: &str = concat!(
            "id, team_id, kind, sealed, format_id,
            CASE WHEN format_id IS NOT NULL THEN (SELECT definition FROM outhook.formats WHERE id = format_id) END AS definition,
            CASE WHEN format_id IS NOT NULL THEN (
                SELECT (SELECT external_id FROM outhook.teams WHERE id = team_id)
                FROM outhook.formats WHERE id = format_id AND uses_team_external_id
            ) END AS team_external_id,
            url_number > 0 AND standing IS NULL AS is_untried"
            $(, ", ", stringify!($field))*
        );

        fn plain_values(destination: &Destination) -> Vec<Value> {
            params![$(destination.$field),*]
        }

        impl FromRow for Sealed {
            fn from_row(row: &mut Row) -> Result<Self> {
                let (id, team_id, kind, sealed) = FromRow::from_row(row)?;
                let (format_id, definition, team): (Option<FormatId>, Option<String>, Option<String>) = FromRow::from_row(row)?;
                let plain = Destination {
                    own_format: format_id.map(|id| compiled(id, &definition.unwrap_or_default())).transpose()?,
                    team_external_id: team.map(Into::into),
                    is_untried: row.take()?,
                    id,
                    team_id,
                    target: Target::stored(kind, None),
                    headers: BTreeMap::new(),
                    auth: None,
                    tls: None,
                    secret: None,
                    old_secrets: Vec::new(),
                    transformation: None,
                    disabled_transformation: None,
                    $($field: row.take()?),*
                };
                Ok(Self { plain, sealed })
            }
        }
    };
}

macro_rules! columns {
    ($($(#[$doc:meta])* $option:ident: $type:ty [$($schema:tt)*],)*) => {
        plain_columns!(name, target_name, url_number, was_spend_webhook, created_at, updated_at, token_hash, has_imported_secret, disabled_reason, disabled_through, held_until, failing_since $(, $option)*);
    };
}
with_options!(columns);

/// The stored form of everything that must not be readable from the database alone.
#[derive(PartialEq, Serialize, Deserialize)]
struct Secrets {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    url: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    secret: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    old_secrets: Vec<(String, Time)>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    headers: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    auth: Option<serde_json::Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    tls: Option<serde_json::Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    transformation: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    disabled_transformation: Option<String>,
}

impl Secrets {
    fn of(destination: &Destination) -> Self {
        let Destination { target, secret, old_secrets, headers, .. } = destination;
        Self {
            url: target.expose().map(ToString::to_string),
            secret: secret.as_ref().map(|secret| secret.expose().into()),
            old_secrets: old_secrets.iter().map(|old| (old.secret.expose().into(), old.until)).collect(),
            headers: headers.iter().map(|(name, value)| (name.clone(), value.expose().into())).collect(),
            auth: destination.auth.as_ref().map(Auth::expose),
            tls: destination.tls.as_ref().map(|tls| tls.pem.expose()),
            transformation: destination.transformation.as_ref().map(|script| script.expose().into()),
            disabled_transformation: destination
                .disabled_transformation
                .as_ref()
                .map(|script| script.expose().into()),
        }
    }
}

/// `$1, $2, …`, one for each of [`WRITTEN`].
pub(super) fn placeholders() -> String {
    db::placeholders(1..=WRITTEN.split(',').count())
}

pub(super) fn values(sealer: &Sealer, destination: &Destination) -> Vec<Value> {
    let secrets = serde_json::to_vec(&Secrets::of(destination)).expect("strings are JSON");
    let sealed = sealer.seal(destination.id.as_str(), secrets);
    [
        params![destination.id, destination.team_id, destination.kind(), sealed, destination.format().id],
        params![destination.filter.as_ref().map(Filter::id)],
        plain_values(destination),
    ]
    .concat()
}

/// Each column that is not sealed, by name, other than the IDs and the kind.
pub(super) fn plain_fields(destination: &Destination) -> impl Iterator<Item = (&'static str, Value)> {
    WRITTEN.split(", ").skip(6).zip(plain_values(destination))
}

/// A JSON object of all that is sealed, in the clear.
pub(super) fn sealed_fields(destination: &Destination) -> serde_json::Value {
    serde_json::json!(Secrets::of(destination))
}

pub(super) fn store_alike(one: &Destination, other: &Destination) -> bool {
    let stored = |destination| (plain_values(destination), Secrets::of(destination));
    stored(one) == stored(other)
}

pub(super) struct Sealed {
    /// Without what is sealed.
    plain: Destination,
    sealed: Vec<u8>,
}

impl Sealed {
    pub fn bytes(&self) -> usize {
        let length = |value: &Value| if let Value::Text(Some(text)) = value { text.len() } else { 0 };
        self.sealed.len() + plain_values(&self.plain).iter().map(length).sum::<usize>()
    }

    pub fn open(self, vault: &Vault) -> Result<Destination> {
        let (id, kind) = (self.plain.id, self.plain.kind());
        let damaged = || Error::Failed(format!("destination {id} is damaged"));
        let secrets: Secrets = serde_json::from_slice(&vault.unseal_destination(id.as_str(), &self.sealed)?)
            .map_err(|_| damaged())?;
        let url = secrets.url.map(|url| url.parse()).transpose().map_err(|_| damaged())?;
        let pem = secrets.tls.map(serde_json::from_value).transpose().map_err(|_| damaged())?;
        let old_secret = |(secret, until): (String, Time)| OldSecret { secret: secret.into(), until };
        Ok(Destination {
            target: Target::stored(kind, url),
            headers: secrets.headers.into_iter().map(|(name, value)| (name, value.into())).collect(),
            auth: secrets.auth.map(serde_json::from_value).transpose().map_err(|_| damaged())?,
            tls: pem.map(Tls::parse).transpose().map_err(|_| damaged())?.map(Arc::new),
            secret: secrets.secret.map(Into::into),
            old_secrets: secrets.old_secrets.into_iter().map(old_secret).collect(),
            transformation: secrets.transformation.map(Into::into),
            disabled_transformation: secrets.disabled_transformation.map(Into::into),
            ..self.plain
        })
    }
}
