//! A text of an attempt that may quote its event. When it is encrypted, its own column holds what erasing would leave.
use super::key::{Part, PayloadKey};
use crate::model::attempt::{ERASED_RESPONSE, KeptHeaders};
use crate::model::error_code::ErrorCode;
use crate::model::id::{AttemptId, Id, TeamId};
use crate::store::db::{Value, from_row};
use crate::store::{Result, Store};

/// The columns `error` and `encrypted_error`, or the same pair for `response` or `headers`.
pub struct Quote {
    clear: Option<String>,
    encrypted: Option<Vec<u8>>,
}

from_row!(Quote { clear, encrypted });

impl Quote {
    pub fn clear(text: Option<String>) -> Self {
        Self { clear: text, encrypted: None }
    }

    pub fn is_encrypted(&self) -> bool {
        self.encrypted.is_some()
    }

    pub fn values(self) -> [Value; 2] {
        [Value::Text(self.clear), Value::Bytes(self.encrypted)]
    }

    pub fn encrypt_error(self, key: &PayloadKey, attempt: AttemptId, code: Option<ErrorCode>) -> Self {
        match ErrorCode::QUOTING.into_iter().find(|(quoting, _)| Some(*quoting) == code) {
            Some((_, unquoted)) => self.encrypt(key, Part::Error, attempt, unquoted),
            None => self,
        }
    }

    pub fn encrypt_reply(self, key: &PayloadKey, attempt: AttemptId) -> Self {
        self.encrypt(key, Part::Reply, attempt, ERASED_RESPONSE)
    }

    pub fn encrypt_headers(self, key: &PayloadKey, attempt: AttemptId) -> Self {
        Self { clear: None, ..self.encrypt(key, Part::Headers, attempt, "") }
    }

    fn encrypt(self, key: &PayloadKey, part: Part, attempt: AttemptId, left: &str) -> Self {
        let Some(text) = self.clear.as_deref().filter(|text| !["", left].contains(text)) else { return self };
        Self {
            clear: Some(left.into()),
            encrypted: Some(key.encrypt(part, attempt.as_str(), &[text.as_bytes()])),
        }
    }

    /// Stays as it is unless the key opens it.
    pub fn decrypt(self, key: Option<&PayloadKey>, part: Part, attempt: AttemptId) -> Self {
        let open = || String::from_utf8(key?.decrypt(part, attempt.as_str(), self.encrypted.as_ref()?)?).ok();
        open().map_or(self, |text| Self::clear(Some(text)))
    }

    pub fn open(self, key: Option<&PayloadKey>, part: Part, attempt: AttemptId) -> Option<String> {
        self.decrypt(key, part, attempt).clear
    }

    pub fn open_headers(self, key: Option<&PayloadKey>, attempt: AttemptId) -> Option<Box<KeptHeaders>> {
        serde_json::from_str(&self.open(key, Part::Headers, attempt)?).ok()
    }
}

/// The columns `id`, `error` and `encrypted_error` of an attempt that there may not be.
pub struct StoredError {
    attempt: Option<AttemptId>,
    error: Quote,
}

from_row!(StoredError { attempt, error });

impl StoredError {
    pub fn is_encrypted(&self) -> bool {
        self.error.is_encrypted()
    }

    pub fn open(self, key: Option<&PayloadKey>) -> Option<String> {
        self.error.open(key, Part::Error, self.attempt?)
    }
}

impl Store {
    /// Reads nothing unless it `is_needed`.
    pub(in crate::store) async fn key_to_read(
        &self,
        team: TeamId,
        is_needed: bool,
    ) -> Result<Option<PayloadKey>> {
        let teams = is_needed.then_some(team).into_iter().collect();
        Ok(self.keys_to_read(teams).await?.get(team)?.copied())
    }
}
