//! Background work, done by the leader of the first partition. Each chore takes one bounded step at a time,
//! reads before it writes so that an idle database stays untouched, and is safe beside a second copy of itself.
mod alerts;
mod expiry;
mod hold;
mod spend;

use crate::clock;
use crate::health::Health;
use crate::model::retry::Schedule;
use crate::model::usage::USAGE_KEPT_FOR;
use crate::store::billing::Finding;
use crate::store::{Outage, Result, StepSize, Store, Walks};
use std::collections::VecDeque;
use std::time::{Duration, Instant};
use strum::{IntoStaticStr, VariantArray};
use tokio_util::sync::CancellationToken;
use url::Url;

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

/// Each with its name in the log.
#[derive(Clone, Copy, IntoStaticStr, VariantArray)]
enum Chore {
    #[strum(serialize = "looking for a hold")]
    Reminder,
    #[strum(serialize = "dropping SQLite's statistics")]
    Statistics,
    #[strum(serialize = "checking spend")]
    Spend,
    #[strum(serialize = "expiring deliveries")]
    Expiry,
    #[strum(serialize = "ending deleted destinations' deliveries")]
    Orphans,
    #[strum(serialize = "putting a backlog in order")]
    Reordering,
    #[strum(serialize = "alerting the operator")]
    Alerts,
    #[strum(serialize = "deleting old events")]
    Retention,
    #[strum(serialize = "deleting old audit entries")]
    AuditRetention,
    #[strum(serialize = "deleting old usage")]
    UsageRetention,
    #[strum(serialize = "deleting past URLs")]
    UrlRetention,
    #[strum(serialize = "deleting past filters")]
    FilterRetention,
    #[strum(serialize = "forgetting deleted teams' external IDs")]
    IdRetention,
    #[strum(serialize = "deleting expired tokens")]
    TokenRetention,
    #[strum(serialize = "erasing deleted teams")]
    Erasure,
    #[strum(serialize = "encrypting or decrypting stored payloads")]
    Encryption,
}

struct Chores {
    store: Store,
    health: Health,
    settings: Settings,
    reminder: hold::Reminder,
    walks: Walks,
    spend: StepSize,
    alerts: StepSize,
}

pub async fn run(store: Store, settings: Settings, health: Health, stop: CancellationToken) {
    let rest = REST.min(settings.spend_check_every);
    let mut chores = Chores {
        store: store.reserve(1, Duration::from_secs(60)),
        health,
        reminder: hold::Reminder::default(),
        walks: Walks::default(),
        spend: store.step_size(100..=1000),
        alerts: store.step_size(100..=1000),
        settings,
    };
    let mut outages = Vec::from_iter(Chore::VARIANTS.iter().map(|chore| Outage::of(chore.into())));
    let forever = async {
        loop {
            // Chores with more to do take turns until the round is over, so that none waits for another to finish.
            let next_round = tokio::time::Instant::now() + rest;
            let mut busy: VecDeque<_> = Chore::VARIANTS.iter().copied().zip(&mut outages).collect();
            while chores.health.leads(0)
                && let Some((chore, outage)) = busy.pop_front()
            {
                let has_more = outage.pause_on_error(chores.step(chore).await).await == Some(true);
                if has_more && tokio::time::Instant::now() < next_round {
                    busy.push_back((chore, outage));
                }
            }
            tokio::time::sleep_until(next_round).await;
        }
    };
    // Unlike a chore, this is for every process.
    stop.run_until_cancelled(async { tokio::join!(forever, store.watch_encryption()) }).await;
}

impl Chores {
    /// Returns whether more may be waiting.
    async fn step(&mut self, chore: Chore) -> Result<bool> {
        let (store, settings, now) = (&self.store, &self.settings, clock::now());
        let (walks, kept_from) = (&mut self.walks, now - settings.retain_for);
        let hold = store.suspensions().await?.holds.in_force();
        match chore {
            Chore::Reminder => {
                self.reminder.remind(hold, now);
                Ok(false)
            }
            Chore::Statistics => store.forget_statistics().await.map(|()| false),
            Chore::Spend => {
                let public_url = settings.public_url.clone();
                let tell = move |finding: Finding| spend::tell(&finding, &public_url);
                sized_step(&mut self.spend, |limit| store.check_spend(limit, now, tell)).await
            }
            Chore::Orphans => store.fail_orphans(walks, now).await,
            Chore::Reordering => store.reorder(walks, now).await,
            Chore::Erasure => store.erase_deleted_team(walks, now).await,
            Chore::Encryption => store.switch_payloads(walks, now).await,
            // The rest wait, as whoever restored an old backup has to find in it what it had.
            _ if hold.is_some() => Ok(false),
            Chore::Expiry => expiry::run_once(walks, store, &self.health, &settings.schedule, now).await,
            Chore::Alerts => {
                let tell = |details: &_, report: &_| alerts::event(details, report, &settings.public_url);
                sized_step(&mut self.alerts, |limit| {
                    store.review_alerts(limit, settings.failing_after, now, tell)
                })
                .await
            }
            Chore::Retention => {
                store.delete_old_events(walks, kept_from, now - settings.show_failed_for, now).await
            }
            Chore::AuditRetention => store.delete_old_audit_entries(walks, now - settings.audit_for).await,
            Chore::UsageRetention => store.delete_old_usage(walks, now - USAGE_KEPT_FOR).await,
            Chore::UrlRetention => store.delete_past_urls(walks, kept_from).await,
            Chore::FilterRetention => Ok(store.delete_past_filters(walks, kept_from).await?
                || store.delete_past_schemas(walks, kept_from).await?),
            Chore::IdRetention => store.forget_external_ids(walks, kept_from).await,
            Chore::TokenRetention => store.delete_expired_tokens(walks, kept_from).await,
        }
    }
}

/// For a chore that takes whatever is due, up to a limit, and so has no place to keep. Returns whether it met the limit.
async fn sized_step<F: Future<Output = Result<usize>>>(
    step_size: &mut StepSize,
    work: impl FnOnce(usize) -> F,
) -> Result<bool> {
    let (limit, started) = (step_size.get(), Instant::now());
    let done = work(limit).await;
    step_size.adjust(*done.as_ref().unwrap_or(&limit), started.elapsed(), &done);
    Ok(done? == limit)
}
