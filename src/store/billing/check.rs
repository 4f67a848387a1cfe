//! The spend check. It visits only teams that changed or entered a new period, and handles a batch of them in the
//! same few statements.
use super::ledger::Opened;
use crate::clock;
use crate::model::audit::Actor;
use crate::model::billing::THRESHOLDS;
use crate::model::event::NewEvent;
use crate::model::id::TeamId;
use crate::model::ledger::{Entry, Ledger};
use crate::model::money::Currency;
use crate::model::period::Period;
use crate::model::time::Time;
use crate::store::db::{Tx, Value, params};
use crate::store::{Result, Store};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

const UNREADABLE_CHECKED_AFTER: Duration = Duration::from_secs(300);

/// Something that a check has just noted, and that has to be told.
pub struct Finding<'a> {
    pub team_id: TeamId,
    pub name: &'a str,
    pub external_id: Option<&'a str>,
    pub news: News,
}

#[derive(Clone, Copy)]
pub enum News {
    Threshold(Alert),
    Pause { paused: bool, sequence: i64 },
}

#[derive(Clone, Copy)]
pub struct Alert {
    pub threshold: i64,
    pub period: Period,
    pub currency: Currency,
    pub budget_minor: i64,
    pub spend_minor: i64,
    pub has_ended: bool,
    /// This is the threshold at which the team is paused.
    pub pauses: bool,
}

/// For each team, whether its pause has to be stated again.
type Due = HashMap<TeamId, bool>;

impl Store {
    /// Checks up to `limit` teams and returns how many. `tell` makes each finding's event, which commits with it.
    pub async fn check_spend(
        &self,
        limit: usize,
        now: Time,
        tell: impl Fn(Finding) -> (TeamId, NewEvent) + Send + Sync + 'static,
    ) -> Result<usize> {
        let oldest =
            "SELECT team_id FROM outhook.billing WHERE check_at <= $1 ORDER BY check_at, team_id LIMIT $2";
        let teams: Vec<TeamId> = self.db.all(oldest, params![now, limit]).await?;
        if teams.is_empty() {
            return Ok(0);
        }
        let vault = self.vault.clone();
        let check = async move |tx: &mut Tx| {
            // Skipping locked rows would starve a team whose usage never stops coming.
            let claim = "SELECT team_id, must_restate FROM outhook.billing
                WHERE team_id = ANY($1) ORDER BY team_id FOR UPDATE";
            let due: Due =
                tx.all(claim, vec![Value::texts(teams.iter().copied())]).await?.into_iter().collect();
            let now = clock::now();
            let news = tx.check_teams(&due, now).await?;

            let names =
                "SELECT id, name, external_id FROM outhook.teams WHERE id = ANY($1) AND deleted_at IS NULL";
            let concerned = Value::texts(news.iter().map(|(team, _)| *team));
            let names: HashMap<TeamId, (String, Option<String>)> =
                tx.all(names, vec![concerned]).await?.into_iter().collect();
            let event = |(team_id, news)| {
                let (name, external_id) = names.get(&team_id)?;
                Some(tell(Finding { team_id, name, external_id: external_id.as_deref(), news }))
            };
            let events = news.into_iter().filter_map(event).collect();
            tx.publish(&vault, events, now).await.map(|_| teams.len())
        };
        self.db.write().await?.transact(check).await
    }

    /// Every change and every new period before this time has been checked.
    pub async fn spend_checked_through(&self, now: Time) -> Result<Time> {
        let sql = "SELECT check_at FROM outhook.billing WHERE check_at <= $1 ORDER BY check_at LIMIT 1";
        Ok(self.db.optional(sql, params![now]).await?.unwrap_or(now))
    }
}

/// The present period, and those that have ended with a change unchecked.
fn periods_to_check(ledger: &mut Ledger) -> Vec<Entry> {
    let mut entries = Vec::new();
    for entry in ledger.entries.values_mut().filter(|entry| entry.period.start <= ledger.now) {
        if std::mem::take(&mut entry.is_unchecked) || ledger.now < entry.period.end {
            entries.push(*entry);
        }
    }
    entries.retain(|entry| entry.has_usage && ledger.terms(entry).alerting_budget().is_some());
    entries
}

