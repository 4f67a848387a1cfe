//! Publishing inside an application's own transaction.
mod cut_text;
mod examples;
mod frameworks;
mod labels;
mod postgres;
mod rules;
mod schemas;
mod sqlite;
mod transactions;
