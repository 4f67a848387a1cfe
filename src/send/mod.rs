//! One attempt: render, sign, send, and judge the reply. What differs between kinds is in [`kinds`].
mod auth;
pub mod excerpt;
pub mod format;
mod headers;
mod kinds;
mod rejections;
mod render;
pub mod transform;

pub use auth::{AwsIdentity, Sts};
pub use kinds::Identity;
pub use transform::{Transformer, Unsent};

use crate::clock;
use crate::egress::{Egress, Outgoing, Proxy};
use crate::model::attempt::{Attempt, POINTS_TO, Signal};
use crate::model::destination::Destination;
use crate::model::error_code::ErrorCode;
use crate::model::event::Event;
use crate::model::exchange::{Reply, Request};
use crate::model::fair_share::Share;
use crate::model::id::{AttemptId, DeliveryId, Id};
use crate::model::invalid::Invalid;
use crate::model::retry::retry_after;
use crate::model::target::conceal_url;
use crate::model::time::Time;
use crate::model::transformation::Transformed;
use crate::mutex::Mutex;
use auth::Tokens;
use excerpt::{decoded, excerpt};
use kinds::{Refusal, Unusable, discord};
use rejections::Rejections;
use render::NO_URL;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};
use url::Url;

pub struct Sent {
    pub attempt: Attempt,
    pub signal: Signal,
    /// False if a kept-alive connection served, or none could be opened.
    pub opened_connection: bool,
}

/// An event in memory, with what a large one is charged for that.
pub type Loaded = (Arc<Event>, Option<Arc<Share>>);

enum Unmade<Unloaded> {
    Unloaded(Unloaded),
    Unusable(Unusable),
}

impl<Unloaded> From<Unusable> for Unmade<Unloaded> {
    fn from(cause: Unusable) -> Self {
        Self::Unusable(cause)
    }
}

#[derive(Clone)]
pub struct Sender(Arc<Parts>);

struct Parts {
    identity: Identity,
    /// None while transformations are off.
    transformer: Option<Transformer>,
    egress: Egress,
    sts: Option<Sts>,
    tokens: Tokens,
    rejections: Mutex<Rejections>,
}

impl Sender {
    pub fn new(
        identity: Identity,
        transformer: Option<Transformer>,
        egress: Egress,
        sts: Option<Sts>,
        partitions: u32,
    ) -> Self {
        let sender = Self(Arc::new(Parts {
            identity,
            transformer,
            egress,
            sts,
            tokens: Tokens::new(),
            rejections: Mutex::new(Rejections::new(partitions)),
        }));
        tokio::spawn(Sts::learn_principal(sender.clone()));
        sender
    }

    /// The address check at registration. Every connection is checked again.
    pub async fn vet(&self, destination: &Destination) -> Result<(), Invalid> {
        if !destination.kind().is_chat()
            && let Some(url) = destination.target.expose()
            && self.0.egress.blocks(url, destination.team_id).await
        {
            return Err(Invalid::new("url", "url-not-public", "use a host whose addresses are all public"));
        }
        Ok(())
    }

    pub fn proxy(&self) -> Option<&Proxy> {
        self.0.egress.proxy()
    }

    /// The longest that an attempt's requests take together.
    pub fn deadline(&self, destination: &Destination) -> Duration {
        self.0.egress.deadline(destination.own_timeout())
    }

    /// A bound that the destination's service sets, besides the dispatcher's own.
    pub fn most_in_flight(&self, destination: &Destination) -> Option<usize> {
        kinds::protocol(destination.kind()).most_in_flight()
    }

    /// The end of a 429's hold, or of the pause that keeps Discord from banning us, if one applies now.
    pub fn quiet_until(&self, destination: &Destination) -> Option<Time> {
        let now = clock::now();
        let paused_until =
            discord::risks_a_ban(destination).then(|| self.0.rejections.lock().quiet_until(destination, now));
        destination.held_until.max(paused_until.flatten()).filter(|until| *until > now)
    }