impl Tx {
    async fn check_teams(&mut self, due: &Due, now: Time) -> Result<Vec<(TeamId, News)>> {
        let (mut ledgers, mut periods) = (BTreeMap::<TeamId, Opened>::new(), Vec::new());
        let mut next_checks = BTreeMap::<Option<Time>, Vec<TeamId>>::new();
        for (team, opened) in self.ledgers(&Vec::from_iter(due.keys().copied()), now).await? {
            let next_check = match opened {
                Ok(mut opened) => {
                    let ledger = &mut opened.ledger;
                    periods.extend(periods_to_check(ledger).into_iter().map(|entry| (team, entry)));
                    let watches =
                        ledger.billing.terms().alerting_budget().is_some() || ledger.billing.next.is_some();
                    let end = watches.then(|| ledger.present().period.end);
                    ledgers.insert(team, opened);
                    end
                }
                Err(error) => {
                    tracing::error!(%error, %team, "cannot read a plan, so its spend is not checked");
                    Some(now + UNREADABLE_CHECKED_AFTER)
                }
            };
            next_checks.entry(next_check).or_default().push(team);
        }

        let metered = self.metered(periods.iter().map(|(team, entry)| (*team, entry.period))).await?;
        let mut reached = Vec::new();
        for (team, entry @ Entry { period, currency, .. }) in periods {
            let ledger = &ledgers[&team].ledger;
            let (terms, has_ended) = (ledger.terms(&entry), period.end <= now);
            let spend_minor = terms.spend(metered[&(team, period.start)]);
            for threshold in
                THRESHOLDS.into_iter().filter(|threshold| terms.has_reached(*threshold, spend_minor))
            {
                let pauses = threshold == 100 && !has_ended && ledger.billing.budget.pause_on_budget;
                let budget_minor = terms.budget_minor.unwrap_or_default();
                reached.push((
                    team,
                    Alert { threshold, period, currency, budget_minor, spend_minor, has_ended, pauses },
                ));
            }
        }
        let pausing: HashSet<_> =
            reached.iter().filter(|(_, alert)| alert.pauses).map(|(team, _)| *team).collect();
        let was_paused = |team: &TeamId| ledgers[team].ledger.billing.paused;

        let mut news = Vec::new();
        let new = self.note_thresholds(&reached).await?;
        for (team, alert) in reached {
            if new.contains(&(team, alert.period.start, alert.threshold))
                || alert.pauses && !was_paused(&team)
            {
                news.push((team, News::Threshold(alert)));
            }
        }
        for paused in [true, false] {
            let is_told =
                |team: &TeamId| pausing.contains(team) == paused && (was_paused(team) != paused || due[team]);
            let told = ledgers.keys().copied().filter(is_told).collect();
            for (team, sequence) in self.state_pause(told, paused, now).await? {
                news.push((team, News::Pause { paused, sequence }));
            }
        }
        self.save_ledgers(&Actor::SYSTEM, &ledgers).await?;
        let rests = next_checks.into_iter().map(|(time, teams)| params![Value::texts(teams), time]).collect();
        self.execute_each("UPDATE outhook.billing SET check_at = $2 WHERE team_id = ANY($1)", rests).await?;
        Ok(news)
    }

    /// Gives the team, the period's start and the threshold of those that had not been noted before.
    async fn note_thresholds(&mut self, reached: &[(TeamId, Alert)]) -> Result<HashSet<(TeamId, Time, i64)>> {
        let into = "outhook.spend_alerts (team_id, period_start, budget_minor, threshold)";
        let rows = reached
            .iter()
            .map(|(team, alert)| params![*team, alert.period.start, alert.budget_minor, alert.threshold]);
        self.insert_new(into, rows.collect(), "team_id, period_start, threshold")
            .await
            .map(HashSet::from_iter)
    }
}
