//! Reading from Svix's API.
use crate::clock;
use crate::model::credential::Credential;
use crate::model::retry::retry_after;
use crate::tls::{self, PooledClient};
use anyhow::{Context, Result, anyhow, bail, ensure};
use bytes::Bytes;
use http_body_util::{BodyExt, Full, Limited};
use hyper::header::{AUTHORIZATION, HeaderValue, RETRY_AFTER};
use hyper::{Request, Response, StatusCode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use std::path::Path;
use std::time::Duration;
use url::Url;

const MAX_REPLY_BYTES: usize = 64 << 20;
const TIMEOUT: Duration = Duration::from_secs(60);
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// Of one request. Being told to slow down is no fault, so it is borne for longer.
const MOST_FAULTS: u32 = 5;
const MOST_THROTTLINGS: u32 = 20;

pub struct Source {
    base: Url,
    authorization: HeaderValue,
    client: PooledClient,
}

#[derive(Deserialize)]
struct Page<T> {
    data: Vec<T>,
    iterator: Option<String>,
    done: bool,
}

type Read<T> = fn(&[&str], Response<Bytes>) -> Result<Option<T>>;

impl Source {
    pub fn new(mut base: Url, token: &Credential, ca_file: Option<&Path>) -> Result<Self> {
        let root = base.path().trim_end_matches('/').trim_end_matches("/api/v1");
        base.set_path(&format!("{root}/api/v1"));
        let authorization = format!("Bearer {}", token.expose().trim()).parse().ok();
        let authorization = authorization.context("set SVIX_AUTH_TOKEN to one line of text")?;
        Ok(Self { base, authorization, client: tls::pooled_client(ca_file)? })
    }

    /// Every page of a list. None if what it belongs to has been deleted meanwhile.
    pub async fn list<T: DeserializeOwned>(&self, path: &[&str], query: &str) -> Result<Option<Vec<T>>> {
        self.pages(path, query, read).await
    }

    pub async fn list_if_offered<T: DeserializeOwned>(&self, path: &[&str]) -> Result<Vec<T>> {
        Ok(self.pages(path, "", read_if_offered).await?.unwrap_or_default())
    }

    async fn pages<T>(&self, path: &[&str], query: &str, read: Read<Page<T>>) -> Result<Option<Vec<T>>> {
        let (mut all, mut iterator) = (Vec::new(), None);
        loop {
            let place =
                serde_urlencoded::to_string([("limit", Some("250")), ("iterator", iterator.as_deref())])?;
            let Some(page) = read(path, self.fetch(path, &format!("{place}{query}")).await?)? else {
                return Ok(None);
            };
            all.extend(page.data);
            if page.done {
                return Ok(Some(all));
            }
            ensure!(
                page.iterator.is_some() && page.iterator != iterator,
                "the list of {} does not go on",
                path.join("/")
            );
            iterator = page.iterator;
        }
    }

    /// None for a 404.
    pub async fn get<T: DeserializeOwned>(&self, path: &[&str]) -> Result<Option<T>> {
        read(path, self.fetch(path, "").await?)
    }

    pub async fn get_if_offered<T: DeserializeOwned>(&self, path: &[&str]) -> Result<Option<T>> {
        read_if_offered(path, self.fetch(path, "").await?)
    }

    async fn fetch(&self, path: &[&str], query: &str) -> Result<Response<Bytes>> {
        let mut url = self.base.clone();
        url.path_segments_mut().expect("an http URL has a path").extend(path);
        url.set_query(Some(query).filter(|query| !query.is_empty()));
        let (mut faults, mut throttlings) = (0, 0);
        loop {
            let mut pause = FIRST_PAUSE * (1 << (faults + throttlings).min(10));
            let cause = match tokio::time::timeout(TIMEOUT, self.send(&url))
                .await
                .unwrap_or_else(|late| Err(late.into()))
            {
                Ok(reply) if reply.status() == StatusCode::TOO_MANY_REQUESTS => {
                    let asked = reply.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok());
                    let asked = asked.and_then(|asked| retry_after(asked, clock::now()));
                    (throttlings, pause) = (throttlings + 1, asked.unwrap_or(pause));
                    anyhow!("Svix keeps answering 429")
                }
                Ok(reply) if !matches!(reply.status().as_u16(), 500 | 502..) => return Ok(reply),
                fault => {
                    faults += 1;
                    fault.map_or_else(|error| error, |reply| anyhow!("Svix answered {}", reply.status()))
                }
            };
            if faults == MOST_FAULTS || throttlings == MOST_THROTTLINGS {
                return Err(cause.context(format!("cannot read {}", path.join("/"))));
            }
            tokio::time::sleep(pause.min(LONGEST_PAUSE)).await;
        }
    }

    async fn send(&self, url: &Url) -> Result<Response<Bytes>> {
        let request =
            Request::get(url.as_str()).header(AUTHORIZATION, &self.authorization).body(Full::default())?;
        let (head, body) = self.client.request(request).await?.into_parts();
        let body = Limited::new(body, MAX_REPLY_BYTES).collect().await.map_err(anyhow::Error::from_boxed)?;
        Ok(Response::from_parts(head, body.to_bytes()))
    }
}

/// For what the open-source server, or a hosted plan, may not offer.
fn read_if_offered<T: DeserializeOwned>(path: &[&str], reply: Response<Bytes>) -> Result<Option<T>> {
    if matches!(reply.status().as_u16(), 402 | 403 | 405 | 501) { Ok(None) } else { read(path, reply) }
}

fn read<T: DeserializeOwned>(path: &[&str], reply: Response<Bytes>) -> Result<Option<T>> {
    let path = path.join("/");
    match reply.status() {
        StatusCode::NOT_FOUND => Ok(None),
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
            bail!("Svix refused to show {path}; check SVIX_AUTH_TOKEN")
        }
        // The parser's own words could quote a secret.
        StatusCode::OK => serde_json::from_slice(reply.body()).map(Some).map_err(|error| {
            anyhow!("the reply for {path} is not as Svix gives it, at byte {}; check --from", error.column())
        }),
        other => bail!("Svix answered {other} for {path}; check --from"),
    }
}
