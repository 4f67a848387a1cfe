//! Plan changes, budgets, usage and month ends in any order, against a model that walks the calendar day by day.
use super::{ALERT, checked, start_in_january};
use crate::harness::*;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use std::collections::{BTreeMap, BTreeSet};

on_both_engines!(spend_alerts_and_pauses_agree_with_a_plain_model);

const STEPS: usize = 120;
const CURRENCIES: [&str; 2] = ["USD", "KRW"];

/// Days since 1970. Every step happens at noon.
type Day = i64;
/// A period's start, a budget, a threshold and the spend.
type Alert = (String, i64, i64, i64);

fn midnight(day: Day) -> jiff::Timestamp {
    jiff::Timestamp::from_second(day * 86_400).unwrap()
}

#[derive(Clone, Copy, Debug)]
struct Plan {
    billed: bool,
    currency: &'static str,
    credit: i64,
    day: i8,
}

#[derive(Clone, Copy)]
struct Period {
    start: Day,
    end: Day,
    currency: &'static str,
    is_used: bool,
    ended_with: Option<(Plan, Option<i64>)>,
}

#[derive(Clone, Copy, PartialEq)]
struct Record {
    day: Day,
    amount: i64,
    revision: i64,
    counts: bool,
}

struct Model {
    today: Day,
    plan: Plan,
    next: Option<(Day, Plan)>,
    budget: Option<i64>,
    had_budget: bool,
    pausing: bool,
    paused: bool,
    /// Those that have usage or have ended.
    periods: BTreeMap<Day, Period>,
    records: BTreeMap<i64, Record>,
    raised: BTreeSet<(Day, i64, i64)>,
    alerts: Vec<Alert>,
}

impl Model {
    fn plan_on(&self, day: Day) -> Plan {
        self.next.filter(|(from, _)| *from <= day).map_or(self.plan, |(_, plan)| plan)
    }

    fn is_billing_day(&self, day: Day) -> bool {
        let date = jiff::tz::Offset::UTC.to_datetime(midnight(day)).date();
        date.day() == self.plan_on(day).day.min(date.days_in_month())
    }

    fn period(&self, day: Day) -> Period {
        let known = self.periods.values().find(|period| (period.start..period.end).contains(&day));
        let is_edge = |day: &Day| {
            self.is_billing_day(*day)
                || self.next.is_some_and(|(from, _)| from == *day)
                || self.periods.values().any(|period| [period.start, period.end].contains(day))
        };
        known.copied().unwrap_or_else(|| Period {
            start: (0..=day).rev().find(is_edge).unwrap(),
            end: (day + 1..).find(is_edge).unwrap(),
            currency: self.plan_on(day).currency,
            is_used: false,
            ended_with: None,
        })
    }

    fn sum(&self, period: Period) -> i64 {
        let counted = |record: &&Record| record.counts && (period.start..period.end).contains(&record.day);
        self.records.values().filter(counted).map(|record| record.amount).sum()
    }

    fn spend(&self, period: Period) -> i64 {
        (self.sum(period) - period.ended_with.map_or(self.plan, |(plan, _)| plan).credit).max(0)
    }

    fn end_periods(&mut self) {
        for day in self.today - 2..self.today {
            let mut period = self.period(day);
            if period.end <= self.today {
                period.ended_with.get_or_insert((self.plan, self.budget));
                self.periods.insert(period.start, period);
            }
        }
    }

    fn take(&mut self, plan: Plan) {
        self.budget = self.budget.filter(|_| plan.currency == self.plan.currency);
        (self.plan, self.next) = (plan, None);
    }

    fn go_to(&mut self, day: Day) {
        self.today = day;
        self.end_periods();
        if let Some((_, plan)) = self.next.filter(|(from, _)| *from <= day) {
            self.take(plan);
        }
    }

