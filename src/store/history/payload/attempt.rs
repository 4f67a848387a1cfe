//! An attempt's row, whose reply and error may quote the event.
use super::key::{Part, PayloadKey, PayloadKeys};
use super::quote::Quote;
use super::{Payload, switching};
use crate::model::attempt::Attempt;
use crate::model::error_code::ErrorCode;
use crate::model::id::{AttemptId, DeliveryId, EventId, TeamId};
use crate::store::db::{ToRow, ToValue, Tx, Value, from_row, params, stored};
use crate::store::history::transformed;
use crate::store::queue::Pending;
use crate::store::vault::Vault;
use crate::store::{Result, Store};
use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

pub const ATTEMPT_COLUMNS: &str =
    "id, started_at, duration_ms, status, error_code, url_number, shape, signed_with,
    error, encrypted_error, response, encrypted_response";

pub const HEADER_COLUMNS: &str = "headers, encrypted_headers";

/// Read from [`ATTEMPT_COLUMNS`].
pub struct StoredAttempt {
    rest: Attempt,
    error: Quote,
    reply: Quote,
}

from_row!(StoredAttempt { rest, error, reply });
stored!(Attempt {
    id, started_at, duration_ms, status, error_code, url_number, shape, signed_with;
    error: None, response: None, transformed: None, headers: None
});

impl StoredAttempt {
    pub fn is_encrypted(&self) -> bool {
        self.error.is_encrypted() || self.reply.is_encrypted()
    }

    pub fn open(self, key: Option<&PayloadKey>) -> Attempt {
        let Self { rest, error, reply } = self;
        Attempt {
            error: error.open(key, Part::Error, rest.id),
            response: reply.open(key, Part::Reply, rest.id),
            ..rest
        }
    }
}

/// What it takes to write some attempts.
pub struct AttemptKeys {
    vault: Arc<Vault>,
    teams: PayloadKeys,
}

impl Store {
    /// Before the transaction that writes them.
    pub(in crate::store) async fn attempt_keys(
        &self,
        attempts: &[(&Pending, &Attempt)],
    ) -> Result<AttemptKeys> {
        let quoting =
            attempts.iter().filter(|(_, attempt)| self.vault.encrypts_payloads && may_quote(attempt));
        let teams = quoting.map(|(delivery, _)| delivery.team).collect();
        Ok(AttemptKeys { vault: self.vault.clone(), teams: self.keys_to_write(teams).await? })
    }
}

fn may_quote(attempt: &Attempt) -> bool {
    attempt.response.as_ref().is_some_and(|reply| !reply.is_empty())
        || attempt.headers.is_some()
        || attempt.error.as_deref() != attempt.unquoted_error()
        || attempt.transformed.as_ref().is_some_and(|sent| sent.url.is_some() || sent.body.is_some())
}

impl Tx {
    /// For deliveries that someone else has ended or changed. Leaves out whatever was erased meanwhile, and any
    /// attempt that is stored already.
    pub async fn insert_late_attempts(
        &mut self,
        keys: &AttemptKeys,
        attempts: &[(&Pending, &Attempt)],
    ) -> Result<()> {
        if attempts.is_empty() {
            return Ok(());
        }
        // An erasure takes this lock too. So it either shows in the next statement, or finds these attempts.
        let lock = "SELECT id, event_id FROM outhook.deliveries WHERE id = ANY($1) ORDER BY id FOR UPDATE";
        let ids = Value::texts(attempts.iter().map(|(delivery, _)| delivery.id));
        let events: HashMap<DeliveryId, EventId> = self.all(lock, vec![ids]).await?.into_iter().collect();
        let whole =
            format!("SELECT id FROM outhook.events WHERE id = ANY($1) AND NOT {}", Payload::IS_ERASED);
        let whole: HashSet<EventId> =
            self.all(&whole, vec![Value::texts(events.values().copied())]).await?.into_iter().collect();
        let keep = |&(delivery, attempt): &(&Pending, &Attempt)| {
            let is_whole = whole.contains(events.get(&delivery.id)?);
            Some((*delivery, if is_whole { attempt.clone() } else { attempt.without_payload() }))
        };
        let kept: Vec<_> = attempts.iter().filter_map(keep).collect();
        let kept: Vec<_> = kept.iter().map(|(delivery, attempt)| (delivery, attempt)).collect();
        self.write_attempts(keys, &kept, "ON CONFLICT DO NOTHING").await
    }

    /// For deliveries that this transaction found pending, and holds. An erasure waits for it.
    pub async fn insert_attempts(
        &mut self,
        keys: &AttemptKeys,
        attempts: &[(&Pending, &Attempt)],
    ) -> Result<()> {
        self.write_attempts(keys, attempts, "").await
    }

