//! OAuth2 tokens and the sessions of assumed roles. One request fetches each while the others wait, and they share
//! the result.
use super::aws::Key;
use super::cache::Cache;
use super::oauth2::{NoToken, SecretIn};
use super::sts::NoRole;
use crate::clock;
use crate::model::credential::Credential;
use crate::model::id::{DestinationId, TeamId};
use crate::model::time::Time;
use crate::mutex::Mutex;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::OwnedMutexGuard;

const MOST_TOKENS: usize = 10_000;
/// A token is replaced this long before its end, or after three quarters of a shorter life.
const MARGIN: Duration = Duration::from_secs(60);
/// A token endpoint is left alone for this long after it failed, and after it replaced a rejected token.
pub const PAUSE: Duration = Duration::from_secs(10);

pub type Granted = Result<Token, Arc<Ungranted>>;

#[derive(Clone, PartialEq)]
pub struct Token {
    pub text: Credential,
    /// A session at AWS comes with the ID and the secret of an access key.
    pub key: Option<(Credential, Credential)>,
}

impl Token {
    pub fn aws_key(&self) -> Option<Key<'_>> {
        self.key.as_ref().map(|(id, secret)| Key { id: id.expose(), secret, session_token: Some(&self.text) })
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Ungranted {
    #[error("could not get an OAuth2 token: {0}")]
    OAuth2(NoToken),
    #[error("could not assume the role: {0}")]
    Role(NoRole),
}

/// What a team holds a token for.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Subject {
    Destination(DestinationId),
    Role(Arc<str>),
    /// Outhook's own, which no `auth` can name.
    OwnRole,
}

pub struct Tokens {
    /// Each one's own lock is held during a fetch, which its route's deadline bounds.
    slots: Mutex<Cache<Subject, Arc<tokio::sync::Mutex<Slot>>>>,
}

/// Whoever holds its lock has the right to fetch its token.
#[derive(Default)]
pub struct Slot {
    /// With the time until which it stands.
    last: Option<(Granted, Time)>,
    /// Before this, a rejected token is not replaced.
    renewable_at: Time,
    /// Where the client's secret last worked, which one fetch learns for the next.
    pub secret_in: SecretIn,
    /// The role was seen to refuse a stranger's external ID.
    pub is_guarded: bool,
}

impl Tokens {
    pub fn new() -> Self {
        Self { slots: Mutex::new(Cache::new(MOST_TOKENS)) }
    }

    /// Another `version` starts afresh.
    pub async fn turn(&self, team: TeamId, subject: Subject, version: Time) -> OwnedMutexGuard<Slot> {
        let slot = self.slots.lock().get_or_insert(team, subject, version, Arc::default);
        slot.lock_owned().await
    }
}

impl Slot {
    /// None if it is time to fetch. Gives `rejected` back if it is too soon to replace it.
    pub fn standing(&self, rejected: Option<&Token>) -> Option<Granted> {
        let now = clock::now();
        let (last, _) = self.last.as_ref().filter(|(_, until)| now < *until)?;
        let is_rejected = rejected.is_some() && last.as_ref().ok() == rejected;
        (!is_rejected || now < self.renewable_at).then(|| last.clone())
    }

    /// A token comes with its lifetime.
    pub fn keep(
        &mut self,
        fetched: Result<(Token, Duration), Ungranted>,
        rejected: Option<&Token>,
    ) -> Granted {
        let (result, stands_for) = match fetched {
            Ok((token, lifetime)) => (Ok(token), lifetime - MARGIN.min(lifetime / 4)),
            Err(cause) => (Err(Arc::new(cause)), PAUSE),
        };
        let now = clock::now();
        if rejected.is_some() {
            self.renewable_at = now + PAUSE;
        }
        self.last = Some((result.clone(), now + stands_for));
        result
    }
}
