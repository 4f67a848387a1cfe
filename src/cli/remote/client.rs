//! One request to the API, and what to tell the user when it fails.
use super::reply::Reply;
use crate::config::{parse, secret, variable};
use crate::model::credential::Credential;
use crate::model::json::read_leniently;
use crate::tls;
use anyhow::{Context, Result};
use http_body_util::{BodyExt, Limited};
use hyper::header::{AUTHORIZATION, CONTENT_TYPE, HOST, HeaderValue};
use hyper::{Method, Request, StatusCode};
use hyper_util::rt::TokioIo;
use serde::Serialize;
use serde_json::Value;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use url::{Position, Url};

const DEFAULT_URL: &str = "http://127.0.0.1:8040";
const MAX_REPLY_BYTES: usize = 256 << 20;
/// Long enough for the server to recover a million deliveries.
const PATIENCE: Duration = Duration::from_secs(300);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
#[command(next_help_heading = "Server")]
pub struct Api {
    /// Where Outhook answers
    #[arg(long, global = true, env = "OUTHOOK_URL", default_value = DEFAULT_URL)]
    #[arg(value_parser = parse::web_url)]
    url: Url,
    /// A key or an access token
    #[arg(long, global = true, env = "OUTHOOK_TOKEN", hide_env_values = true)]
    token: Option<Credential>,
    /// A file that holds the token
    #[arg(long, global = true, env = "OUTHOOK_TOKEN_FILE", value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// PEM roots to trust besides the system's
    #[arg(long, global = true, env = "OUTHOOK_CA_FILE", value_name = "FILE")]
    ca_file: Option<PathBuf>,
    /// Print the API's reply as JSON
    #[arg(long, global = true)]
    pub json: bool,
    #[arg(skip)]
    has_answered_as_outhook: AtomicBool,
}

/// A failure that may pass: the server, or the way to it, is away or busy.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Transient(String);

/// A failure that would be the same again.
#[derive(Debug, thiserror::Error)]
#[error("{complaint}")]
pub struct Refused {
    complaint: String,
    pub reply: Value,
}

/// A route below `/v1`, as segments that are escaped when it is sent.
pub struct Route(Vec<String>);

impl Route {
    pub fn top(name: &str) -> Self {
        Self(vec!["v1".into(), name.into()])
    }

    pub fn join(&self, segment: impl ToString) -> Self {
        Self([&self.0[..], &[segment.to_string()]].concat())
    }
}

impl Api {
    pub async fn get(&self, route: &Route, query: impl Serialize) -> Result<Reply> {
        self.call(self.request(Method::GET, route, query, String::new())?).await
    }

    pub async fn send(&self, method: Method, route: &Route, body: impl Serialize) -> Result<Reply> {
        self.call(self.request(method, route, (), serde_json::to_string(&body)?)?).await
    }

    pub async fn delete(&self, route: &Route) -> Result<Reply> {
        self.call(self.request(Method::DELETE, route, (), String::new())?).await
    }

    /// Without the token, which `call` adds.
    pub fn request(
        &self,
        method: Method,
        route: &Route,
        query: impl Serialize,
        body: String,
    ) -> Result<Request<String>> {
        let (mut url, query) = (self.url.clone(), serde_urlencoded::to_string(query)?);
        url.path_segments_mut().expect("an http URL has a path").pop_if_empty().extend(&route.0);
        url.set_query(Some(&*query).filter(|query| !query.is_empty()));
        Ok(Request::builder()
            .method(method)
            .uri(&url[Position::BeforePath..Position::AfterQuery])
            .header(HOST, &url[Position::BeforeHost..Position::AfterPort])
            .header(CONTENT_TYPE, "application/json")
            .body(body)?)
    }

