//! An event's data and message. An encrypted row has both in `encrypted`, and in their own columns looks erased.
use super::key::{Part, PayloadKey, PayloadKeys};
use crate::model::event::{Event, Message, NewEvent};
use crate::model::id::{EventId, Id, TeamId};
use crate::store::db::{ToValue, Tx, Value, from_row, params};
use crate::store::vault::Vault;
use crate::store::{Error, Result, Store};
use std::collections::BTreeSet;

/// The columns `data`, `message` and `encrypted` of an event that is being published.
pub struct NewPayload<'a> {
    pub data: &'a str,
    pub message: Option<String>,
    pub encrypted: Option<Vec<u8>>,
    /// The same as [`Payload::BYTES`] will say.
    pub bytes: usize,
}

impl<'a> NewPayload<'a> {
    pub fn of(event: &'a NewEvent, id: EventId, key: Option<&PayloadKey>) -> Self {
        let (data, message) = (event.data.get(), event.message.as_ref().map(Message::to_json));
        let bytes = data.len() + message.as_ref().map_or(0, String::len);
        let Some(key) = key else { return Self { data, message, encrypted: None, bytes } };
        let encrypted = encrypt(key, id, data.as_bytes(), message.as_ref().map(String::as_bytes));
        Self { data: "", message: None, encrypted: Some(encrypted), bytes }
    }
}

/// The data, the message, and the data's length in four bytes. No message is empty.
fn encrypt(key: &PayloadKey, id: EventId, data: &[u8], message: Option<&[u8]>) -> Vec<u8> {
    key.encrypt(
        Part::Event,
        id.as_str(),
        &[data, message.unwrap_or_default(), &(data.len() as u32).to_be_bytes()],
    )
}

fn decrypt(key: &PayloadKey, id: EventId, encrypted: &[u8]) -> Option<(Vec<u8>, Option<Vec<u8>>)> {
    let mut plain = key.decrypt(Part::Event, id.as_str(), encrypted)?;
    let (both, length) = plain.split_last_chunk()?;
    let (data, message) = both.split_at_checked(u32::from_be_bytes(*length) as usize)?;
    let (length, message) = (data.len(), (!message.is_empty()).then(|| message.to_vec()));
    plain.truncate(length);
    Some((plain, message))
}

/// What a [`StoredEvent`] is read from. No other statement selects its data or message.
pub const EVENT_COLUMNS: &str = "id, team_id, type, created_at, occurred_at, data, message, from_sql, ordering_key, traceparent, content_type, dedupe_key, encrypted";

/// Only [`Store::open_events`] makes an [`Event`] of it.
pub struct StoredEvent {
    event: Event,
    encrypted: Option<Vec<u8>>,
}

from_row!(StoredEvent { event, encrypted });
from_row!(Event {
    id, team_id, event_type, created_at, occurred_at, data, message, from_sql,
    ordering_key, traceparent, content_type, dedupe_key;
    is_test: false
});

impl StoredEvent {
    /// After an error it is as it was.
    fn decrypt(&mut self, keys: &PayloadKeys) -> Result<()> {
        let Self { event, encrypted } = self;
        // What a deleted team's key protected is erased.
        if let Some(encrypted) = encrypted
            && let Some(key) = keys.get(event.team_id)?
        {
            let damaged = || Error::Failed(format!("the payload of event {} cannot be decrypted", event.id));
            let payload = decrypt(key, event.id, encrypted).ok_or_else(damaged)?;
            (event.data, event.message) = payload;
        }
        *encrypted = None;
        Ok(())
    }

    fn open(mut self, keys: &PayloadKeys) -> Result<Event> {
        self.decrypt(keys).map(|()| self.event)
    }
}

impl Store {
    /// Each with what else its row had. One that cannot be decrypted fails alone, with [`Error::Setup`] if this
    /// process lacks the key.
    pub(in crate::store) async fn open_events<T>(
        &self,
        mut rows: Vec<(StoredEvent, T)>,
    ) -> Result<Vec<(EventId, Result<Event>, T)>> {
        let teams = |rows: &[(StoredEvent, T)]| {
            let encrypted = rows.iter().filter(|(stored, _)| stored.encrypted.is_some());
            BTreeSet::from_iter(encrypted.map(|(stored, _)| stored.event.team_id))
        };
        let keys = self.keys_to_read(teams(&rows)).await?;
        for (stored, _) in &mut rows {
            // A failover may have lost the key that is at hand, so only one that is read afresh shows damage.
            if stored.decrypt(&keys).is_err() {
                self.keyring.doubt(&stored.event.team_id.into());
            }
        }
        let keys = self.keys_to_read(teams(&rows)).await?;
        Ok(rows.into_iter().map(|(stored, rest)| (stored.event.id, stored.open(&keys), rest)).collect())
    }
}

/// SQL about a row of `events`. Neither engine reads a value in order to measure it.
pub struct Payload;

impl Payload {
    /// In the clear. Encryption adds a nonce, a tag and a length.
    pub const BYTES: &str =
        "coalesce(octet_length(encrypted) - 32, octet_length(data) + coalesce(octet_length(message), 0))";
    pub const IS_ERASED: &str = "(coalesce(octet_length(encrypted), octet_length(data)) = 0)";
    pub(super) const ERASE: &str = "data = '', message = NULL, encrypted = NULL";

    /// Whether it is not as this process would have stored it.
    pub(super) fn is_to_be_switched(vault: &Vault) -> &'static str {
        if vault.encrypts_payloads { "octet_length(data) > 0" } else { "octet_length(encrypted) > 0" }
    }
}

impl Tx {
    /// Stores them as this process would have. What it cannot open, it leaves.
    pub(super) async fn switch_events(&mut self, vault: &Vault, ids: Value) -> Result<()> {
        // An erasure takes this lock too, so no erased payload is written back.
        let lock = format!(
            "SELECT {EVENT_COLUMNS} FROM outhook.events WHERE id = ANY($1) AND {} ORDER BY id FOR UPDATE",
            Payload::is_to_be_switched(vault)
        );
        let rows: Vec<StoredEvent> = self.all_readable(&lock, vec![ids]).await?;
        let teams = BTreeSet::<TeamId>::from_iter(rows.iter().map(|row| row.event.team_id));
        let keys = self.payload_keys(vault, &teams).await?;
        // A SQLite publisher can store bytes that are no text. On PostgreSQL those have to stay encrypted.
        let takes_bytes = matches!(self, Self::Sqlite(_));
        let text = |bytes: Vec<u8>| match str::from_utf8(&bytes) {
            Ok(text) if !text.contains('\0') => Some(text.to_value()),
            _ => takes_bytes.then(|| bytes.to_value()),
        };
        let switch = |stored: StoredEvent| {
            let key = keys.usable(stored.event.team_id)?;
            let Event { id, data, message, .. } = stored.open(&keys).ok()?;
            Some(match vault.encrypts_payloads {
                true => params![id, encrypt(key, id, &data, message.as_deref())],
                false => params![id, text(data)?, message.map_or(Some(str::NULL), text)?],
            })
        };
        let write = match vault.encrypts_payloads {
            true => "data = '', message = NULL, encrypted = $2",
            false => "data = CAST($2 AS TEXT), message = CAST($3 AS TEXT), encrypted = NULL",
        };
        let sets = rows.into_iter().filter_map(switch).collect();
        self.execute_each(&format!("UPDATE outhook.events SET {write} WHERE id = $1"), sets).await.map(drop)
    }
}
