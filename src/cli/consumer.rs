//! `outhook listen --pull`: takes a destination's items, deals with one at a time, and acknowledges it on a 2xx.
use super::receiver::{Arrival, Receiver};
use super::remote::client::{Api, Route, Transient};
use super::terminal::{BAD, clean, print_json};
use crate::model::delivery::PulledItem;
use anstream::eprintln;
use anyhow::{Context, Result};
use hyper::header::HOST;
use hyper::{Method, Request, StatusCode};
use serde_json::{Value, json};
use std::time::{Duration, Instant};
use tokio::time::{sleep, timeout};
use url::{Position, Url};

/// Few, as each waits for those before it.
const PAGE: usize = 10;
const WAIT: &str = "25s";
/// A connection that is silent for this long has died, as it does when a laptop sleeps.
const SERVER_TIMEOUT: Duration = Duration::from_secs(60);
const FORWARD_TIMEOUT: Duration = Duration::from_secs(30);
const PAUSE: Duration = Duration::from_secs(1);
/// Within the five minutes by which receivers usually let a timestamp be off.
const FRESH_FOR: Duration = Duration::from_secs(240);

pub struct Consumer {
    pub api: Api,
    /// The destination's.
    pub route: Route,
    pub hide_for: Duration,
    pub receiver: Receiver,
    pub forward_to: Option<Url>,
}

impl Consumer {
    /// Ends only when the server refuses it for good.
    pub async fn run(&self) -> Result<()> {
        let hide_for = humantime::format_duration(self.hide_for).to_string();
        let pull = async |wait| {
            let mut page =
                self.call("pull", json!({"limit": PAGE, "wait": wait, "hide_for": hide_for})).await?;
            serde_json::from_value::<Vec<PulledItem>>(page["items"].take())
                .context("the server's items are malformed")
        };
        let mut items = pull("0s").await?;
        eprintln!("Waiting for events");
        loop {
            let pulled_at = Instant::now();
            for item in items {
                self.consume(item).await?;
                // The rest are no longer ours, or their signatures are going stale. They come again.
                if pulled_at.elapsed() >= self.hide_for.min(FRESH_FOR) {
                    break;
                }
            }
            items = pull(WAIT).await?;
        }
    }

    async fn consume(&self, item: PulledItem) -> Result<()> {
        let (head, ()) = self.request(&item, ())?.into_parts();
        let mut arrival = self.receiver.judge(head, item.body.clone().into());
        if let (Some(url), None | Some(Ok(()))) = (&self.forward_to, arrival.verdict) {
            match self.forward(url, &item).await {
                Ok(status) => arrival.answer = status,
                Err(error) => {
                    let why = clean(format_args!("{error:#}"));
                    eprintln!("{BAD}No answer from --forward-to ({why}); {} will come again{BAD:#}", item.id);
                    // Otherwise a whole backlog would be taken and hidden in moments.
                    sleep(PAUSE).await;
                    return Ok(());
                }
            }
        }
        self.show(&item, &arrival)?;
        if arrival.answer.is_success() {
            self.call("ack", json!({"ids": [item.id]})).await?;
        }
        Ok(())
    }

    fn show(&self, item: &PulledItem, arrival: &Arrival) -> Result<()> {
        match self.api.json {
            true => print_json(&serde_json::to_string(item)?),
            false => arrival.print(),
        }
        Ok(())
    }

    async fn forward(&self, url: &Url, item: &PulledItem) -> Result<StatusCode> {
        let sent = self.api.connect_and_send(url, self.request(item, item.body.clone())?);
        Ok(timeout(FORWARD_TIMEOUT, sent).await??.0)
    }

    fn request<T>(&self, item: &PulledItem, body: T) -> Result<Request<T>> {
        let mut request = Request::post("/");
        if let Some(url) = &self.forward_to {
            request = request
                .uri(&url[Position::BeforePath..Position::AfterQuery])
                .header(HOST, &url[Position::BeforeHost..Position::AfterPort]);
        }
        let request = item.headers.iter().fold(request, |request, (name, value)| request.header(name, value));
        request.body(body).context("an item's headers are malformed")
    }

    /// Keeps trying while the server is away or busy.
    async fn call(&self, action: &str, body: Value) -> Result<Value> {
        let (route, mut has_complained) = (self.route.join(action), false);
        loop {
            let error = match timeout(SERVER_TIMEOUT, self.api.send(Method::POST, &route, &body)).await {
                Ok(Ok(reply)) => {
                    if has_complained {
                        eprintln!("The server answers again");
                    }
                    return Ok(reply.value);
                }
                Ok(Err(error)) if !error.is::<Transient>() => return Err(error),
                Ok(Err(error)) => error.to_string(),
                Err(_) => "the server does not answer".into(),
            };
            if !std::mem::replace(&mut has_complained, true) {
                eprintln!("Trying again every second: {}", clean(error));
            }
            sleep(PAUSE).await;
        }
    }
}
