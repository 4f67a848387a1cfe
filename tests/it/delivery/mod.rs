//! What reaches receivers, and when.
mod formats;
