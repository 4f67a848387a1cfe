//! Requests that act once, however often they are sent under one idempotency key.
use super::{Caller, Error, Need, Result, Service};
use crate::model::destination::MAX_TIMEOUT;
use crate::model::event::{KeyedEvent, NewEvent, REQUEST_KEY_BYTES, REQUEST_KEY_PREFIX, Receipt};
use crate::model::id::{EventId, TeamId, TeamRef};
use crate::model::invalid::check_text;
use crate::store::idempotency::Claim;
use crate::store::inbox::Publication;
use aws_lc_rs::digest::{Context, SHA256};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use std::time::Duration;

const KEPT_FOR: Duration = Duration::from_hours(12);
/// After this, a request that has left no reply is taken to have died with its process. A test send takes longest.
const LONGEST_RUN: Duration = MAX_TIMEOUT.saturating_add(Duration::from_secs(15));
const PAUSE: Duration = Duration::from_millis(100);
const MOST_PAUSES: usize = 100;
const MAX_DEDUPE_KEY: usize = 256;

/// A caller's idempotency key, hashed with whatever it is scoped to. It is short, as it may go in an index.
#[derive(Clone)]
pub struct RequestKey(String);

impl RequestKey {
    pub fn of(parts: &[&[u8]]) -> Self {
        let mut hash = Context::new(&SHA256);
        for part in parts {
            hash.update(&(part.len() as u64).to_be_bytes());
            hash.update(part);
        }
        let mut key = String::from(REQUEST_KEY_PREFIX);
        BASE64_URL_SAFE_NO_PAD.encode_string(&hash.finish().as_ref()[..REQUEST_KEY_BYTES], &mut key);
        Self(key)
    }
}

pub enum Published {
    Now(EventId),
    /// By an earlier request with the same key.
    Before(Box<KeyedEvent>),
}

impl Service {
    /// Publishes to the team of this bare name. A dedupe key that another request has used is a conflict.
    ///
    /// The request's key is stored in the event's own row, so it costs no commit, and no crash can part the two.
    pub async fn publish_once(
        &self,
        caller: &Caller,
        team: &str,
        event: &NewEvent,
        key: Option<&RequestKey>,
    ) -> Result<Published> {
        caller.require(Need::Publish)?;
        let key = key.map(|key| &key.0);
        let keyed = || {
            let mut keyed = NewEvent { dedupe_key: None, ..event.clone() };
            keyed.check()?;
            event.dedupe_key.iter().try_for_each(|own| check_text("dedupe_key", own, MAX_DEDUPE_KEY))?;
            keyed.dedupe_key = event.dedupe_key.as_ref().or(key).cloned();
            keyed.request_key = event.dedupe_key.as_ref().and(key).cloned();
            Ok::<_, Error>(keyed)
        };
        loop {
            let Receipt { id, duplicate, .. } = self.publish_by_name(team, &keyed).await?;
            if !duplicate {
                return Ok(Published::Now(id));
            }
            if event.dedupe_key.is_none() && id.created_at() + KEPT_FOR <= self.now() {
                self.store.free_dedupe_key(id).await?;
                continue;
            }
            // One that was erased just now has left its key free.
            let Some((team, first_key)) = self.store.event_origin(id).await? else { continue };
            if event.dedupe_key.is_some() && (key.is_none() || first_key.as_ref() != key) {
                let fix = "the team has an event with this dedupe_key already";
                return Err(Error::conflict("dedupe_key", "dedupe-key-taken", fix));
            }
            if let Some(first) = self.store.event(team, id).await? {
                return Ok(Published::Before(first.into()));
            }
        }
    }

    /// Reads nothing unless the guess at the team is wrong.
    async fn publish_by_name(&self, name: &str, event: impl Fn() -> Result<NewEvent>) -> Result<Receipt> {
        let attempt = async |team: TeamRef, event| {
            if team.is_operator() {
                return Err(Error::NotFound("team"));
            }
            Ok(match self.store_events(vec![(team, event)]).await? {
                Publication::Stored(receipts) => Some(receipts[0]),
                Publication::UnknownTeam(_) => None,
                Publication::Mismatch(_, refusal) => return Err(refusal.into()),
            })
        };
        if let Some(receipt) = attempt(self.team_guesses.get(name)?, event()?).await? {
            return Ok(receipt);
        }
        let team = self.team_known_as(name).await?;
        let receipt = attempt(team.clone(), event()?).await?.ok_or(Error::NotFound("team"))?;
        self.team_guesses.put(name, team);
        Ok(receipt)
    }

    /// The reply that this key was given, once any request that holds it has ended.
    /// With none, the caller now holds the key, and must call [`Self::end_request`].
    pub async fn begin_request(&self, key: &RequestKey) -> Result<Option<Vec<u8>>> {
        for _ in 0..MOST_PAUSES {
            match self.store.claim_request(&key.0, self.now(), self.now() + LONGEST_RUN).await? {
                Claim::Won => return Ok(None),
                Claim::Answered(reply) => return Ok(Some(reply)),
                Claim::InProgress => tokio::time::sleep(PAUSE).await,
            }
        }
        let why = "a request with this idempotency key is still running";
        Err(Error::Throttled { reason: "request-running", why, wait: Duration::from_secs(1) })
    }

    /// Keeps the reply, until the team that it tells of is erased. With none, the request may be tried again.
    pub async fn end_request(
        &self,
        key: &RequestKey,
        team: Option<TeamId>,
        reply: Option<Vec<u8>>,
    ) -> Result<()> {
        match reply {
            Some(reply) => Ok(self.store.keep_reply(&key.0, team, reply, self.now() + KEPT_FOR).await?),
            None => Ok(self.store.release_request(&key.0).await?),
        }
    }
}
