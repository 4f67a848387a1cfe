//! Bounds on request bodies: the size of each, the time it may take, and the memory that all hold together.
use crate::model::event::{MAX_DATA_BYTES, MAX_MESSAGE_BYTES};
use axum::body::Body;
use bytes::Bytes;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::{Body as _, Incoming};
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

const MAX_BATCH: usize = 8 << 20;
const MAX_EVENT: usize = MAX_DATA_BYTES + MAX_MESSAGE_BYTES + (16 << 10);
const MAX_OTHER: usize = 256 << 10;
/// Bodies this small are bounded by the number of connections, and so never wait behind large ones.
const UNCOUNTED: usize = 8 << 10;
const READ_TIMEOUT: Duration = Duration::from_secs(30);
const WAIT_FOR_MEMORY: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum BodyError {
    #[error("keep this request's body within {} KiB", .0 >> 10)]
    TooLarge(usize),
    #[error("send the whole body within {} seconds", READ_TIMEOUT.as_secs())]
    TooSlow,
    #[error("too many large requests are in progress; try again shortly")]
    NoMemory,
    #[error("the body broke off; send it whole")]
    Broken,
}

/// Set once a body is read whole, and holds its share of memory for as long as it lives.
pub type Reservation = Arc<OnceLock<OwnedSemaphorePermit>>;

/// Each kind of sender has memory of its own: publishers, other holders of a token, and anyone at the console.
pub struct Bodies {
    event_bytes: Arc<Semaphore>,
    api_bytes: Arc<Semaphore>,
    other_bytes: Arc<Semaphore>,
}

impl Bodies {
    pub fn new() -> Self {
        Self {
            event_bytes: Arc::new(Semaphore::new(3 * MAX_BATCH)),
            api_bytes: Arc::new(Semaphore::new(32 * MAX_OTHER)),
            other_bytes: Arc::new(Semaphore::new(16 * MAX_OTHER)),
        }
    }

    /// The routes that a platform calls for every event or usage record.
    pub fn is_intake(path: &str) -> bool {
        event_limit(path).is_some() || path.ends_with("/billing/usage")
    }

    /// Nothing is read or reserved until the handler asks for the body, which the API's do after checking the token.
    pub fn bound(&self, path: &str, body: Incoming, reservation: &Reservation) -> Body {
        let (limit, memory) = match event_limit(path) {
            Some(limit) => (limit, &self.event_bytes),
            None if path.starts_with("/v1/") || path.starts_with("/api/v1/") => (MAX_OTHER, &self.api_bytes),
            None => (MAX_OTHER, &self.other_bytes),
        };
        Body::from_stream(futures_util::stream::once(read(body, limit, memory.clone(), reservation.clone())))
    }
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

async fn read(
    body: Incoming,
    limit: usize,
    memory: Arc<Semaphore>,
    reservation: Reservation,
) -> Result<Bytes, BodyError> {
    let most = body.size_hint().exact().unwrap_or(limit as u64);
    if most > limit as u64 {
        return Err(BodyError::TooLarge(limit));
    }
    let needed = if most > UNCOUNTED as u64 { most as u32 } else { 0 };
    let Ok(Ok(mut share)) = timeout(WAIT_FOR_MEMORY, memory.acquire_many_owned(needed)).await else {
        return Err(BodyError::NoMemory);
    };
    let whole = match timeout(READ_TIMEOUT, Limited::new(body, limit).collect()).await {
        Ok(Ok(whole)) => whole.to_bytes(),
        Ok(Err(error)) if error.is::<LengthLimitError>() => return Err(BodyError::TooLarge(limit)),
        Ok(Err(_)) => return Err(BodyError::Broken),
        Err(_) => return Err(BodyError::TooSlow),
    };
    // A body of undeclared length was counted as the largest, and gives back what it did not need.
    reservation.get_or_init(|| share.split(whole.len()).unwrap_or(share));
    Ok(whole)
}
