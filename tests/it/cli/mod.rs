//! The commands other than `serve` and `migrate`.
mod dev;
mod help;
mod import_event_types;
mod listen;
mod remote;
mod settings;
mod upkeep;
