//! Keys read from the database a moment ago, so that a publish costs no read of its own.
use crate::model::id::TokenId;
use crate::model::time::Time;
use crate::model::token::TokenHash;
use crate::mutex::Mutex;
use crate::service::Caller;
use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

/// The longest that a key revoked through another process still works here.
const TRUSTED_FOR: Duration = Duration::from_millis(500);
/// From this age one caller reads the key again while the others go on, so that they do not all read at once.
const RENEW_AFTER: Duration = Duration::from_millis(400);
const MAX_KEYS: usize = 1024;

#[derive(Default)]
pub struct KnownKeys {
    state: Mutex<State>,
    /// Those whose `last_used_at` is being written.
    pub(super) being_noted: Mutex<HashSet<TokenId>>,
}

/// With its expiry.
type KnownKey = (Caller, Option<Time>);

#[derive(Default)]
struct State {
    keys: HashMap<TokenHash, Known>,
    forgotten_at: Option<Instant>,
}

struct Known {
    key: KnownKey,
    read_at: Instant,
    renewing: bool,
}

impl KnownKeys {
    pub fn get(&self, token: &TokenHash, now: Instant) -> Option<KnownKey> {
        let mut state = self.state.lock();
        let known = state.keys.get_mut(token)?;
        let age = now.duration_since(known.read_at);
        let is_to_renew = age >= RENEW_AFTER && !std::mem::replace(&mut known.renewing, true);
        (age < TRUSTED_FOR && !is_to_renew).then(|| known.key.clone())
    }

    /// `read_at` is when the read began, since a revocation may have overtaken it.
    pub fn put(&self, token: TokenHash, key: KnownKey, read_at: Instant) {
        let mut state = self.state.lock();
        if state.keys.len() >= MAX_KEYS {
            state.keys.clear();
        }
        if state.forgotten_at < Some(read_at) {
            state.keys.insert(token, Known { key, read_at, renewing: false });
        }
    }

    pub fn forget_all(&self, now: Instant) {
        *self.state.lock() = State { keys: HashMap::new(), forgotten_at: Some(now) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_caller_renews_a_key_and_nobody_trusts_it_for_longer() {
        let (keys, token, start) = (KnownKeys::default(), TokenHash::of("a"), Instant::now());
        keys.put(token, (Caller::OPERATOR, None), start);
        let known =
            [399, 400, 401, 499, 500].map(|ms| keys.get(&token, start + Duration::from_millis(ms)).is_some());
        assert_eq!(known, [true, false, true, true, false]);
    }

    #[test]
    fn a_read_that_a_revocation_overtook_is_not_kept() {
        let (keys, token, start) = (KnownKeys::default(), TokenHash::of("a"), Instant::now());
        keys.forget_all(start + Duration::from_millis(1));
        keys.put(token, (Caller::OPERATOR, None), start);
        assert!(keys.get(&token, start + Duration::from_millis(2)).is_none());
    }
}
