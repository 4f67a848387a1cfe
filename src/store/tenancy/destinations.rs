//! Destinations, whose URL, secrets and headers are sealed before they are stored.
use crate::model::destination::{Destination, Format, Kind};
use crate::model::id::{DestinationId, Id, TeamId};
use crate::model::retry::RetryPolicy;
use crate::model::target::Target;
use crate::model::time::Time;
use crate::store::db::{FromRow, Row, Tx, Value, log_unreadable, params};
use crate::store::vault::Vault;
use crate::store::{Error, Result, Store};
use secrecy::ExposeSecret;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// What [`Sealed`] reads and [`values`] writes.
pub(super) const COLUMNS: &str = "id, team_id, kind, name, sealed, created_at, external_id, event_types, format, \
    retry, rate_limit, disabled, disabled_reason, held_until, failing_since";
const REKEY_BATCH: usize = 500;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Creation {
    Created,
    UnknownTeam,
    TeamFull,
}

impl Store {
    /// An `external_id` that the team already uses is [`Error::Duplicate`].
    pub async fn create_destination(&self, destination: &Destination, limit: usize) -> Result<Creation> {
        let team = destination.team_id;
        let mut tx = self.db.begin().await?;
        // The team's row lock makes concurrent creates count one after another.
        let lock = "SELECT 1 FROM outhook.teams WHERE id = $1 AND deleted_at IS NULL FOR UPDATE";
        if tx.optional::<i64>(lock, params![team]).await?.is_none() {
            return Ok(Creation::UnknownTeam);
        }
        tx.insert_destinations(&self.vault, [destination]).await?;
        let count = "SELECT count(*) FROM outhook.destinations WHERE team_id = $1";
        if tx.one::<usize>(count, params![team]).await? > limit {
            return Ok(Creation::TeamFull);
        }
        tx.commit().await.map(|()| Creation::Created)
    }

    pub async fn destination(&self, team: TeamId, id: DestinationId) -> Result<Option<Destination>> {
        let sql = format!("SELECT {COLUMNS} FROM outhook.destinations WHERE id = $1 AND team_id = $2");
        let sealed: Option<Sealed> = self.db.optional(&sql, params![id, team]).await?;
        sealed.map(|sealed| sealed.open(&self.vault)).transpose()
    }

    /// All of a team's, newest first. The limit on creating them bounds the list.
    pub async fn destinations(&self, team: TeamId) -> Result<Vec<Destination>> {
        let sql = format!("SELECT {COLUMNS} FROM outhook.destinations WHERE team_id = $1 ORDER BY id DESC");
        let sealed: Vec<Sealed> = self.db.all_readable(&sql, params![team]).await?;
        Ok(sealed
            .into_iter()
            .filter_map(|sealed| sealed.open(&self.vault).inspect_err(log_unreadable).ok())
            .collect())
    }

    /// Applies `change` under the row's lock, and stores nothing if it fails. None for an unknown destination.
    pub async fn change_destination<E: From<Error>>(
        &self,
        team: TeamId,
        id: DestinationId,
        change: impl FnOnce(&mut Destination) -> Result<(), E>,
    ) -> Result<Option<Destination>, E> {
        let mut tx = self.db.begin().await?;
        let read =
            format!("SELECT {COLUMNS} FROM outhook.destinations WHERE id = $1 AND team_id = $2 FOR UPDATE");
        let Some(sealed) = tx.optional::<Sealed>(&read, params![id, team]).await? else { return Ok(None) };
        let mut destination = sealed.open(&self.vault)?;
        let old_url = destination.target.expose().clone();
        change(&mut destination)?;
        let write = "UPDATE outhook.destinations SET kind = $3, name = $4, sealed = $5, created_at = $6,
                external_id = $7, event_types = $8, format = $9, retry = $10, rate_limit = $11, disabled = $12,
                disabled_reason = $13, held_until = $14, failing_since = $15,
                standing = CASE WHEN $16 THEN standing END, version = version + 1
            WHERE id = $1 AND team_id = $2";
        let keeps_standing = params![*destination.target.expose() == old_url];
        tx.execute(write, [values(&self.vault, &destination), keeps_standing].concat()).await?;
        tx.leave_note(team, id).await?;
        self.commit_edit(tx, team).await?;
        Ok(Some(destination))
    }

    /// Its pending deliveries are failed by a chore, however many there are.
    pub async fn delete_destination(&self, team: TeamId, id: DestinationId) -> Result<bool> {
        let mut tx = self.db.begin().await?;
        let delete = "DELETE FROM outhook.destinations WHERE id = $1 AND team_id = $2";
        if tx.execute(delete, params![id, team]).await? == 0 {
            return Ok(false);
        }
        tx.execute(
            "INSERT INTO outhook.deleted_destinations (id, team_id) VALUES ($1, $2)",
            params![id, team],
        )
        .await?;
        tx.leave_note(team, id).await?;
        self.commit_edit(tx, team).await.map(|()| true)
    }