    fn set_plan(&mut self, plan: Plan, waits: bool) -> u16 {
        let from = if waits { self.period(self.today).end } else { self.today };
        let differs = |period: &Period| period.end > from && period.currency != plan.currency;
        let converted: Vec<_> = self.periods.values().copied().filter(differs).collect();
        if converted.iter().any(|period| self.sum(*period) != 0) {
            return 409;
        }
        for period in converted {
            self.periods.insert(period.start, Period { currency: plan.currency, ..period });
            self.raised.retain(|(start, ..)| *start != period.start);
            for record in self.records.values_mut() {
                record.counts &= !(period.start..period.end).contains(&record.day);
            }
        }
        let moves = plan.day != self.plan.day;
        if waits {
            self.next = Some((from, plan));
            return 200;
        }
        self.take(plan);
        if moves {
            let start = (0..=self.today).rev().find(|day| self.is_billing_day(*day)).unwrap();
            self.periods.retain(|_, period| period.is_used || period.start < start);
            for period in self.periods.values_mut().filter(|period| !period.is_used) {
                period.end = period.end.min(start);
            }
            self.end_periods();
        }
        200
    }

    fn set_budget(&mut self, budget: i64, pausing: bool) {
        for period in self.periods.values_mut().filter(|period| period.currency == self.plan.currency) {
            if let Some((_, then)) = period.ended_with.as_mut().filter(|_| !self.had_budget) {
                *then = Some(budget);
            }
        }
        (self.budget, self.had_budget, self.pausing) = (Some(budget), true, pausing);
    }

    fn report(&mut self, id: i64, day: Option<Day>, amount: i64, revision: i64) -> u16 {
        let old = self.records.get(&id).copied();
        let day = day.or(old.map(|old| old.day)).unwrap_or(self.today);
        match old {
            Some(old) if old.revision == revision && (old.day, old.amount) != (day, amount) => return 409,
            Some(old) if old.revision >= revision => return 202,
            _ => self.records.insert(id, Record { day, amount, revision, counts: true }),
        };
        for day in old.map(|old| old.day).into_iter().chain([day]) {
            let period = Period { is_used: true, ..self.period(day) };
            self.periods.insert(period.start, period);
            if (period.end..period.end + 2).contains(&self.today) {
                self.raise(period, false);
            }
        }
        202
    }

    fn raise(&mut self, period: Period, is_new_pause: bool) {
        let (Plan { billed: true, .. }, Some(budget)) = period.ended_with.unwrap_or((self.plan, self.budget))
        else {
            return;
        };
        let spend = self.spend(period);
        for threshold in [50, 75, 100].into_iter().filter(|threshold| spend * 100 >= budget * threshold) {
            if self.raised.insert((period.start, budget, threshold)) || threshold == 100 && is_new_pause {
                self.alerts.push((midnight(period.start).to_string(), budget, threshold, spend));
            }
        }
    }

    fn check(&mut self) {
        let period = self.period(self.today);
        let is_over = self.plan.billed && self.budget.is_some_and(|budget| self.spend(period) >= budget);
        let was_paused = std::mem::replace(&mut self.paused, self.pausing && is_over);
        self.raise(period, self.paused && !was_paused);
    }
}

