//! Reading others' files and services.
pub mod file;
pub mod openapi;
pub mod svix;
