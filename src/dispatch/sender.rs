//! One attempt: render, sign, send, and judge the reply.
use super::excerpt::excerpt;
use super::rejections::Rejections;
use crate::clock::Clock;
use crate::egress::{Egress, Reach, Reply};
use crate::model::attempt::{Attempt, Signal};
use crate::model::destination::{Destination, Kind, Shape};
use crate::model::event::Event;
use crate::model::id::{AttemptId, DeliveryId, Id, TeamId};
use crate::model::invalid::Invalid;
use crate::model::retry::retry_after;
use crate::model::time::Time;
use crate::wire::{Renderer, Unusable, discord};
use hyper::header::RETRY_AFTER;
use std::borrow::Borrow;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

#[derive(Clone)]
pub struct Sender(Arc<Parts>);

struct Parts {
    renderer: Renderer,
    egress: Egress,
    clock: Clock,
    discord_rejections: Mutex<Rejections>,
}

impl Sender {
    pub fn new(renderer: Renderer, egress: Egress, clock: Clock, partitions: u32) -> Self {
        Self(Arc::new(Parts {
            renderer,
            egress,
            clock,
            discord_rejections: Rejections::new(partitions).into(),
        }))
    }

    /// The address check at registration. Every connection is checked again.
    pub async fn vet(&self, destination: &Destination) -> Result<(), Invalid> {
        let url = destination.target.expose();
        if destination.kind() == Kind::Webhook && self.0.egress.blocks(url, reach(destination)).await {
            return Err(Invalid::new("url", "url-not-public", "use a host whose addresses are all public"));
        }
        Ok(())
    }

    pub fn body(&self, shape: Shape, event: &Event) -> Result<Vec<u8>, Unusable> {
        self.0.renderer.body(shape, event)
    }

    /// The end of a 429's hold, or of the pause that keeps Discord from banning us, if one applies now.
    pub fn quiet_until(&self, destination: &Destination) -> Option<Time> {
        let for_discord =
            (destination.kind() == Kind::Discord).then(|| self.discord_rejections().quiet_until());
        destination.held_until.max(for_discord.flatten()).filter(|until| *until > self.0.clock.now())
    }

    /// An event that is handed over is freed before the wait for the reply.
    pub async fn send(
        &self,
        delivery: DeliveryId,
        event: impl Borrow<Event>,
        destination: &Destination,
    ) -> (Attempt, Signal) {
        let (now, stopwatch) = (self.0.clock.now(), Instant::now());
        let request = self.0.renderer.request(delivery, event.borrow(), destination, now);
        drop(event);
        let fingerprints: Vec<_> =
            destination.signing_secrets(now).map(|secret| secret.fingerprint()).collect();
        let mut attempt = Attempt {
            id: AttemptId::new(now),
            started_at: now,
            duration_ms: 0,
            status: None,
            error: None,
            response: None,
            shape: destination.shape(),
            signed_with: fingerprints.join(" "),
        };
        let request = match request {
            Ok(request) => request,
            Err(unusable) => {
                return (Attempt { error: Some(unusable.to_string()), ..attempt }, Signal::Unusable);
            }
        };
        let result = self.0.egress.post(&request, reach(destination)).await;
        attempt.duration_ms = stopwatch.elapsed().as_millis().try_into().unwrap_or(u32::MAX);
        match result {
            Ok(reply) => {
                attempt.status = Some(reply.status.as_u16());
                attempt.error = complaint(&reply);
                attempt.response = excerpt(&reply.body, destination);
                (attempt, self.heed(&reply, destination.kind()))
            }
            Err(failure) => {
                attempt.error = Some(failure.to_string().replace(char::is_control, " "));
                (attempt, if failure.is_timeout() { Signal::TimedOut } else { Signal::None })
            }
        }
    }

    fn heed(&self, reply: &Reply, kind: Kind) -> Signal {
        let status = reply.status.as_u16();
        let header = |name: &str| reply.headers.get(name)?.to_str().ok();
        if kind == Kind::Discord {
            if matches!(status, 401 | 403 | 404 | 429) && header("x-ratelimit-scope") != Some("shared") {
                self.discord_rejections().note(self.0.clock.now());
            }
            if discord::is_dead(status, &reply.body) {
                return Signal::Dead;
            }
        }
        let asked = header(RETRY_AFTER.as_str()).filter(|_| status == 429);
        asked.and_then(|asked| retry_after(asked, self.0.clock.now())).map_or(Signal::None, Signal::Hold)
    }

    fn discord_rejections(&self) -> MutexGuard<'_, Rejections> {
        self.0.discord_rejections.lock().expect("no holder panics")
    }
}

fn reach(destination: &Destination) -> Reach {
    if destination.team_id == TeamId::OPERATOR { Reach::Operator } else { Reach::Customer }
}

fn complaint(reply: &Reply) -> Option<String> {
    let advice = if reply.status.is_redirection() {
        "; redirects are not followed, so give the final URL"
    } else {
        ""
    };
    let (code, reason) =
        (reply.status.as_u16(), reply.status.canonical_reason().unwrap_or("(unknown status)"));
    (!reply.status.is_success()).then(|| format!("the receiver answered {code} {reason}{advice}"))
}
