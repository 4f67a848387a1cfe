//! Reading teams' ledgers, and writing back what changed in them.
use crate::model::audit::{Actor, AuditEntry, Snapshot, Subject};
use crate::model::billing::{Billing, Budget, ClearedBudget, NextPlan, Plan, Terms};
use crate::model::id::TeamId;
use crate::model::ledger::{Entry, Ledger};
use crate::model::money::Currency;
use crate::model::period::Period;
use crate::model::time::Time;
use crate::store::Result;
use crate::store::db::{FromRow, Readable, Row, Tx, Value, from_cell, params, placeholders, to_value};
use serde_json::json;
use std::collections::BTreeMap;

/// In the order of [`settings`].
const SETTINGS: &str = "billed, currency, monthly_credit_minor, period_start_day, has_plan, \
    next_starts_at, next_billed, next_currency, next_monthly_credit_minor, next_period_start_day, \
    budget_minor, pause_on_budget, budget_by_operator, had_budget, cleared_budget_minor, cleared_budget_currency";
const PERIOD: &str =
    "team_id, starts_at, ends_at, currency, has_usage, is_unchecked, billed, credit_minor, budget_minor";

/// A ledger, beside what the database holds of it.
pub(super) struct Opened {
    pub ledger: Ledger,
    stored: Ledger,
    /// The settings once a waiting plan had begun, which no caller changed.
    caught_up: Billing,
}

to_value!(Currency => Text(|currency: &Currency| currency.code().into()));
from_cell!(Currency => String: |code| code.parse().ok());

impl FromRow for Billing {
    fn from_row(row: &mut Row) -> Result<Self> {
        let (billed, currency, monthly_credit_minor, period_start_day) = FromRow::from_row(row)?;
        Ok(Self {
            plan: Plan { billed, currency, monthly_credit_minor, period_start_day },
            has_plan: row.take()?,
            next: match FromRow::from_row(row)? {
                (Some(starts_at), Some(billed), Some(currency), Some(credit), Some(period_start_day)) => {
                    let plan = Plan { billed, currency, monthly_credit_minor: credit, period_start_day };
                    Some(NextPlan { plan, starts_at })
                }
                _ => None,
            },
            budget: Budget { budget_minor: row.take()?, pause_on_budget: row.take()? },
            budget_by_operator: row.take()?,
            had_budget: row.take()?,
            cleared_budget: match (row.take()?, row.take()?) {
                (Some(budget_minor), Some(currency)) => Some(ClearedBudget { budget_minor, currency }),
                _ => None,
            },
            paused: row.take()?,
        })
    }
}

fn settings(team: TeamId, billing: &Billing) -> Vec<Value> {
    let Billing { plan, next, budget, cleared_budget, .. } = billing;
    params![
        team,
        plan.billed,
        plan.currency,
        plan.monthly_credit_minor,
        plan.period_start_day,
        billing.has_plan,
        next.map(|next| next.starts_at),
        next.map(|next| next.plan.billed),
        next.map(|next| next.plan.currency),
        next.map(|next| next.plan.monthly_credit_minor),
        next.map(|next| next.plan.period_start_day),
        budget.budget_minor,
        budget.pause_on_budget,
        billing.budget_by_operator,
        billing.had_budget,
        cleared_budget.map(|cleared| cleared.budget_minor),
        cleared_budget.map(|cleared| cleared.currency)
    ]
}

impl FromRow for Entry {
    fn from_row(row: &mut Row) -> Result<Self> {
        let (start, end, currency, has_usage, is_unchecked) = FromRow::from_row(row)?;
        let ended_with = match FromRow::from_row(row)? {
            (Some(billed), Some(credit_minor), budget_minor) => {
                Some(Terms { billed, credit_minor, budget_minor })
            }
            _ => None,
        };
        Ok(Self { period: Period { start, end }, currency, has_usage, is_unchecked, ended_with })
    }
}

fn period_row(team: TeamId, entry: &Entry) -> Vec<Value> {
    params![
        team,
        entry.period.start,
        entry.period.end,
        entry.currency,
        entry.has_usage,
        entry.is_unchecked,
        entry.ended_with.map(|terms| terms.billed),
        entry.ended_with.map(|terms| terms.credit_minor),
        entry.ended_with.and_then(|terms| terms.budget_minor)
    ]
}

pub(super) fn select_billing() -> String {
    format!("SELECT team_id, {SETTINGS}, paused FROM outhook.billing WHERE team_id = ANY($1)")
}