    /// Seals everything afresh under the current key, and returns how many destinations that was.
    pub async fn rekey(&self) -> Result<usize> {
        let (mut after, mut count) = (String::new(), 0);
        loop {
            let mut tx = self.db.begin().await?;
            let read =
                "SELECT id, sealed FROM outhook.destinations WHERE id > $1 ORDER BY id LIMIT $2 FOR UPDATE";
            let rows: Vec<(DestinationId, Vec<u8>)> = tx.all(read, params![after, REKEY_BATCH]).await?;
            let Some((last, _)) = rows.last() else {
                tx.execute("UPDATE outhook.installation SET key_check = $1", params![self.vault.check()])
                    .await?;
                return tx.commit().await.map(|()| count);
            };
            (after, count) = (last.to_string(), count + rows.len());
            let reseal = |(id, sealed): &(DestinationId, Vec<u8>)| {
                Ok(params![*id, self.vault.seal(id.as_str(), unseal(&self.vault, *id, sealed)?)])
            };
            let sets = rows.iter().map(reseal).collect::<Result<_>>()?;
            tx.execute_each("UPDATE outhook.destinations SET sealed = $2 WHERE id = $1", sets).await?;
            tx.commit().await?;
        }
    }
}

impl Tx {
    /// The caller holds the teams' row locks and keeps the limit.
    pub(super) async fn insert_destinations<'a>(
        &mut self,
        vault: &Vault,
        destinations: impl IntoIterator<Item = &'a Destination>,
    ) -> Result<()> {
        let sql = format!(
            "INSERT INTO outhook.destinations ({COLUMNS})
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15)"
        );
        let sets = destinations.into_iter().map(|destination| values(vault, destination)).collect();
        self.execute_each(&sql, sets).await.map(drop)
    }
}

/// The stored form of everything that must not be readable from the database alone.
#[derive(Serialize, Deserialize)]
struct Secrets {
    url: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    secret: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    previous_secret: Option<(String, Time)>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    headers: BTreeMap<String, String>,
}

fn values(vault: &Vault, destination: &Destination) -> Vec<Value> {
    let secrets = Secrets {
        url: destination.target.expose().to_string(),
        secret: destination.secret.as_ref().map(|secret| secret.expose().into()),
        previous_secret: destination
            .previous_secret
            .as_ref()
            .map(|(secret, until)| (secret.expose().into(), *until)),
        headers: destination
            .headers
            .iter()
            .map(|(name, value)| (name.clone(), value.expose_secret().into()))
            .collect(),
    };
    params![
        destination.id,
        destination.team_id,
        destination.kind(),
        destination.name,
        vault.seal(destination.id.as_str(), serde_json::to_vec(&secrets).expect("strings are JSON")),
        destination.created_at,
        destination.external_id,
        destination.event_types.as_ref().map(|types| serde_json::to_string(types).expect("strings are JSON")),
        destination.format,
        destination.retry,
        destination.rate_limit,
        destination.disabled,
        destination.disabled_reason,
        destination.held_until,
        destination.failing_since,
    ]
}

fn unseal(vault: &Vault, id: DestinationId, sealed: &[u8]) -> Result<Vec<u8>> {
    let fix = || format!("no key opens destination {id}; give its key as OUTHOOK_PREVIOUS_SECRET_KEY");
    vault.unseal(id.as_str(), sealed).ok_or_else(|| Error::Setup(fix()))
}

/// A destination as its row holds it.
pub(super) struct Sealed {
    id: DestinationId,
    team_id: TeamId,
    kind: Kind,
    name: String,
    sealed: Vec<u8>,
    created_at: Time,
    external_id: Option<String>,
    event_types: Option<String>,
    format: Option<Format>,
    retry: Option<RetryPolicy>,
    rate_limit: Option<u32>,
    disabled: bool,
    disabled_reason: Option<String>,
    held_until: Option<Time>,
    failing_since: Option<Time>,
}

impl FromRow for Sealed {
    fn from_row(row: &mut Row) -> Result<Self> {
        Ok(Self {
            id: row.take()?,
            team_id: row.take()?,
            kind: row.take()?,
            name: row.take()?,
            sealed: row.take()?,
            created_at: row.take()?,
            external_id: row.take()?,
            event_types: row.take()?,
            format: row.take()?,
            retry: row.take()?,
            rate_limit: row.take()?,
            disabled: row.take()?,
            disabled_reason: row.take()?,
            held_until: row.take()?,
            failing_since: row.take()?,
        })
    }
}

impl Sealed {
    pub fn bytes(&self) -> usize {
        self.sealed.len() + self.event_types.as_ref().map_or(0, String::len)
    }

    pub fn open(self, vault: &Vault) -> Result<Destination> {
        let damaged = || Error::Failed(format!("destination {} is damaged", self.id));
        let secrets: Secrets =
            serde_json::from_slice(&unseal(vault, self.id, &self.sealed)?).map_err(|_| damaged())?;
        let event_types = self.event_types.as_deref().map(serde_json::from_str).transpose();
        Ok(Destination {
            target: Target::stored(self.kind, secrets.url.parse().map_err(|_| damaged())?),
            event_types: event_types.map_err(|_| damaged())?,
            id: self.id,
            team_id: self.team_id,
            name: self.name,
            created_at: self.created_at,
            external_id: self.external_id,
            format: self.format,
            retry: self.retry,
            rate_limit: self.rate_limit,
            headers: secrets.headers.into_iter().map(|(name, value)| (name, value.into())).collect(),
            secret: secrets.secret.map(Into::into),
            previous_secret: secrets.previous_secret.map(|(secret, until)| (secret.into(), until)),
            disabled: self.disabled,
            disabled_reason: self.disabled_reason,
            held_until: self.held_until,
            failing_since: self.failing_since,
        })
    }
}
