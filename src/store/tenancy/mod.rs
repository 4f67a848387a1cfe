//! Teams, the people and keys that act for them, and their destinations.
mod accounts;
pub mod alerts;
mod catalogue;
mod destination_row;
mod destination_snapshot;
pub mod destinations;
pub mod import;
mod members;
pub mod names;
pub mod recipients;
pub mod sessions;
mod staff;
pub(super) mod teams;
pub mod tokens;
