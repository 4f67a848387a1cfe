//! The one way in and out of the store for what an event says, and for all that may repeat it.
//!
//! | What | In | Out |
//! |---|---|---|
//! | An event's data and message | [`NewPayload`], or the schema's own publish | [`EVENT_COLUMNS`] |
//! | A receiver's reply, and an error in a script's words | [`Tx::insert_attempts`] | [`ATTEMPT_COLUMNS`] |
//! | A request that a script made | the same, through `transformed.rs` | [`Store::open_transformed`] |
//!
//! Nothing else holds a copy, so all of it goes with its event. What outlives an event, such as a destination's last
//! error, takes `Attempt::unquoted_error`.
//!
//! An erased payload has no pending delivery: erasing ends them, and nothing queues one again. So an attempt that was
//! in flight finds its delivery ended, and comes in through [`Tx::insert_late_attempts`].
//!
//! [`Tx::insert_attempts`]: crate::store::db::Tx::insert_attempts
//! [`Tx::insert_late_attempts`]: crate::store::db::Tx::insert_late_attempts
//! [`Store::open_transformed`]: crate::store::Store::open_transformed
mod attempt;
mod erase;
mod event;

pub(in crate::store) use attempt::ATTEMPT_COLUMNS;
pub(in crate::store) use event::{EVENT_COLUMNS, NewPayload, Payload};
