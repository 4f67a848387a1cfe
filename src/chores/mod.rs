//! Background work, done by the leader of the first partition. Each chore takes one bounded step at a time,
//! reads before it writes so that an idle database stays untouched, and is safe beside a second copy of itself.
mod abandon;
mod alerts;
mod hold;
mod retention;
mod spend;
mod walk;

use crate::clock::Clock;
use crate::health::Health;
use crate::model::id::{DeliveryId, EventId};
use crate::model::retry::Schedule;
use crate::store::{Outage, Result, Store};
use abandon::Orphans;
use std::collections::VecDeque;
use std::time::Duration;
use tokio_util::sync::CancellationToken;
use url::Url;
use walk::Walk;

const REORDERED_AT_ONCE: usize = 250;
const REST: Duration = Duration::from_secs(1);

pub struct Settings {
    pub public_url: Url,
    pub schedule: Schedule,
    pub failing_after: Duration,
    pub retain_for: Duration,
    pub show_failed_for: Duration,
    pub audit_for: Duration,
    pub spend_check_every: Duration,
}

#[derive(Clone, Copy)]
enum Chore {
    Reminder,
    Spend,
    Expiry,
    Orphans,
    Reordering,
    Alerts,
    Retention,
    AuditRetention,
    UsageRetention,
    Erasure,
}

const ALL: [(Chore, &str); 10] = [
    (Chore::Reminder, "looking for a hold"),
    (Chore::Spend, "checking spend"),
    (Chore::Expiry, "expiring deliveries"),
    (Chore::Orphans, "ending deleted destinations' deliveries"),
    (Chore::Reordering, "putting a backlog in order"),
    (Chore::Alerts, "alerting the operator"),
    (Chore::Retention, "deleting old events"),
    (Chore::AuditRetention, "deleting old audit entries"),
    (Chore::UsageRetention, "deleting old usage"),
    (Chore::Erasure, "erasing deleted teams"),
];

struct Chores {
    store: Store,
    clock: Clock,
    health: Health,
    settings: Settings,
    reminder: hold::Reminder,
    expiry: Walk<DeliveryId>,
    orphans: Orphans,
    retention: Walk<EventId>,
}

pub async fn run(store: Store, clock: Clock, settings: Settings, health: Health, stop: CancellationToken) {
    let rest = REST.min(settings.spend_check_every);
    let mut chores = Chores {
        store: store.reserve(1, Duration::from_secs(60)),
        clock,
        health,
        reminder: hold::Reminder::default(),
        expiry: Walk::default(),
        orphans: Orphans::default(),
        retention: Walk::default(),
        settings,
    };
    let mut outages = ALL.map(|(_, name)| Outage::of(name));
    let forever = async {
        loop {
            // Chores with more to do take turns until the round is over, so that none waits for another to finish.
            let next_round = tokio::time::Instant::now() + rest;
            let mut busy: VecDeque<_> = ALL.iter().zip(&mut outages).collect();
            while chores.health.leads(0)
                && let Some((entry, outage)) = busy.pop_front()
            {
                let has_more = outage.pause_on_error(chores.step(entry.0).await).await == Some(true);
                if has_more && tokio::time::Instant::now() < next_round {
                    busy.push_back((entry, outage));
                }
            }
            tokio::time::sleep_until(next_round).await;
        }
    };
    stop.run_until_cancelled(forever).await;
}

impl Chores {
    /// Returns whether more may be waiting.
    async fn step(&mut self, chore: Chore) -> Result<bool> {
        let (store, settings, now) = (&self.store, &self.settings, self.clock.now());
        let hold = store.suspensions().await?.holds.in_force();
        match chore {
            Chore::Reminder => {
                self.reminder.remind(hold, now);
                Ok(false)
            }
            // Whoever restored an old backup has to find in it what it had.
            Chore::Expiry
            | Chore::Alerts
            | Chore::Retention
            | Chore::AuditRetention
            | Chore::UsageRetention
                if hold.is_some() =>
            {
                Ok(false)
            }
            Chore::Spend => spend::run_once(store, &settings.public_url, now).await,
            Chore::Expiry => {
                abandon::expire_once(&mut self.expiry, store, &self.health, &settings.schedule, now).await
            }
            Chore::Orphans => self.orphans.run_once(store, now).await,
            Chore::Reordering => store.reorder(now, REORDERED_AT_ONCE).await,
            Chore::Alerts => alerts::run_once(store, &settings.public_url, settings.failing_after, now).await,
            Chore::Retention => retention::delete_once(&mut self.retention, store, settings, now).await,
            Chore::AuditRetention => retention::delete_audit_once(store, settings, now).await,
            Chore::UsageRetention => retention::delete_usage_once(store, now).await,
            Chore::Erasure => retention::erase_teams_once(store, now).await,
        }
    }
}
