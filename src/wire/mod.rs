//! What a receiver sees. Nothing here touches the database, the network or the clock.
mod chat;
pub mod discord;
mod slack;
