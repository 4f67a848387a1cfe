//! Each destination's OAuth2 token. One request fetches it while the others wait, and they share the result.
use super::cache::Cache;
use super::oauth2::{Client, Grant, NoToken, SecretIn};
use crate::clock::Clock;
use crate::egress::{Egress, Route};
use crate::model::credential::Credential;
use crate::model::destination::Destination;
use crate::model::time::Time;
use std::sync::{Arc, Mutex};
use std::time::Duration;

const MOST_TOKENS: usize = 10_000;
/// A token is replaced this long before its end, or after three quarters of a shorter life.
const MARGIN: Duration = Duration::from_secs(60);
/// A token endpoint is left alone for this long after it failed, and after it replaced a rejected token.
const PAUSE: Duration = Duration::from_secs(10);

pub struct Tokens {
    slots: Mutex<Cache<Arc<Slot>>>,
    clock: Clock,
}

pub struct Slot {
    /// Held during a fetch, which its route's deadline bounds.
    state: tokio::sync::Mutex<State>,
    clock: Clock,
}

#[derive(Default)]
struct State {
    /// With the time until which it stands.
    last: Option<(Result<Credential, Arc<NoToken>>, Time)>,
    /// Before this, a 401 gets no fresh token.
    renewable_at: Time,
    secret_in: SecretIn,
}

impl Tokens {
    pub fn new(clock: Clock) -> Self {
        Self { slots: Cache::new(MOST_TOKENS).into(), clock }
    }

    /// An edit of the destination starts afresh, so no token outlives its credentials or follows the URL.
    pub fn slot(&self, destination: &Destination) -> Arc<Slot> {
        let empty = || Arc::new(Slot { state: Default::default(), clock: self.clock.clone() });
        let mut slots = self.slots.lock().expect("no holder panics");
        slots.get_or_insert(destination.team_id, destination.id, destination.updated_at, empty)
    }
}

impl Slot {
    /// Gives `rejected` back if it is too soon to replace it.
    pub async fn token(
        &self,
        client: &Client<'_>,
        egress: &Egress,
        route: Route<'_>,
        rejected: Option<&Credential>,
    ) -> Result<Credential, Arc<NoToken>> {
        let mut state = self.state.lock().await;
        let now = self.clock.now();
        if let Some((last, _)) = state.last.as_ref().filter(|(_, until)| now < *until) {
            let held = last.as_ref().ok().map(Credential::expose);
            let is_rejected = rejected.is_some_and(|rejected| held == Some(rejected.expose()));
            if !is_rejected || now < state.renewable_at {
                return last.clone();
            }
        }
        let fetched = client.fetch(egress, route, &mut state.secret_in).await;
        let fetched_at = self.clock.now();
        let (result, stands_for) = match fetched {
            Ok(Grant { token, lifetime }) => (Ok(token), lifetime - MARGIN.min(lifetime / 4)),
            Err(no_token) => (Err(Arc::new(no_token)), PAUSE),
        };
        if rejected.is_some() {
            state.renewable_at = fetched_at + PAUSE;
        }
        state.last = Some((result.clone(), fetched_at + stands_for));
        result
    }
}
