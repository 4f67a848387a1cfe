//! A team's periods. One that has usage is stored, so its start, end and currency no longer follow the plan.
//! All others are drawn from the plan, in the room that the stored ones leave.
use super::billing::{Billing, Budget, ClearedBudget, NextPlan, Plan, Terms};
use super::money::Currency;
use super::period::Period;
use super::time::{MILLISECOND, Time};
use super::usage::USAGE_KEPT_FOR;
use std::collections::BTreeMap;
use std::time::Duration;

/// How long after its end a period's usage still raises alerts.
const LATE_USAGE_ALERTS_FOR: Duration = Duration::from_hours(48);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Entry {
    pub period: Period,
    pub currency: Currency,
    pub has_usage: bool,
    /// It changed in time for an alert, and has not been checked since.
    pub is_unchecked: bool,
    /// Noted before the first change that follows its end. Until then they are the team's present ones.
    pub ended_with: Option<Terms>,
}

/// Periods that have usage, each with the currency that it had before a change.
pub type Converted = Vec<(Period, Currency)>;

#[derive(Clone, Debug, PartialEq)]
pub struct Ledger {
    pub billing: Billing,
    /// By start. None overlaps another.
    pub entries: BTreeMap<Time, Entry>,
    pub now: Time,
}

impl Ledger {
    pub fn present(&self) -> Entry {
        self.at(self.now)
    }

    pub fn at(&self, time: Time) -> Entry {
        let before = self.entries.range(..=time).next_back().map(|(_, entry)| entry);
        if let Some(entry) = before.filter(|entry| time < entry.period.end) {
            return *entry;
        }
        let after = self.entries.range(time..).next().map(|(_, entry)| entry);
        let waiting = self.billing.next.filter(|next| next.starts_at <= time);
        let plan = waiting.map_or(self.billing.plan, |next| next.plan);
        let mut period = plan.period(time);
        let edges = [before.map(|entry| entry.period.end), after.map(|entry| entry.period.start)];
        for edge in edges.into_iter().chain([self.billing.next.map(|next| next.starts_at)]).flatten() {
            if edge <= time {
                period.start = period.start.max(edge);
            } else {
                period.end = period.end.min(edge);
            }
        }
        // Each change notes the last period that ended, so nothing changed between this one and that.
        let noted = after.filter(|entry| entry.ended_with.is_some());
        Entry {
            period,
            currency: noted.map_or(plan.currency, |entry| entry.currency),
            has_usage: false,
            is_unchecked: false,
            ended_with: noted.and_then(|entry| entry.ended_with),
        }
    }

    pub fn terms(&self, entry: &Entry) -> Terms {
        entry.ended_with.filter(|_| entry.period.end <= self.now).unwrap_or(self.billing.terms())
    }

    /// Begins a plan whose time has come, and forgets periods that nothing needs any more.
    pub fn catch_up(&mut self) {
        if let Some(next) = self.billing.next.filter(|next| next.starts_at <= self.now) {
            self.note_terms(next.starts_at);
            self.billing.take(next.plan);
        }
        let oldest = self.now - USAGE_KEPT_FOR;
        self.entries.retain(|_, entry| entry.period.end > oldest);
    }

    /// Returns false for a time so old that no total is kept of it.
    pub fn note_usage(&mut self, time: Time) -> bool {
        if time < self.now - USAGE_KEPT_FOR {
            return false;
        }
        let entry = self.at(time);
        let is_in_time = self.now < entry.period.end + LATE_USAGE_ALERTS_FOR;
        self.keep(Entry { has_usage: true, is_unchecked: entry.is_unchecked || is_in_time, ..entry });
        true
    }

    pub fn set_budget(&mut self, budget: Budget, by_operator: bool) {
        self.note_terms(self.now);
        self.recheck_present();
        let billing = &mut self.billing;
        if !billing.had_budget {
            let alike = self.entries.values_mut().filter(|entry| entry.currency == billing.plan.currency);
            for terms in alike.filter_map(|entry| entry.ended_with.as_mut()) {
                terms.budget_minor = budget.budget_minor;
            }
        }
        // An operator who leaves the amount alone leaves it the member's.
        let is_same = budget.budget_minor == billing.budget.budget_minor;
        billing.budget_by_operator = by_operator && (billing.budget_by_operator || !is_same);
        billing.had_budget |= budget.budget_minor.is_some();
        (billing.budget, billing.cleared_budget) = (budget, None);
    }

    /// `used_days` are those with usage, which only a first plan needs.
    pub fn set_plan(&mut self, plan: Plan, used_days: &[Time]) -> (Option<ClearedBudget>, Converted) {
        self.note_terms(self.now);
        let old = self.billing;
        let cleared = self.billing.take(plan);
        // Usage that came in the currency of a waiting plan has made its period a fact.
        if !old.has_plan && self.entries.values().all(|entry| entry.currency == old.plan.currency) {
            self.redraw(old.plan.currency, used_days, cleared.is_some());
        } else if plan.period_start_day != old.plan.period_start_day {
            let start = plan.period(self.now).start;
            self.entries.retain(|_, entry| entry.has_usage || entry.period.start < start);
            for entry in self.entries.values_mut().filter(|entry| !entry.has_usage) {
                entry.period.end = entry.period.end.min(start);
            }
        }
        self.recheck_present();
        (cleared, self.convert(self.now, plan.currency))
    }

    pub fn set_next_plan(&mut self, plan: Plan) -> Converted {
        let starts_at = self.present().period.end;
        self.billing.next = Some(NextPlan { plan, starts_at });
        self.convert(starts_at, plan.currency)
    }

    /// A first plan says what was meant all along, except that usage keeps the currency that it came in.
    fn redraw(&mut self, currency: Currency, used_days: &[Time], is_budget_cleared: bool) {
        let last = self.entries.values().rev().find_map(|entry| entry.ended_with);
        let budget_minor = last.and_then(|terms| terms.budget_minor).filter(|_| !is_budget_cleared);
        self.entries.clear();
        for day in used_days {
            self.keep(Entry { currency, has_usage: true, ..self.at(*day) });
        }
        self.note_terms(self.now);
        for entry in self.entries.values_mut() {
            if let Some(terms) = &mut entry.ended_with {
                let is_alike = entry.currency == self.billing.plan.currency;
                *terms = if is_alike { Terms { budget_minor, ..*terms } } else { Terms::default() };
            }
        }
    }

    fn convert(&mut self, from: Time, currency: Currency) -> Converted {
        let differs = |entry: &&mut Entry| entry.period.end > from && entry.currency != currency;
        let convert = |entry: &mut Entry| (entry.period, std::mem::replace(&mut entry.currency, currency));
        self.entries.values_mut().filter(differs).map(convert).collect()
    }

    /// Notes the present terms on each period that has ended by `time`, before they change. The last to end and
    /// any that may still get an alert are stored for this, even if they have no usage yet.
    fn note_terms(&mut self, time: Time) {
        let mut end = self.at(time).period.start;
        loop {
            let entry = self.at(end - MILLISECOND);
            self.keep(entry);
            end = entry.period.start;
            if end + LATE_USAGE_ALERTS_FOR <= time {
                break;
            }
        }
        for entry in self.entries.values_mut().filter(|entry| entry.period.end <= time) {
            entry.ended_with.get_or_insert(self.billing.terms());
        }
    }

    /// In case it ends before the check comes round.
    fn recheck_present(&mut self) {
        let start = self.present().period.start;
        self.entries.entry(start).and_modify(|entry| entry.is_unchecked = true);
    }

    fn keep(&mut self, entry: Entry) {
        self.entries.insert(entry.period.start, entry);
    }
}