    /// Unless it is `at_hand`, the event is loaded once a connection is open, or for a script. It is freed once
    /// rendered and the request once written, so a resend loads it again.
    pub async fn send<Loading: Future<Output = Result<Loaded, Unloaded>>, Unloaded>(
        &self,
        delivery: DeliveryId,
        at_hand: Option<Arc<Event>>,
        load: impl Fn() -> Loading,
        destination: &Destination,
    ) -> Result<Sent, Unloaded> {
        let mut loaded = match at_hand {
            None if destination.transformation.is_some() => Some(load().await?),
            at_hand => at_hand.map(|event| (event, None)),
        };
        let (now, stopwatch, loading_ms) = (clock::now(), Instant::now(), AtomicU64::new(0));
        let transformed = match &loaded {
            Some((event, _)) => match self.transform(delivery, event, destination).await {
                Ok(transformed) => transformed,
                Err(unsent) => return Ok(unsent.into_sent(now, stopwatch.elapsed(), destination)),
            },
            None => None,
        };
        // A body that a script made is kept for the attempt's record, so it stays charged.
        let kept = loaded.clone().filter(|_| transformed.as_ref().is_some_and(|made| made.body.is_some()));
        let render = |(event, charge): Loaded| {
            let request = self.request(delivery, &event, destination, transformed.as_ref(), now);
            request.map(|request| Outgoing { request, charge })
        };
        let first = loaded.take().filter(|(_, charge)| charge.is_none()).map(render).transpose();
        let (url, mut first) = match (destination.target.expose().ok_or(NO_URL), first) {
            (Ok(url), Ok(first)) => (url, first),
            (Err(cause), _) | (_, Err(cause)) => return Ok(unusable(cause, now, destination)),
        };
        let make = || {
            let (first, kept, load, loading_ms) = (first.take(), kept.clone(), &load, &loading_ms);
            async move {
                let Some(first) = first else {
                    let since = Instant::now();
                    let loaded = if let Some(kept) = kept { Ok(kept) } else { load().await };
                    loading_ms.fetch_add(since.elapsed().as_millis() as u64, Relaxed);
                    return render(loaded.map_err(Unmade::Unloaded)?).map_err(Unmade::Unusable);
                };
                Ok(first)
            }
        };
        let note = |request: &Request| headers::note(request, destination, transformed.as_ref());
        let mut posted = match self.post(url, make, note, destination).await {
            Ok(posted) => posted,
            Err(Unmade::Unusable(cause)) => return Ok(unusable(cause, now, destination)),
            Err(Unmade::Unloaded(cause)) => return Err(cause),
        };
        let mut attempt = attempt_at(now, destination);
        let took_ms = stopwatch.elapsed().as_millis() as u64 - loading_ms.load(Relaxed);
        attempt.duration_ms = took_ms.try_into().unwrap_or(u32::MAX);
        let (format, mut head) = (self.0.identity.format_of(destination), None);
        let signal = match posted.reply {
            Ok(reply) => {
                let protocol = kinds::protocol(destination.kind());
                attempt.status = Some(reply.status.as_u16());
                posted.credentials.extend(headers::digests(&posted.noted, format, &reply));
                let redact =
                    |text: &[u8]| excerpt(text, destination, transformed.as_ref(), &posted.credentials);
                let asked_url = transformed.as_ref().and_then(|made| made.url.as_ref()).unwrap_or(url);
                let redirect = || redact(location(&reply, asked_url)?.as_bytes());
                let by_aws = protocol.aws_service().and_then(|service| Some((Refusal::of(&reply)?, service)));
                let explanation =
                    protocol.explain(&reply).or(by_aws.map(|(it, service)| it.explain(service)));
                if let Some((code, words)) = complaint(&reply, explanation, redirect) {
                    attempt.fail(code, words);
                }
                attempt.response = redact(&decoded(&reply));
                head = (!reply.status.is_success()).then(|| {
                    let location = location(&reply, asked_url).map(|url| format!("location: {url}\n"));
                    redact((location.unwrap_or_default() + &reply.head).as_bytes()).unwrap_or_default()
                });
                if discord::is_rejection(&reply) && discord::risks_a_ban(destination) {
                    self.0.rejections.lock().note(destination, clock::now());
                }
                let asked = reply.header("retry-after").filter(|_| reply.status == 429);
                let hold = asked.and_then(|asked| retry_after(asked, clock::now())).map(Signal::Hold);
                protocol.classify_reply(&reply, hold).or_else(|| by_aws?.0.signal()).unwrap_or(Signal::None)
            }
            Err(failure) => {
                attempt.fail(failure.code(), &failure);
                failure.signal()
            }
        };
        if !attempt.succeeded() && !posted.noted.is_empty() {
            attempt.headers = Some(headers::kept(&posted.noted, format, head.as_deref()).into());
        }
        let plain =
            || Transformed { method: kinds::protocol(destination.kind()).method(), ..Transformed::default() };
        attempt.transformed = transformed.unwrap_or_else(plain).into_kept();
        Ok(Sent { attempt, signal, opened_connection: posted.opened_connection })
    }
}

/// What is recorded of a pulled item that is signed at `now`.
pub fn unacknowledged_attempt(now: Time, destination: &Destination) -> Attempt {
    let mut attempt = attempt_at(now, destination);
    attempt.fail(ErrorCode::Unacknowledged, "pulled, and not acknowledged");
    attempt
}

fn unusable(cause: Unusable, now: Time, destination: &Destination) -> Sent {
    let mut attempt = attempt_at(now, destination);
    attempt.fail(ErrorCode::Unusable, cause);
    Sent { attempt, signal: Signal::Unusable, opened_connection: false }
}

/// An attempt with no result yet.
pub fn attempt_at(now: Time, destination: &Destination) -> Attempt {
    let fingerprints = destination.signing_secrets(now).map(|secret| secret.fingerprint());
    Attempt {
        id: AttemptId::new(now),
        started_at: now,
        duration_ms: 0,
        status: None,
        error: None,
        error_code: None,
        url_number: Some(destination.url_number),
        response: None,
        transformed: None,
        headers: None,
        shape: destination.shape(),
        signed_with: fingerprints.reduce(|all, next| all + " " + &next).unwrap_or_default(),
    }
}

fn complaint(
    reply: &Reply,
    explanation: Option<(ErrorCode, String)>,
    location: impl FnOnce() -> Option<String>,
) -> Option<(ErrorCode, String)> {
    let (code, advice) = match explanation {
        Some((code, advice)) => (code, format!("; {advice}")),
        None if reply.status.is_success() => return None,
        None if reply.status.is_redirection() => {
            let location = location().map(|url| format!("{POINTS_TO}{url}")).unwrap_or_default();
            (ErrorCode::Redirect, format!("; redirects are not followed, so give the final URL{location}"))
        }
        None => (ErrorCode::HttpStatus, String::new()),
    };
    let reason = reply.status.canonical_reason().unwrap_or("(unknown status)");
    Some((code, format!("the receiver answered {} {reason}{advice}", reply.status.as_u16())))
}

/// Where a redirect points, as any member of the team may see it.
fn location(reply: &Reply, asked: &Url) -> Option<String> {
    let mut url = asked.join(reply.header("location")?).ok()?;
    url.set_fragment(None);
    url.set_username("").and(url.set_password(None)).ok()?;
    Some(conceal_url(url.as_str()))
}
