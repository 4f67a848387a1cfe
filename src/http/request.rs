//! What every request goes through: an ID, bounds on its body and its reply, the router and a line in the log.
use super::{Cause, body, memory};
use crate::model::fair_share::Budget;
use crate::model::token::Token;
use crate::service::tab::{Payer, Tab};
use axum::Router;
use axum::body::Body;
use axum::http::header::CONNECTION;
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method, Request, StatusCode, Uri};
use axum::response::Response;
use hyper::body::{Body as _, Incoming};
use hyper::service::Service as _;
use hyper_util::service::TowerToHyperService;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");
const MAX_REQUEST_ID: usize = 128;

pub struct Requests {
    router: TowerToHyperService<Router>,
    prefix: String,
    pub memory: Budget<Payer>,
}

impl Requests {
    pub fn new(router: Router, prefix: String) -> Self {
        Self { router: TowerToHyperService::new(router), prefix, memory: Budget::new(memory::CAPACITY) }
    }

    pub async fn answer(&self, mut request: Request<Incoming>) -> Response {
        let started = Instant::now();
        if let Some(uri) = self.without_prefix(request.uri()) {
            *request.uri_mut() = uri;
        }
        let (method, uri, id) =
            (request.method().clone(), request.uri().clone(), request_id(request.headers()));
        let (head, body) = request.into_parts();
        let is_read = Arc::new(AtomicBool::new(body.is_end_stream()));
        // A body stays on the tab until the reply, as what was parsed from it lives that long.
        let mut tab = Tab::new(&self.memory, 0);
        let again = method.is_safe().then(|| head.clone());
        let body = body::bound(&head, body, tab.clone(), is_read.clone());
        let mut response = self.route(Request::from_parts(head, body), &tab).await;
        if let (Some(head), Some(bytes)) = (again, memory::counted(&response))
            && !tab.try_hold(bytes).await
        {
            // To wait with the reply in hand would bound nothing. A read can be made again, once there is room.
            drop(response);
            tab = Tab::new(&self.memory, bytes);
            response = self.route(Request::from_parts(head, Body::empty()), &tab).await;
        }
        let mut response = memory::until_read(response, tab).await;
        log(&method, &uri, &id, &response, started);
        response.headers_mut().insert(REQUEST_ID, id);
        if !is_read.load(Ordering::Relaxed) {
            // An unread body ends the connection, and a client that is not told would send its next request there.
            response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
        response
    }

    async fn route(&self, mut request: Request<Body>, tab: &Tab) -> Response {
        request.extensions_mut().insert(tab.clone());
        let Ok(response) = self.router.call(request).await;
        response
    }

    /// A proxy may have taken the prefix off already, and health checks come from behind the proxy.
    fn without_prefix(&self, uri: &Uri) -> Option<Uri> {
        let rest = uri.path_and_query()?.as_str().strip_prefix(&self.prefix)?;
        (!self.prefix.is_empty() && rest.starts_with('/')).then(|| rest.parse().ok())?
    }
}

/// The caller's own ID, when it is plain enough to log, lets one search follow a request through both systems.
fn request_id(headers: &HeaderMap) -> HeaderValue {
    let is_plain = |id: &&HeaderValue| {
        (1..=MAX_REQUEST_ID).contains(&id.len())
            && id.as_bytes().iter().all(|byte| byte.is_ascii_alphanumeric() || b"-_.:".contains(byte))
    };
    let fresh = || HeaderValue::try_from(hex::encode(rand::random::<[u8; 12]>())).expect("hex fits a header");
    headers.get(REQUEST_ID).filter(is_plain).cloned().unwrap_or_else(fresh)
}

fn log(method: &Method, uri: &Uri, id: &HeaderValue, response: &Response, started: Instant) {
    let status = response.status();
    let cause = response.extensions().get::<Cause>().map(|cause| cause.0.as_str());
    // A console link has a credential in its query, and a caller may put one in a path by mistake.
    let path =
        || Vec::from_iter(uri.path().split('/').map(|part| if Token::is_one(part) { "…" } else { part }));
    macro_rules! line {
        ($level:ident) => {
            tracing::$level!(
                request_id = id.to_str().unwrap_or_default(),
                method = method.as_str(),
                path = path().join("/"),
                status = status.as_u16(),
                millis = started.elapsed().as_millis() as u64,
                cause,
                "request"
            )
        };
    }
    // Reads, publishes, consumers and refusals for overload come too often for a line each.
    let is_consumer = || uri.path().ends_with("/pull") || uri.path().ends_with("/ack");
    let is_routine = status == StatusCode::TOO_MANY_REQUESTS
        || status.as_u16() < 400 && (method.is_safe() || body::is_intake(uri.path()) || is_consumer());
    match status {
        StatusCode::INTERNAL_SERVER_ERROR => line!(error),
        _ if status.is_server_error() => line!(warn),
        _ if is_routine => line!(debug),
        _ => line!(info),
    }
}
