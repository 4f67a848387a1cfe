//! The one budget of memory for bodies and replies, and what becomes of a client that sits on its share.
use crate::model::fair_share::{Budget, Share};
use crate::service::tab::{Payer, Tab};
use axum::body::to_bytes;
use axum::response::Response;
use bytes::Bytes;
use hyper::body::Body as _;
use std::time::Duration;

pub const CAPACITY: usize = 32 << 20;
pub const STALL: Duration = Duration::from_secs(1);
const LEAST_MOVED: usize = 16 << 10;

/// Whether to cut off a client that moved this many bytes in the last [`STALL`]. While there is room, nobody is.
pub fn is_stalled(memory: &Budget<Payer>, moved: usize) -> bool {
    moved < LEAST_MOVED && memory.free() < CAPACITY / 4
}

/// The reply's size, if it is large enough to be charged.
pub fn counted(response: &Response) -> Option<usize> {
    Some(response.body().size_hint().lower() as usize).filter(|bytes| *bytes > Tab::UNCOUNTED)
}

/// Has the reply's bytes carry their share, which so goes back when the last of them is written.
pub async fn until_read(response: Response, tab: Tab) -> Response {
    let Some(size) = counted(&response) else { return response };
    tab.charge(size).await;
    let (head, body) = response.into_parts();
    let bytes = to_bytes(body, usize::MAX).await.expect("a reply is already in memory");
    Response::from_parts(head, Bytes::from_owner(Charged { bytes, _share: tab.close() }).into())
}

struct Charged {
    bytes: Bytes,
    _share: Option<Share<Payer>>,
}

impl AsRef<[u8]> for Charged {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}
