//! Consumers that fetch a destination's deliveries, and acknowledge them.
use super::waiting_pulls::too_many;
use crate::model::attempt::Attempt;
use crate::model::delivery::PulledItem;
use crate::model::destination::Destination;
use crate::model::id::{DeliveryId, DestinationRef, TeamRef};
use crate::model::invalid::ensure;
use crate::model::page::{MAX_LIMIT, page_size};
use crate::model::retry::EVENT_UNREADABLE;
use crate::model::token::TokenHash;
use crate::send;
use crate::service::tab::Tab;
use crate::service::{Caller, Error, Need, Result, Service, ensure_state};
use crate::store::queue::{Pending, page_length};
use crate::store::tenancy::recipients::Recipient;
use crate::telemetry::{TracedAttempt, TracedEvent};
use serde::Deserialize;
use std::time::Duration;
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;
use utoipa::ToSchema;

const TIME_TO_FILE: Duration = Duration::from_secs(2);
const MAX_WAIT: Duration = Duration::from_secs(30);
const DEFAULT_HIDE_FOR: Duration = Duration::from_secs(30);
const MAX_HIDE_FOR: Duration = Duration::from_secs(3600);
const MAX_ACKNOWLEDGED: usize = 1000;
/// Bounds one turn's work when page after page has expired, or was just taken by other consumers.
const MOST_READS: usize = 4;
const MOST_PAGES_OF_A_READ: usize = 8;

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Pull {
    /// The most items to give; by default 50
    #[schema(minimum = 1, maximum = 250)]
    pub limit: Option<usize>,
    /// How long to wait when there is nothing to give; by default `0s`, and at most `30s`
    #[schema(example = "0s")]
    pub wait: Option<String>,
    /// How long the items are given to nobody else; by default `30s`, and at most `1h`
    #[schema(example = "30s")]
    pub hide_for: Option<String>,
}

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Acknowledgement {
    /// The `id` of each item that was dealt with
    #[schema(max_items = 1000)]
    pub ids: Vec<String>,
}

/// Whoever is at the other end of a pull.
pub struct Consumer {
    pub caller: Caller,
    /// Checked again after a wait, in which it may have been revoked.
    pub token: TokenHash,
    /// Cancelled when there is no more point in waiting.
    pub leaving: CancellationToken,
    pub tab: Tab,
}

fn duration(field: &str, text: Option<&str>, default: Duration, most: Duration) -> Result<Duration> {
    let parsed = text.map_or(Some(default), |text| humantime::parse_duration(text).ok());
    parsed.filter(|duration| *duration <= most).ok_or_else(|| {
        let fix =
            format!("write {field} like 500ms or 10s, and at most {}", humantime::format_duration(most));
        Error::invalid(field, "duration-malformed", fix)
    })
}

impl Service {
    pub async fn pull(
        &self,
        Consumer { mut caller, token, leaving, tab }: Consumer,
        team: &TeamRef,
        destination: &DestinationRef,
        pull: Pull,
    ) -> Result<Vec<PulledItem>> {
        let mut recipient = self.find_pulled(&caller, team, destination).await?;
        let limit = page_size(pull.limit)?;
        let wait = duration("wait", pull.wait.as_deref(), Duration::ZERO, MAX_WAIT)?;
        let hide_for = duration("hide_for", pull.hide_for.as_deref(), DEFAULT_HIDE_FOR, MAX_HIDE_FOR)?;
        // An event can be pulled only once it is filed, and whoever has just published it expects to find it.
        // Asking after an empty page would miss one that was filed in between.
        let awaits_filing =
            wait < TIME_TO_FILE && self.pull_queue.has_unfiled(&recipient.destination).await?;
        let deadline = Instant::now() + if awaits_filing { TIME_TO_FILE } else { wait };

        let mut items = self.take_page(&recipient, limit, hide_for, &tab).await?;
        if !items.is_empty() || wait.is_zero() && !awaits_filing {
            return Ok(items);
        }
        let _place = match self.waiting_pulls.admit(recipient.destination.team_id) {
            Err(_) if wait.is_zero() => return Ok(items),
            place => place?,
        };
        while items.is_empty() && Instant::now() < deadline {
            let Some(Ok(())) =
                leaving.run_until_cancelled(timeout_at(deadline, self.waiting_pulls.wait(&recipient))).await
            else {
                return Ok(items);
            };
            caller = self.authenticate(&token).await?;
            recipient = self.find_pulled(&caller, team, destination).await?;
            items = self.take_page(&recipient, limit, hide_for, &tab).await?;
        }
        self.waiting_pulls.wake_next(&recipient);
        Ok(items)
    }

    /// Returns how many deliveries this made delivered.
    pub async fn acknowledge(
        &self,
        caller: &Caller,
        team: &TeamRef,
        destination: &DestinationRef,
        Acknowledgement { ids }: Acknowledgement,
    ) -> Result<usize> {
        let Destination { id, team_id, .. } = self.find_pulled(caller, team, destination).await?.destination;
        let fix = format!("acknowledge at most {MAX_ACKNOWLEDGED} IDs at a time");
        ensure(ids.len() <= MAX_ACKNOWLEDGED, "ids", "too-many", fix)?;
        let ids: Vec<DeliveryId> = ids.iter().filter_map(|id| id.parse().ok()).collect();
        if ids.is_empty() {
            return Ok(0);
        }
        let _turn = self.pull_queue.turn(team_id).await?;
        Ok(self.pull_queue.acknowledge(id, ids).await?)
    }

