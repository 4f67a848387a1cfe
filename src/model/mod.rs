//! The product's nouns and their rules. Nothing here touches the database, the network or the clock.
pub mod alert;
pub mod attempt;
pub mod audit;
pub mod auth;
pub mod aws;
pub mod billing;
pub mod catalogue;
pub mod color;
pub mod console;
pub mod credential;
pub mod delivery;
pub mod destination;
pub mod error_code;
pub mod event;
pub mod exchange;
pub mod fair_share;
pub mod filter;
pub mod format;
pub mod headers;
pub mod health;
pub mod history;
pub mod hold;
pub mod id;
pub mod invalid;
pub mod json;
pub mod kinds;
pub mod labels;
pub mod leader;
pub mod ledger;
pub mod money;
pub mod options;
pub mod page;
pub mod period;
pub mod retry;
pub mod schema;
pub mod secret;
pub mod selection;
pub mod staff;
pub mod standing;
pub mod suspension;
pub mod target;
pub mod team;
pub mod time;
pub mod time_span;
pub mod tls;
pub mod token;
pub mod trace;
pub mod transformation;
pub mod usage;
pub mod version;

/// Property tests draw from a fixed seed, so that a failure shows on every machine.
#[cfg(test)]
pub fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { rng_seed: RngSeed::Fixed(8040), failure_persistence: None, ..Config::default() }
}
