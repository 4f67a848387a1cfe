//! Teams, the people and keys that act for them, and the catalogue of events.
pub mod accounts;
pub mod catalogue;
pub mod catalogue_import;
pub mod catalogue_lists;
mod formats;
pub mod import;
pub(super) mod known_keys;
pub mod moving;
pub(super) mod names;
pub mod sessions;
pub mod staff;
pub mod teams;
pub mod tokens;