    async fn write_attempts(
        &mut self,
        AttemptKeys { vault, teams }: &AttemptKeys,
        attempts: &[(&Pending, &Attempt)],
        conflicts: &str,
    ) -> Result<()> {
        let (mut rows, mut requests) = (Vec::with_capacity(attempts.len()), Vec::new());
        // While all goes well, their columns are not even named.
        let has_headers = attempts.iter().any(|(_, attempt)| attempt.headers.is_some());
        for &(delivery, attempt) in attempts {
            let key = teams.usable(delivery.team);
            // A deleted team has no key.
            let must_erase = vault.encrypts_payloads && key.is_none() && may_quote(attempt);
            let attempt =
                if must_erase { Cow::Owned(attempt.without_payload()) } else { Cow::Borrowed(attempt) };
            let Attempt { id, error_code, .. } = *attempt;
            let digest = attempt.transformed.as_deref().map(|sent| transformed::digest(vault, sent));
            let owner = [delivery.id.to_value(), digest.to_value()];
            let mut row = Vec::from_iter(owner.into_iter().chain(attempt.values()));
            let (mut error, mut reply) =
                (Quote::clear(attempt.error.clone()), Quote::clear(attempt.response.clone()));
            let mut headers =
                Quote::clear(attempt.headers.as_ref().and_then(|it| serde_json::to_string(it).ok()));
            if let Some(key) = key {
                headers = headers.encrypt_headers(key, id);
                (error, reply) = (error.encrypt_error(key, id, error_code), reply.encrypt_reply(key, id));
            }
            row.extend(error.values().into_iter().chain(reply.values()));
            if has_headers {
                row.extend(headers.values());
            }
            rows.push(row);
            requests.extend(digest.map(|digest| (delivery.id, digest, attempt, key)));
        }
        let requests = requests.iter().filter_map(|(delivery, digest, attempt, key)| {
            Some((*delivery, *digest, attempt.transformed.as_deref()?, *key))
        });
        let requests = Vec::from_iter(requests);
        self.insert_transformed(vault, requests).await?;
        let more = if has_headers { format!(", {HEADER_COLUMNS}") } else { String::new() };
        let into = format!("outhook.attempts (delivery_id, request_digest, {ATTEMPT_COLUMNS}{more})");
        self.insert_rows(&into, rows, conflicts).await
    }

    /// Locks them, as an erasure does, so that nothing erased is written back. Gives the key of each that has one.
    pub async fn lock_to_switch(
        &mut self,
        vault: &Vault,
        deliveries: &Value,
    ) -> Result<HashMap<DeliveryId, PayloadKey>> {
        let lock = "SELECT id, team_id FROM outhook.deliveries WHERE id = ANY($1) ORDER BY id FOR UPDATE";
        let locked: Vec<(DeliveryId, TeamId)> = self.all_readable(lock, vec![deliveries.clone()]).await?;
        let teams = locked.iter().map(|(_, team)| *team).collect();
        let keys = self.payload_keys(vault, &teams).await?;
        Ok(locked.into_iter().filter_map(|(id, team)| Some((id, *keys.usable(team)?))).collect())
    }

    /// Stores these deliveries' attempts as this process would have.
    pub(super) async fn switch_attempts(&mut self, vault: &Vault, deliveries: Value) -> Result<()> {
        type Quotes = (DeliveryId, AttemptId, Option<ErrorCode>, Quote, Quote, Quote);
        let keys = self.lock_to_switch(vault, &deliveries).await?;
        // A reply can also be erased by itself.
        let lock = format!(
            "SELECT delivery_id, id, error_code, error, encrypted_error, response, encrypted_response, {HEADER_COLUMNS}
             FROM outhook.attempts WHERE delivery_id = ANY($1) AND {} FOR UPDATE",
            switching::attempt_is_to_be_switched(vault)
        );
        let rows = self.all_readable(&lock, vec![deliveries]).await?;
        let switch = |(delivery, id, code, error, reply, headers): Quotes| {
            let key = keys.get(&delivery)?;
            let quotes = match vault.encrypts_payloads {
                true => [
                    error.encrypt_error(key, id, code),
                    reply.encrypt_reply(key, id),
                    headers.encrypt_headers(key, id),
                ],
                false => [(error, Part::Error), (reply, Part::Reply), (headers, Part::Headers)]
                    .map(|(quote, part)| quote.decrypt(Some(key), part, id)),
            };
            Some([params![delivery, id], quotes.map(Quote::values).concat()].concat())
        };
        let write = "UPDATE outhook.attempts SET error = $3, encrypted_error = $4, response = $5, encrypted_response = $6,
                headers = $7, encrypted_headers = $8
            WHERE delivery_id = $1 AND id = $2";
        let sets = rows.into_iter().filter_map(switch).collect();
        self.execute_each(write, sets).await.map(drop)
    }
}
