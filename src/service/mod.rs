//! Each operation once, with who may do it. The API, the console and the commands all call these.
mod access;
mod audit;
pub mod billing;
pub mod destinations;
mod error;
pub mod history;
pub mod idempotency;
pub mod queue;
pub mod status;
pub mod tab;
pub mod tenancy;
mod versions;

pub use access::{Ability, Caller, Me, Need, TeamAccess};
use error::ensure_state;
pub use error::{Error, Result};
pub use tenancy::names::FormerIds;

use crate::clock;
use crate::health::Health;
use crate::model::console::Language;
use crate::model::format::FormatName;
use crate::model::retry::Schedule;
use crate::model::time::Time;
use crate::model::token::TokenHash;
use crate::send::Sender;
use crate::store::Store;
use crate::store::queue::PullQueue;
use destinations::test_sends::RecentTests;
use queue::waiting_pulls::WaitingPulls;
use serde::{Deserialize, Deserializer};
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;
use tenancy::known_keys::KnownKeys;
use tenancy::names::TeamGuesses;
use url::Url;

#[derive(Clone, Debug)]
pub struct Settings {
    pub operator_token: Option<TokenHash>,
    pub public_url: Url,
    pub login_url: Option<Url>,
    pub brand: String,
    /// The console's. There is at least one, and the first is the default.
    pub languages: Vec<Language>,
    pub default_format: FormatName,
    /// Takes its place in a console that was opened through Svix's API.
    pub portal_format: FormatName,
    pub header_prefix: String,
    pub max_destinations: usize,
    pub allow_http: bool,
    pub transformations: bool,
    pub show_failed_for: Duration,
    pub retain_for: Duration,
    /// For the console's guide to quote.
    pub schedule: Schedule,
    pub request_timeout: Duration,
    pub most_waiting_pulls: usize,
}

impl Settings {
    /// The path of the public URL with no slash at its end, and so usually empty.
    pub fn path_prefix(&self) -> &str {
        self.public_url.path().trim_end_matches('/')
    }
}

/// Cheap to clone, as every request does.
#[derive(Clone)]
pub struct Service(Arc<Parts>);

pub struct Parts {
    store: Store,
    sender: Sender,
    settings: Settings,
    health: Health,
    known_keys: KnownKeys,
    recent_tests: RecentTests,
    team_guesses: TeamGuesses,
    pull_queue: Arc<PullQueue>,
    waiting_pulls: Arc<WaitingPulls>,
}

impl Deref for Service {
    type Target = Parts;

    fn deref(&self) -> &Parts {
        &self.0
    }
}

impl Service {
    pub fn new(store: Store, sender: Sender, settings: Settings, health: Health) -> Self {
        let (known_keys, recent_tests, team_guesses) = Default::default();
        let pull_queue = Arc::new(PullQueue::new(&store));
        let waiting_pulls = WaitingPulls::new(pull_queue.clone(), settings.most_waiting_pulls);
        Self(Arc::new(Parts {
            store,
            sender,
            settings,
            health,
            known_keys,
            recent_tests,
            team_guesses,
            pull_queue,
            waiting_pulls,
        }))
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn now(&self) -> Time {
        clock::now()
    }
}

/// What an operation that may create left in the store.
#[derive(Debug)]
pub enum Written<T> {
    Created(T),
    Updated(T),
}

impl<T> Written<T> {
    fn new(is_new: bool, object: T) -> Self {
        if is_new { Self::Created(object) } else { Self::Updated(object) }
    }
}

/// For what the store answers to a deletion. `noun` is as in [`Error::NotFound`].
fn found(existed: bool, noun: &'static str) -> Result<()> {
    if existed { Ok(()) } else { Err(Error::NotFound(noun)) }
}

/// For a field of a change, where null means "unset" and absence means "keep".
pub fn nullable<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    field: D,
) -> Result<Option<T>, D::Error> {
    Option::deserialize(field).map(|given| Some(given.unwrap_or_default()))
}