/// The entries for a change of the plan, of the budget, or of both.
fn audit(actor: &Actor, team: TeamId, change: [&Billing; 2], now: Time) -> impl Iterator<Item = AuditEntry> {
    let snapshots = |noun, part: fn(&Billing) -> serde_json::Value| {
        change.map(|billing| Snapshot::new(noun, Subject::team(team), part(billing)))
    };
    let [had_plan, has_plan] = change.map(|billing| billing.has_plan || billing.next.is_some());
    let [before, after] = snapshots("plan", |billing| json!(billing.plans()));
    let plan = AuditEntry::of_change(actor, had_plan.then_some(before), has_plan.then_some(after), now);
    let [before, after] = snapshots("budget", |billing| json!(billing.budget));
    let budget = AuditEntry::of_change(actor, Some(before), Some(after), now);
    // A budget that a new currency clears was in the old one.
    let [old, new] = change;
    let budgeted = if new.budget.budget_minor.is_some() { new } else { old };
    [(plan, new), (budget, budgeted)].into_iter().filter_map(|(entry, billing)| {
        let details = [("currency".into(), json!(billing.plan.currency))].into();
        Some(AuditEntry { details, ..entry? })
    })
}

impl Tx {
    /// Locks the teams' rows, and makes them due for a check. All who lock several do so in order of ID.
    pub(super) async fn lock_billing(&mut self, teams: &[TeamId], now: Time) -> Result<()> {
        debug_assert!(teams.is_sorted());
        let due = "ON CONFLICT (team_id) DO UPDATE
            SET check_at = CASE WHEN kept.check_at < excluded.check_at THEN kept.check_at ELSE excluded.check_at END";
        let rows = teams.iter().map(|team| params![*team, now]).collect();
        self.insert_rows("outhook.billing AS kept (team_id, check_at)", rows, due).await
    }

    /// One that cannot be read fails alone.
    pub(super) async fn ledgers(
        &mut self,
        teams: &[TeamId],
        now: Time,
    ) -> Result<BTreeMap<TeamId, Result<Opened>>> {
        let ids = Value::texts(teams.iter().copied());
        let mut settings: BTreeMap<TeamId, Readable<Billing>> =
            self.all(&select_billing(), params![ids]).await?.into_iter().collect();
        let periods = format!("SELECT {PERIOD} FROM outhook.billing_periods WHERE team_id = ANY($1)");
        let mut entries = BTreeMap::<TeamId, Vec<Result<Entry>>>::new();
        for (team, Readable(entry)) in self.all(&periods, params![ids]).await? {
            entries.entry(team).or_default().push(entry);
        }
        let mut open = |team| {
            let billing = settings.remove(team).map(|row| row.0).transpose()?.unwrap_or_default();
            let entries = entries.remove(team).into_iter().flatten();
            let entries = entries.map(|entry| entry.map(|entry| (entry.period.start, entry)));
            let stored = Ledger { billing, entries: entries.collect::<Result<_>>()?, now };
            let mut ledger = stored.clone();
            ledger.catch_up();
            Ok(Opened { caught_up: ledger.billing, ledger, stored })
        };
        Ok(teams.iter().map(|team| (*team, open(team))).collect())
    }

    pub(super) async fn ledger(&mut self, team: TeamId, now: Time) -> Result<Opened> {
        self.ledgers(&[team], now).await?.remove(&team).expect("each team has a ledger")
    }

    /// For ledgers that were read under their rows' locks. `actor` made any change to their settings.
    pub(super) async fn save_ledgers(&mut self, actor: &Actor, all: &BTreeMap<TeamId, Opened>) -> Result<()> {
        let (mut changed, mut audited, mut written, mut gone) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (&team, Opened { ledger, stored, caught_up }) in all {
            if ledger.billing != stored.billing {
                changed.push(settings(team, &ledger.billing));
                audited.extend(audit(&Actor::SYSTEM, team, [&stored.billing, caught_up], ledger.now));
                audited.extend(audit(actor, team, [caught_up, &ledger.billing], ledger.now));
            }
            let new = ledger.entries.iter().filter(|(start, entry)| stored.entries.get(start) != Some(entry));
            written.extend(new.map(|(_, entry)| period_row(team, entry)));
            let old = stored.entries.keys().filter(|start| !ledger.entries.contains_key(start));
            gone.extend(old.map(|start| params![team, *start]));
        }
        let places = placeholders(2..=1 + SETTINGS.split(',').count());
        let update = format!("UPDATE outhook.billing SET ({SETTINGS}) = ({places}) WHERE team_id = $1");
        self.execute_each(&update, changed).await?;
        self.execute_each("DELETE FROM outhook.billing_periods WHERE team_id = $1 AND starts_at = $2", gone)
            .await?;
        let replace = "ON CONFLICT (team_id, starts_at) DO UPDATE
            SET ends_at = excluded.ends_at, currency = excluded.currency, has_usage = excluded.has_usage,
                is_unchecked = excluded.is_unchecked, billed = excluded.billed,
                credit_minor = excluded.credit_minor, budget_minor = excluded.budget_minor";
        self.insert_rows(&format!("outhook.billing_periods ({PERIOD})"), written, replace).await?;
        self.audit_all(audited).await
    }
}