    async fn find_pulled(
        &self,
        caller: &Caller,
        team: &TeamRef,
        destination: &DestinationRef,
    ) -> Result<Recipient> {
        let (team, own) = match *caller {
            // Its own team's ID needs no read.
            Caller::Consumer { team: own_team, destination } if *team == own_team.into() => {
                caller.require(Need::Pull).map(|()| (own_team, Some(destination)))?
            }
            Caller::Consumer { destination, .. } => {
                (self.team_id(caller, team, Need::Pull).await?, Some(destination))
            }
            _ => (self.team_id(caller, team, Need::Pull).await?, None),
        };
        let id = self.destination_id(team, destination).await?.filter(|id| own.is_none_or(|own| own == *id));
        let found = self.store.recipients(id).await?.pop().map(|(_, recipient)| recipient).transpose()?;
        let recipient =
            found.filter(|it| it.destination.team_id == team).ok_or(Error::NotFound("destination"))?;
        let fix = "this destination is sent its events; create one of kind pull to fetch them";
        ensure_state(recipient.destination.is_pulled(), "", "not-pulled", fix)?;
        Ok(recipient)
    }

    async fn take_page(
        &self,
        recipient: &Recipient,
        limit: usize,
        hide_for: Duration,
        tab: &Tab,
    ) -> Result<Vec<PulledItem>> {
        if let Some(test) = self.take_test(recipient).await? {
            return Ok(vec![test]);
        }
        let to = &recipient.destination;
        if to.disabled || recipient.is_reordering {
            return Ok(Vec::new());
        }
        for _ in 0..MOST_READS {
            let turn = self.pull_queue.turn(to.team_id).await?;
            if self.pull_queue.store.suspensions().await?.affecting(to.team_id, self.now()).is_some() {
                break;
            }
            let due = self.pull_queue.due((to.team_id, to.id), limit).await?;
            if due.is_empty() {
                break;
            }
            let mut left = &self.without_expired(due).await?[..];
            for _ in 0..MOST_PAGES_OF_A_READ {
                let page = left.split_off(..page_length(left, limit)).unwrap_or_default();
                if page.is_empty() {
                    break;
                }
                let bytes = page.iter().map(|delivery| delivery.bytes).sum();
                if bytes > Tab::UNCOUNTED && !tab.try_hold(bytes).await {
                    // The team's acknowledgements need the turn meanwhile.
                    drop(turn);
                    if !tab.hold(bytes).await {
                        return Err(too_many(
                            "too many large replies are still unread; use fewer pulls at once",
                        ));
                    }
                    break;
                }
                let items = self.hand_out(to, page, hide_for).await?;
                if !items.is_empty() {
                    return Ok(items);
                }
            }
        }
        tab.close();
        Ok(Vec::new())
    }

    /// Fails the expired ones here, since until a chore came to them they would stand in front of the rest.
    async fn without_expired(&self, due: Vec<Pending>) -> Result<Vec<Pending>> {
        let schedule = &self.settings.schedule;
        let cutoff =
            self.pull_queue.store.suspensions().await?.holds.cutoff(schedule.expire_after, self.now());
        let (expired, live): (Vec<_>, _) =
            due.into_iter().partition(|delivery| delivery.started_at <= cutoff);
        for step in expired.chunks(MAX_LIMIT) {
            self.pull_queue.give_up(step, cutoff, schedule.abandoned()).await?;
        }
        Ok(live)
    }

    async fn hand_out(
        &self,
        to: &Destination,
        page: &[Pending],
        hide_for: Duration,
    ) -> Result<Vec<PulledItem>> {
        let attempt = send::unacknowledged_attempt(self.now(), to);
        let held = self.pull_queue.hand_out(page, &attempt, hide_for).await?;
        let events: Vec<_> = held.iter().map(|delivery| delivery.event_id).collect();
        let mut events = self.pull_queue.store.events_to_send(events).await?;
        let mut items = Vec::with_capacity(held.len());
        for delivery in held {
            let event = events.remove(&delivery.event_id);
            // One that cannot be decrypted comes up again when its hold ends.
            if let Some(None) = event {
                continue;
            }
            let item = event.flatten().ok_or(EVENT_UNREADABLE.into()).and_then(|event| {
                // Whether it will be acknowledged is not known yet.
                let (subject, attempt) =
                    (TracedEvent::of(&event), &Attempt { error: None, ..attempt.clone() });
                self.health.note_attempt(TracedAttempt {
                    subject,
                    destination: to.id,
                    delivery: delivery.id,
                    attempt,
                });
                self.sender.item(delivery.id, &event, to, attempt.started_at).map_err(|why| why.to_string())
            });
            match item {
                Ok(item) => items.push(item),
                Err(reason) => self.pull_queue.give_up_unusable(delivery, reason).await?,
            }
        }
        Ok(items)
    }
}
