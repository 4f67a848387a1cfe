//! What outside programs are written against: the webhook formats and the OpenAPI document.
mod formats;
mod openapi;
