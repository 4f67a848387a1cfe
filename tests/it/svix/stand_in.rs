//! The part of Svix's API that an import reads. It pages, asks its caller to slow down, and can break down.
use crate::harness::*;
use http_body_util::Full;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use std::collections::{BTreeMap, HashMap};
use std::convert::Infallible;
use std::sync::{Arc, Mutex, MutexGuard};
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

pub const TOKEN: &str = "testsk_stand_in";
const THROTTLE_EVERY: usize = 40;
const PAGE: usize = 100;

pub struct StandIn {
    pub url: String,
    state: Arc<Mutex<State>>,
    _serving: AbortOnDropHandle<()>,
}

#[derive(Default)]
pub struct State {
    /// By path below `/api/v1/`. An array is served as a list.
    pub documents: BTreeMap<String, Value>,
    /// Paths that start with this get 500.
    pub broken: Option<String>,
    requests: usize,
}

impl StandIn {
    pub async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (url, state) =
            (format!("http://{}", listener.local_addr().unwrap()), Arc::<Mutex<State>>::default());
        state.lock().unwrap().documents.extend(["app", "event-type"].map(|list| (list.into(), json!([]))));
        let shared = state.clone();
        let serving = tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                let state = shared.clone();
                let answer = service_fn(move |request: hyper::Request<_>| {
                    let (status, body) = state.lock().unwrap().answer(&request);
                    let reply = hyper::Response::builder().status(status).header("retry-after", "0");
                    std::future::ready(Ok::<_, Infallible>(
                        reply.body(Full::<bytes::Bytes>::from(body.to_string())).unwrap(),
                    ))
                });
                tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(socket), answer));
            }
        });
        Self { url, state, _serving: AbortOnDropHandle::new(serving) }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn add(&self, list: &str, item: Value) {
        self.state().documents.entry(list.into()).or_insert(json!([])).as_array_mut().unwrap().push(item);
    }

    /// `parts` are its routes, such as `headers`. Unless they say otherwise, it has the usual secret and no header.
    pub fn add_endpoint(&self, application: &str, endpoint: Value, parts: Value) {
        let mut all = json!({"secret": {"key": super::SECRET}, "headers": {"headers": {}, "sensitive": []}});
        all.as_object_mut().unwrap().extend(parts.as_object().unwrap().clone());
        for (part, document) in all.as_object().unwrap() {
            let path = format!("app/{application}/endpoint/{}/{part}", text(&endpoint["id"]));
            self.state().documents.insert(path, document.clone());
        }
        self.add(&format!("app/{application}/endpoint"), endpoint);
    }
}

impl State {
    fn answer<B>(&mut self, request: &hyper::Request<B>) -> (u16, Value) {
        self.requests += 1;
        let path = request.uri().path().trim_start_matches("/api/v1/");
        let query: HashMap<String, String> =
            serde_urlencoded::from_str(request.uri().query().unwrap_or("")).unwrap();
        match self.documents.get(path) {
            _ if request.headers()["authorization"] != format!("Bearer {TOKEN}") => (401, json!({})),
            _ if self.requests.is_multiple_of(THROTTLE_EVERY) => (429, json!({})),
            _ if self.broken.as_ref().is_some_and(|broken| path.starts_with(broken)) => (500, json!({})),
            Some(Value::Array(items)) => {
                let from = query.get("iterator").map_or(0, |iterator| iterator.parse().unwrap());
                let to = items.len().min(from + PAGE);
                (200, json!({"data": items[from..to], "iterator": to.to_string(), "done": to == items.len()}))
            }
            Some(document) => (200, document.clone()),
            None => (404, json!({})),
        }
    }
}