    pub async fn call(&self, mut request: Request<String>) -> Result<Reply> {
        request.headers_mut().insert(AUTHORIZATION, self.authorization()?);
        self.check_address().await?;
        let (status, text) = self.ask(request).await?;
        let text = if status == StatusCode::NO_CONTENT { "{}".into() } else { text };
        let (server, value) = (self.server(), read_leniently::<Value>(text.as_bytes()).unwrap_or_default());
        let complaint = match value["error"]["message"].as_str() {
            _ if status.is_success() && value.is_object() => {
                return Ok(Reply { text, value, as_json: self.json });
            }
            Some(_) if status == StatusCode::UNAUTHORIZED => {
                format!(
                    "{server} refused the token; check OUTHOOK_TOKEN, or make a new one with `outhook token`"
                )
            }
            Some(message) => format!("{message} ({status})"),
            None => format!("{server} answered {status}, but not as Outhook does; check OUTHOOK_URL"),
        };
        Err(failure(status, complaint, value))
    }

    /// `--url` is easily taken for a receiver's address, so what it names gets the token only once it has asked
    /// for one as Outhook does.
    async fn check_address(&self) -> Result<()> {
        let usual = variable("OUTHOOK_URL").as_deref().unwrap_or(DEFAULT_URL).parse();
        if usual.as_ref() == Ok(&self.url) || self.has_answered_as_outhook.load(Ordering::Relaxed) {
            return Ok(());
        }
        let (status, text) =
            self.ask(self.request(Method::GET, &Route::top("status"), (), String::new())?).await?;
        let error = &serde_json::from_str::<Value>(&text).unwrap_or_default()["error"];
        if status == StatusCode::UNAUTHORIZED && error["code"] == "unauthenticated" {
            self.has_answered_as_outhook.store(true, Ordering::Relaxed);
            return Ok(());
        }
        let said = error["message"].as_str().map(|message| format!(" ({message})")).unwrap_or_default();
        let complaint = format!(
            "{} answered {status}{said}, but not as Outhook does, and was sent no token; \
             check OUTHOOK_URL and --url, which are Outhook's own address",
            self.server()
        );
        Err(failure(status, complaint, Value::Null))
    }

    async fn ask(&self, request: Request<String>) -> Result<(StatusCode, String)> {
        let answer = tokio::time::timeout(PATIENCE, self.connect_and_send(&self.url, request)).await;
        answer.unwrap_or_else(|late| Err(late.into())).map_err(|error| {
            let fix = "start `outhook serve`, or set OUTHOOK_URL";
            Transient(format!("no answer from {} ({error:#}); {fix}", self.server())).into()
        })
    }

    fn server(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    fn authorization(&self) -> Result<HeaderValue> {
        let token = secret("TOKEN", &self.token, &self.token_file)?;
        let token = token.context("set OUTHOOK_TOKEN to a token; `outhook token` makes one")?;
        let header = format!("Bearer {}", token.expose());
        header.parse().ok().context("set OUTHOOK_TOKEN to one line of text")
    }

    /// To the server, or to any other.
    pub async fn connect_and_send(
        &self,
        url: &Url,
        request: Request<String>,
    ) -> Result<(StatusCode, String)> {
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        let port = url.port_or_known_default().unwrap_or_default();
        let socket = tokio::time::timeout(CONNECT_TIMEOUT, TcpStream::connect((host, port))).await??;
        if url.scheme() == "http" {
            return exchange(socket, request).await;
        }
        let trusting = tls::client().with_root_certificates(tls::roots(self.ca_file.as_deref())?);
        let tls = TlsConnector::from(Arc::new(trusting.with_no_client_auth()));
        exchange(tls.connect(host.to_owned().try_into()?, socket).await?, request).await
    }
}

fn failure(status: StatusCode, complaint: String, reply: Value) -> anyhow::Error {
    let may_pass = matches!(status.as_u16(), 408 | 429 | 500..);
    if may_pass { Transient(complaint).into() } else { Refused { complaint, reply }.into() }
}

async fn exchange(
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    request: Request<String>,
) -> Result<(StatusCode, String)> {
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
    tokio::spawn(connection);
    let (head, body) = sender.send_request(request).await?.into_parts();
    let body = Limited::new(body, MAX_REPLY_BYTES).collect().await.map_err(anyhow::Error::from_boxed)?;
    Ok((head.status, String::from_utf8_lossy(&body.to_bytes()).into()))
}
