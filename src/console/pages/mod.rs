//! One module for each page: its handlers, then its markup.
pub mod accounts;
pub mod billing;
pub mod catalogue;
pub mod deliveries;
pub mod delivery;
pub mod destination;
pub mod failed;
pub mod guide;
pub mod keys;
pub mod link;
pub mod overview;
pub mod sign_in;
pub mod teams;
pub mod transformation;
pub mod webhooks;
