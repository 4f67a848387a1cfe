//! Bounds on request bodies: the size of each and the time it may take. Its memory goes on the request's tab.
use super::memory::{STALL, is_stalled};
use crate::model::event::{MAX_DATA_BYTES, MAX_MESSAGE_BYTES};
use crate::service::tab::Tab;
use axum::body::Body;
use axum::http::Method;
use axum::http::request::Parts;
use bytes::Bytes;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::{Body as _, Incoming};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;
use tokio::time::{sleep, timeout};

const MAX_BATCH: usize = 8 << 20;
const MAX_EVENT: usize = MAX_DATA_BYTES + MAX_MESSAGE_BYTES + (16 << 10);
/// Svix's route takes a document as a JSON string, whose escapes make it longer.
const MAX_DOCUMENT: usize = 48 << 20;
const MAX_OTHER: usize = 256 << 10;
/// Bodies this small are bounded by the number of connections, and so never wait behind large ones.
const UNCOUNTED: usize = 8 << 10;
const READ_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum BodyError {
    #[error("keep this request's body within {} KiB", .0 >> 10)]
    TooLarge(usize),
    #[error("send the whole body without a pause, within {} seconds", READ_TIMEOUT.as_secs())]
    TooSlow,
    #[error("too many large requests are in progress; try again shortly")]
    NoMemory,
    #[error("the body broke off; send it whole")]
    Broken,
}

/// The routes that a platform calls for every event or usage record.
pub fn is_intake(path: &str) -> bool {
    event_limit(path).is_some() || path.ends_with("/billing/usage")
}

/// Nothing is read or charged until the handler asks for the body, which the API's do after checking the token.
pub fn bound(head: &Parts, body: Incoming, tab: Tab, is_read: Arc<AtomicBool>) -> Body {
    // One document could take the whole budget from publishes. Imports take turns instead, before they read.
    let is_document = head.method == Method::POST && is_import(head.uri.path());
    let limit = if is_document { MAX_DOCUMENT } else { event_limit(head.uri.path()).unwrap_or(MAX_OTHER) };
    Body::from_stream(futures_util::stream::once(async move {
        read(body, limit, &tab, !is_document).await.inspect(|_| is_read.store(true, Relaxed))
    }))
}

fn is_import(path: &str) -> bool {
    matches!(path.trim_end_matches('/'), "/v1/event-types/import" | "/api/v1/event-type/import/openapi")
}

fn event_limit(path: &str) -> Option<usize> {
    match path {
        "/v1/events/batch" => Some(MAX_BATCH),
        _ if is_svix_publish(path) => Some(MAX_EVENT),
        _ => (path.starts_with("/v1/teams/") && path.ends_with("/events")).then_some(MAX_EVENT),
    }
}

fn is_svix_publish(path: &str) -> bool {
    let below_app = path.strip_prefix("/api/v1/app/").and_then(|rest| rest.split_once('/'));
    matches!(below_app, Some((_, "msg" | "msg/")))
}

async fn read(body: Incoming, limit: usize, tab: &Tab, is_charged: bool) -> Result<Bytes, BodyError> {
    let most = body.size_hint().exact().unwrap_or(limit as u64);
    if most > limit as u64 {
        return Err(BodyError::TooLarge(limit));
    }
    let is_counted = is_charged && most > UNCOUNTED as u64;
    if is_counted && !tab.hold(most as usize).await {
        return Err(BodyError::NoMemory);
    }
    let moved = AtomicUsize::new(0);
    let body = Limited::new(body, limit).map_frame(|frame| {
        moved.fetch_add(frame.data_ref().map_or(0, Bytes::len), Relaxed);
        frame
    });
    let stalled = async {
        sleep(STALL).await;
        while !is_stalled(tab.memory(), moved.swap(0, Relaxed)) {
            sleep(STALL).await;
        }
    };
    let whole = tokio::select! {
        biased;
        whole = timeout(READ_TIMEOUT, body.collect()) => whole.map_err(|_| BodyError::TooSlow)?,
        () = stalled, if is_counted => return Err(BodyError::TooSlow),
    };
    let whole = match whole {
        Ok(whole) => whole.to_bytes(),
        Err(error) if error.is::<LengthLimitError>() => return Err(BodyError::TooLarge(limit)),
        Err(_) => return Err(BodyError::Broken),
    };
    // A body of undeclared length was counted as the largest, and gives back what it did not need.
    if is_counted {
        tab.try_hold(whole.len()).await;
    }
    Ok(whole)
}
