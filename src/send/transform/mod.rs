//! Transformations: a destination's own JavaScript, which changes each request before it is signed.
//!
//! ```text
//!  transform ─► turns ─► the team's runner ══ pipes ══► child: a new engine for each job
//!      ▲        (by time used)                            │
//!      └── rules ◄────────────────────────────────────────┘
//! ```
//!
//! A child is this binary again. It serves one team, is given no secret, and is not trusted: whatever it answers is
//! bounded and checked here.
pub mod child;
mod pool;
mod protocol;
mod rules;
mod runner;
mod turns;

pub use protocol::Unsent;

use super::{Sender, Sent, attempt_at, format};
use crate::model::credential::Credential;
use crate::model::destination::Destination;
use crate::model::event::Event;
use crate::model::id::{DeliveryId, TeamId};
use crate::model::time::Time;
use crate::model::transformation::Transformed;
use pool::Pool;
use protocol::{Job, Webhook};
use std::sync::Arc;
use std::time::Duration;

pub struct Transformer {
    pool: Arc<Pool>,
    /// Format `nn`'s, whose headers no script may set.
    header_prefix: String,
}

impl Transformer {
    /// Tries one child, so that a host which cannot run scripts is noticed before a delivery needs one.
    pub async fn start(header_prefix: &str, most_idle: usize) -> std::io::Result<Self> {
        let pool = Pool::start(most_idle);
        runner::Runner::start().await?;
        Ok(Self { pool, header_prefix: header_prefix.into() })
    }
}

impl Sender {
    /// Runs the script's top level, which has to define `handler`.
    pub async fn check_script(&self, team: TeamId, script: &Credential) -> Result<(), Unsent> {
        self.transformer()?.pool.run(team, Job { script: script.clone(), webhook: None }).await.map(drop)
    }

    /// None for a destination with no script, and for an event that cannot be rendered in the first place.
    pub async fn transform(
        &self,
        delivery: DeliveryId,
        event: &Event,
        destination: &Destination,
    ) -> Result<Option<Transformed>, Unsent> {
        let Some(script) = &destination.transformation else { return Ok(None) };
        let Transformer { pool, header_prefix } = self.transformer()?;
        let Ok(Ok(body)) = self.body(delivery, event, destination).map(String::from_utf8) else {
            return Ok(None);
        };
        let webhook = Webhook {
            event_type: event.event_type.as_str().into(),
            url: destination.target.for_script(),
            payload: body,
        };
        let job = Job { script: script.clone(), webhook: Some(webhook) };
        let most_bytes = job.most_returned_bytes();
        // Boxed, because its state would otherwise be carried by every request.
        let returned = Box::pin(pool.run(destination.team_id, job)).await?;
        let mut made = rules::check(returned, &destination.target, most_bytes, header_prefix)?;
        let format = self.0.identity.format_of(destination);
        format.check_other_headers(made.headers.keys()).map_err(|fault| Unsent::Forbidden(fault.message))?;
        if event.is_test && format.quirks.marks_tests_after_scripts {
            made.body.iter_mut().for_each(format::mark_as_test);
        }
        Ok(Some(made))
    }

    fn transformer(&self) -> Result<&Transformer, Unsent> {
        self.0.transformer.as_ref().ok_or(Unsent::Off)
    }
}

impl Unsent {
    pub(super) fn into_sent(self, now: Time, took: Duration, destination: &Destination) -> Sent {
        let mut attempt = attempt_at(now, destination);
        attempt.duration_ms = took.as_millis().try_into().unwrap_or(u32::MAX);
        attempt.signed_with.clear();
        attempt.fail(self.code(), &self);
        Sent { attempt, signal: self.signal(), opened_connection: false }
    }
}
