//! What reaches receivers, and when.
mod alerts;
mod chat;
mod chat_limits;
mod consumer;
mod durability;
mod formats;
mod inbox;
mod isolation;
mod network;
mod options;
mod order;
mod pull;
mod pull_waiting;
mod replies;
mod retention;
mod retries;
mod sqs;
