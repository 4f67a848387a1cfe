//! Putting deliveries into the queue, and taking them out.
pub mod cancel;
pub mod publish;
pub mod pull;
pub mod replay;
pub mod suspensions;
pub(super) mod waiting_pulls;
