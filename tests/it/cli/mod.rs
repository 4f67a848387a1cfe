//! The commands other than `serve` and `migrate`.
mod copy;
mod detach;
mod dev;
mod format_check;
mod help;
mod import_event_types;
mod import_webhooks;
mod json_input;
mod keys;
mod listen;
mod remote;
mod settings;
mod sync_event_types;
mod upkeep;
