//! The HTTP APIs. Each owns its JSON types.
pub mod v1;
