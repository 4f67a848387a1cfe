//! Publishing inside an application's own transaction.
mod examples;
mod postgres;
mod rules;
mod sqlite;
mod transactions;
