//! One attempt: render, sign, send, and judge the reply. What differs between kinds is in [`crate::model::kinds`].
mod auth;
pub mod excerpt;
mod rejections;
mod render;
pub mod transform;

pub use transform::{Transformer, Unsent};

use crate::clock::Clock;
use crate::egress::{Egress, Proxy};
use crate::model::attempt::{Attempt, Signal};
use crate::model::auth::Auth;
use crate::model::destination::{Destination, Shape};
use crate::model::error_code::ErrorCode;
use crate::model::event::Event;
use crate::model::exchange::Reply;
use crate::model::id::{AttemptId, DeliveryId, Id, TeamId};
use crate::model::invalid::Invalid;
use crate::model::kinds::{Identity, Unusable, discord};
use crate::model::retry::retry_after;
use crate::model::time::Time;
use crate::model::transformation::Transformed;
use auth::Authenticator;
use excerpt::excerpt;
use rejections::Rejections;
use render::Renderer;
use std::borrow::Borrow;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

pub struct Sent {
    pub attempt: Attempt,
    pub signal: Signal,
    /// False if a kept-alive connection served, or none could be opened.
    pub opened_connection: bool,
}

/// A webhook's request, for a consumer that pulls it.
pub struct Item {
    pub id: DeliveryId,
    pub headers: BTreeMap<String, String>,
    pub body: String,
}

#[derive(Clone)]
pub struct Sender(Arc<Parts>);

struct Parts {
    renderer: Renderer,
    /// None while transformations are off.
    transformer: Option<Transformer>,
    egress: Egress,
    authenticator: Authenticator,
    clock: Clock,
    rejections: Mutex<Rejections>,
}

impl Sender {
    pub fn new(
        identity: Identity,
        transformer: Option<Transformer>,
        egress: Egress,
        clock: Clock,
        partitions: u32,
    ) -> Self {
        Self(Arc::new(Parts {
            renderer: Renderer(identity),
            transformer,
            egress,
            authenticator: Authenticator::new(clock.clone()),
            clock,
            rejections: Rejections::new(partitions).into(),
        }))
    }

    /// The address check at registration. Every connection is checked again.
    pub async fn vet(&self, destination: &Destination) -> Result<(), Invalid> {
        if destination.kind().signs()
            && let Some(url) = destination.target.expose()
            && self.0.egress.blocks(url, destination.team_id).await
        {
            return Err(Invalid::new("url", "url-not-public", "use a host whose addresses are all public"));
        }
        Ok(())
    }

    pub async fn vet_auth(&self, auth: &Auth, team: TeamId) -> Result<(), Invalid> {
        auth::vet(&self.0.egress, auth, team).await
    }

    pub fn proxy(&self) -> Option<&Proxy> {
        self.0.egress.proxy()
    }

    pub fn body(&self, shape: Shape, event: &Event) -> Result<Vec<u8>, Unusable> {
        self.0.renderer.body(shape, event)
    }

    pub fn item(
        &self,
        delivery: DeliveryId,
        event: &Event,
        destination: &Destination,
        now: Time,
    ) -> Result<Item, Unusable> {
        self.0.renderer.item(delivery, event, destination, now)
    }

    /// A bound that the destination's service sets, besides the dispatcher's own.
    pub fn most_in_flight(&self, destination: &Destination) -> Option<usize> {
        destination.kind().protocol().most_in_flight()
    }

    /// The end of a 429's hold, or of the pause that keeps Discord from banning us, if one applies now.
    pub fn quiet_until(&self, destination: &Destination) -> Option<Time> {
        let now = self.0.clock.now();
        let paused_until =
            discord::risks_a_ban(destination).then(|| self.rejections().quiet_until(destination, now));
        destination.held_until.max(paused_until.flatten()).filter(|until| *until > now)
    }

    /// An event that is handed over is freed once rendered, and the request once written.
    pub async fn send(
        &self,
        delivery: DeliveryId,
        event: impl Borrow<Event>,
        destination: &Destination,
    ) -> Sent {
        let (now, stopwatch) = (self.0.clock.now(), Instant::now());
        let transformed = match self.transform(event.borrow(), destination).await {
            Ok(transformed) => transformed,
            Err(unsent) => return unsent.into_sent(now, stopwatch.elapsed(), destination),
        };
        let request =
            self.0.renderer.request(delivery, event.borrow(), destination, transformed.as_ref(), now);
        drop(event);
        let request = match request {
            Ok(request) => request,
            Err(unusable) => {
                let mut attempt = attempt_at(now, destination);
                attempt.fail(ErrorCode::Unusable, unusable);
                return Sent { attempt, signal: Signal::Unusable, opened_connection: false };
            }
        };
        let posted = self.0.authenticator.post(&self.0.egress, request, destination).await;
        let mut attempt = attempt_at(now, destination);
        attempt.duration_ms = stopwatch.elapsed().as_millis().try_into().unwrap_or(u32::MAX);
        let signal = match posted.reply {
            Ok(reply) => {
                let protocol = destination.kind().protocol();
                attempt.status = Some(reply.status.as_u16());
                if let Some((code, words)) = complaint(&reply, protocol.explain(&reply)) {
                    attempt.fail(code, words);
                }
                attempt.response =
                    excerpt(&reply.body, destination, transformed.as_ref(), &posted.credentials);
                if discord::is_rejection(&reply) && discord::risks_a_ban(destination) {
                    self.rejections().note(destination, self.0.clock.now());
                }
                let asked = reply.header("retry-after").filter(|_| reply.status == 429);
                let hold = asked.and_then(|asked| retry_after(asked, self.0.clock.now())).map(Signal::Hold);
                protocol.classify_reply(&reply, hold).unwrap_or(Signal::None)
            }
            Err(failure) => {
                attempt.fail(failure.code(), &failure);
                failure.signal()
            }
        };
        attempt.transformed = transformed.and_then(Transformed::into_kept);
        Sent { attempt, signal, opened_connection: posted.opened_connection }
    }

    fn rejections(&self) -> MutexGuard<'_, Rejections> {
        self.0.rejections.lock().expect("no holder panics")
    }
}

/// What is recorded of an [`Item`] that is signed at `now`.
pub fn unacknowledged_attempt(now: Time, destination: &Destination) -> Attempt {
    let mut attempt = attempt_at(now, destination);
    attempt.fail(ErrorCode::Unacknowledged, "pulled, and not acknowledged");
    attempt
}

/// An attempt with no result yet.
fn attempt_at(now: Time, destination: &Destination) -> Attempt {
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
        shape: destination.shape(),
        signed_with: fingerprints.reduce(|all, next| all + " " + &next).unwrap_or_default(),
    }
}

fn complaint(reply: &Reply, explanation: Option<&str>) -> Option<(ErrorCode, String)> {
    if reply.status.is_success() {
        return None;
    }
    let redirected =
        reply.status.is_redirection().then_some("redirects are not followed, so give the final URL");
    let advice = explanation.or(redirected).map(|advice| format!("; {advice}")).unwrap_or_default();
    let code = if redirected.is_some() { ErrorCode::Redirect } else { ErrorCode::HttpStatus };
    let reason = reply.status.canonical_reason().unwrap_or("(unknown status)");
    Some((code, format!("the receiver answered {} {reason}{advice}", reply.status.as_u16())))
}