/// Does one thing to both, and says what.
async fn step(app: &App, team: &Team, model: &mut Model, random: &mut StdRng) -> String {
    match random.random_range(0..10) {
        0..2 => {
            let day = random.random_bool(0.5).then(|| *[1, 2, 15, 16, 31].choose(random).unwrap());
            let plan = Plan {
                billed: random.random_bool(0.9),
                currency: if random.random_bool(0.3) {
                    CURRENCIES.choose(random).unwrap()
                } else {
                    model.plan.currency
                },
                credit: random.random_range(0..3) * 10,
                day: day.unwrap_or(model.plan.day),
            };
            let waits = random.random_bool(0.4);
            let fields = json!({"billed": plan.billed, "currency": plan.currency, "monthly_credit_minor": plan.credit,
                "period_start_day": day, "from": waits.then_some("next_period")});
            team.set_plan(fields.clone()).await.expect(model.set_plan(plan, waits));
            fields.to_string()
        }
        2..4 => {
            let (budget, pausing) = (random.random_range(1..4) * 50, random.random_bool(0.7));
            team.set_budget(budget, pausing).await;
            model.set_budget(budget, pausing);
            format!("a budget of {budget}, pausing {pausing}")
        }
        4 => {
            let days = *[1, 2, 9, 31, 31].choose(random).unwrap();
            let day = model.period(model.today).end.min(model.today + days);
            app.advance(DAY * (day - model.today) as u32);
            model.go_to(day);
            midnight(day).to_string()
        }
        _ => {
            // IDs move on with the days, so none is used again once it may have been forgotten.
            let id = model.today / 4 + random.random_range(0..8);
            let (amount, revision) =
                (*[-60, 0, 30, 60, 60, 150].choose(random).unwrap(), random.random_range(0..4));
            let is_new = !model.records.contains_key(&id);
            let day = (is_new || random.random_bool(0.5))
                .then(|| model.today + [-2, -1, -1, 0, 0, 20].choose(random).unwrap());
            let record = json!({"id": id.to_string(), "category": "compute", "amount_minor": amount,
                "revision": revision, "occurred_at": day.map(|day| midnight(day).to_string())});
            team.report(json!([record])).await.expect(model.report(id, day, amount, revision));
            record.to_string()
        }
    }
}

async fn spend_alerts_and_pauses_agree_with_a_plain_model(engine: Engine) {
    let seed =
        std::env::var("OUTHOOK_TEST_SEED").map_or(1, |seed| seed.parse().unwrap()) + engine as u64 * 1000;
    let (app, _) = start_in_january(Site::new(engine).await.with("SPEND_CHECK_EVERY", "20ms")).await;
    let (team, mut random) = (app.team("acme").await, StdRng::seed_from_u64(seed));
    team.set_plan(json!({"monthly_credit_minor": 0})).await.expect(200);
    let mut model = Model {
        today: app.now().as_second() / 86_400,
        plan: Plan { billed: true, currency: "USD", credit: 0, day: 1 },
        next: None,
        budget: None,
        had_budget: false,
        pausing: false,
        paused: false,
        periods: BTreeMap::new(),
        records: BTreeMap::new(),
        raised: BTreeSet::new(),
        alerts: Vec::new(),
    };
    model.end_periods();
    let (mut story, mut seen) = (format!("seed {seed}"), BTreeSet::new());
    for _ in 0..STEPS {
        story += &format!("\n{}", step(&app, &team, &mut model, &mut random).await);
        model.check();
        checked(&app).await;

        let period = model.period(model.today);
        let expected = json!({
            "period_start": midnight(period.start).to_string(),
            "period_end": midnight(period.end).to_string(),
            "spend_minor": model.spend(period),
            "budget_minor": model.budget,
            "currency": period.currency,
            "currency_minor_digits": if period.currency == "USD" { 2 } else { 0 },
            "paused": model.paused,
        });
        assert_eq!(team.spend().await, expected, "{story}");

        let mut alerts: Vec<Alert> = Vec::new();
        let sql = format!("SELECT id, data FROM outhook.events WHERE type = '{ALERT}'");
        for row in app.sql().await.rows(&sql).await.into_iter().filter(|row| seen.insert(row[0].clone())) {
            let data: Value = serde_json::from_str(&row[1]).unwrap();
            let [budget, threshold, spend] =
                ["budget_minor", "threshold", "spend_minor"].map(|name| data[name].as_i64().unwrap());
            alerts.push((text(&data["period_start"]), budget, threshold, spend));
        }
        alerts.sort();
        model.alerts.sort();
        assert_eq!(alerts, std::mem::take(&mut model.alerts), "{story}");
    }
    assert!(!seen.is_empty(), "{story}");
}
