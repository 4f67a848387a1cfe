//! The commands other than `serve` and `migrate`.
mod dev;
mod help;
mod listen;
mod remote;
mod upkeep;
