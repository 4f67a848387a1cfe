//! Plans, budgets and usage; the alerts and pauses that follow; and the import of old spend webhooks.
mod alerts;
mod import;
mod model;
mod periods;
mod retention;
mod routes;
mod usage;

use crate::harness::*;

const ALERT: &str = "billing.spend.threshold_reached";

/// Starts a server at noon on 1 January of a coming year that has no 29 February, far from any period's end.
/// Events are kept for years, so that no alert vanishes while it is read after a move to the next month.
async fn start_in_january(site: Site) -> (App, i16) {
    let this_year = jiff::tz::Offset::UTC.to_datetime(site.now()).year();
    let year = (this_year + 1..).find(|year| year % 4 != 0).unwrap();
    site.advance_to(format!("{year}-01-01T12:00:00Z").parse().unwrap());
    (site.with("RETAIN_FOR", "3650d").start().await, year)
}

/// A team billed in USD, with a budget of 10000 and a monthly credit of 2000.
async fn billed_team(app: &App, name: &str) -> Team {
    let team = app.team(name).await;
    team.set_plan(json!({})).await.expect(200);
    team.set_budget(10_000, false).await;
    team
}

/// Waits until the leader has checked every change made so far.
async fn checked(app: &App) {
    let (sql, due) =
        (app.sql().await, format!("outhook.billing WHERE check_at <= {}", app.now().as_millisecond()));
    until("the spend check", async || sql.count(&due).await == 0).await;
}

impl Team {
    /// `fields` replace those of a plan billed in USD with a monthly credit of 2000.
    async fn set_plan(&self, fields: Value) -> Reply {
        let mut plan = json!({"billed": true, "currency": "USD", "monthly_credit_minor": 2000});
        plan.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        self.api.put(&self.path("/billing/plan"), plan).await
    }

    async fn set_budget(&self, budget_minor: i64, pause_on_budget: bool) {
        let settings = json!({"budget_minor": budget_minor, "pause_on_budget": pause_on_budget});
        self.api.put(&self.path("/billing/spend"), settings).await.expect(200);
    }

    async fn report(&self, records: Value) -> Reply {
        self.api.post(&self.path("/billing/usage"), json!({"records": records})).await
    }

    async fn use_compute(&self, id: &str, amount: impl Into<Value>) {
        self.report(json!([{"id": id, "category": "compute", "amount_minor": amount.into()}]))
            .await
            .expect(202);
    }

    async fn spend(&self) -> Value {
        self.api.get(&self.path("/billing/status")).await.expect(200)
    }

    /// The stored events of one type, in no particular order.
    async fn events_of(&self, event_type: &str) -> Vec<Value> {
        let mut events = Vec::new();
        for listed in self.api.list(&self.path(&format!("/events?type={event_type}"))).await {
            events.push(
                self.api.get(&self.path(&format!("/events/{}", text(&listed["id"])))).await.expect(200),
            );
        }
        events
    }

    /// The budget, threshold and spend of each stored alert, in that order, once the leader has caught up.
    async fn alerts(&self, app: &App) -> Vec<[i64; 3]> {
        checked(app).await;
        let figures = |event: &Value| {
            ["budget_minor", "threshold", "spend_minor"].map(|name| event["data"][name].as_i64().unwrap())
        };
        let mut alerts: Vec<_> = self.events_of(ALERT).await.iter().map(figures).collect();
        alerts.sort();
        alerts
    }
}

fn column(items: &[Value], field: &str) -> Vec<String> {
    items.iter().map(|item| text(&item[field])).collect()
}
