//! The one way in and out of the store for what an event says, and for all that may repeat it.
//!
//! | What | In | Out |
//! |---|---|---|
//! | An event's data and message | [`NewPayload`], or the schema's own publish | [`StoredEvent`] |
//! | A receiver's reply, and an error in a script's words | [`Tx::insert_attempts`] | [`StoredAttempt`], [`StoredError`] |
//! | A request that a script made | the same, through `transformed.rs` | its `StoredRequest` |
//!
//! Nothing else holds a copy, so all of it goes with its event. What outlives an event, such as a destination's last
//! error, takes `Attempt::unquoted_error`.
//!
//! What is encrypted under its team's key has a column of its own, which no publisher can fill. So each value shows
//! how it was stored, whatever this process's setting.
//!
//! An erased payload has no pending delivery: erasing ends them, and nothing queues one again. So an attempt that was
//! in flight finds its delivery ended, and comes in through [`Tx::insert_late_attempts`].
//!
//! [`Tx::insert_attempts`]: crate::store::db::Tx::insert_attempts
//! [`Tx::insert_late_attempts`]: crate::store::db::Tx::insert_late_attempts
mod attempt;
mod erase;
mod event;
mod key;
mod keyring;
mod quote;
mod switching;

pub(in crate::store) use attempt::{ATTEMPT_COLUMNS, AttemptKeys, HEADER_COLUMNS, StoredAttempt};
pub(in crate::store) use event::{EVENT_COLUMNS, NewPayload, Payload, StoredEvent};
pub(in crate::store) use key::{Part, PayloadKey};
pub(in crate::store) use keyring::Keyring;
pub(in crate::store) use quote::{Quote, StoredError};
pub(super) use switching::request_columns_to_empty;
