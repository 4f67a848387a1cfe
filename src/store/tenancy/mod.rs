//! Teams, the people and keys that act for them, and their destinations.
mod accounts;
mod catalogue;
mod destination_row;
mod destination_snapshot;
pub mod destinations;
mod import;
mod members;
mod names;
pub mod recipients;
pub mod sessions;
mod teams;
pub mod tokens;
pub mod troubles;
