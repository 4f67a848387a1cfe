//! The HTTP APIs. Each owns its JSON types.
pub mod svix;
pub mod v1;

use crate::model::trace::TraceParent;
use axum::http::HeaderMap;

fn traceparent(headers: &HeaderMap) -> Option<TraceParent> {
    TraceParent::parse(headers.get("traceparent")?.to_str().ok()?)
}
