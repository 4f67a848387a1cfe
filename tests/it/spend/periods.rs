//! A period that has usage is a fact, whatever then happens to the plan.
use super::{ALERT, billed_team, checked, column, start_in_january};
use crate::harness::*;

on_both_engines!(
    a_day_that_is_left_out_stays,
    moving_the_day_counts_nothing_twice,
    a_first_plan_redraws_the_periods,
    a_first_plan_keeps_the_currency_of_one_that_waited,
    a_first_plan_clears_only_a_members_budget,
    late_usage_alerts_on_the_terms_that_its_period_ended_with,
    late_usage_alerts_against_a_first_budget,
    usage_that_sums_to_zero_blocks_no_currency,
    a_plan_waits_for_the_next_period,
);

fn dated(id: &str, amount: i64, year: i16, day: &str) -> Value {
    json!([{"id": id, "category": "compute", "amount_minor": amount, "occurred_at": format!("{year}-{day}T00:00:00Z")}])
}

/// The first and the following day, without their year, and the spend.
async fn standing(team: &Team) -> String {
    let spend = team.spend().await;
    let day = |name| spend[name].as_str().map_or("none", |time| &time[5..10]);
    format!("{} {} {}", day("period_start"), day("period_end"), spend["spend_minor"])
}

async fn a_day_that_is_left_out_stays(engine: Engine) {
    let (app, _) = start_in_january(Site::new(engine).await).await;
    let team = billed_team(&app, "acme").await;
    team.set_plan(json!({"period_start_day": 15})).await.expect(200);
    team.use_compute("last", 9000).await;
    app.advance(19 * DAY);
    team.use_compute("this", 6000).await;
    assert_eq!(team.set_plan(json!({"monthly_credit_minor": 500})).await.expect(200)["period_start_day"], 15);
    assert_eq!(standing(&team).await, "01-15 02-15 5500");
}

async fn moving_the_day_counts_nothing_twice(engine: Engine) {
    let (app, _) = start_in_january(Site::new(engine).await).await;
    let team = billed_team(&app, "acme").await;
    app.advance(9 * DAY);
    team.use_compute("a", 12_000).await;
    assert_eq!(team.alerts(&app).await.len(), 3);
    team.set_plan(json!({"period_start_day": 5})).await.expect(200);
    assert_eq!(team.alerts(&app).await.len(), 3);
    assert_eq!(standing(&team).await, "01-01 02-01 10000");
    app.advance(23 * DAY);
    assert_eq!(standing(&team).await, "02-01 02-05 0");
    app.advance(3 * DAY);
    assert_eq!(standing(&team).await, "02-05 03-05 0");
}

async fn a_first_plan_redraws_the_periods(engine: Engine) {
    let (app, year) = start_in_january(Site::new(engine).await).await;
    let team = app.team("acme").await;
    for (amount, day) in [(1, "12-14"), (3000, "12-15")] {
        team.report(dated(day, amount, year - 1, day)).await.expect(202);
    }
    team.use_compute("today", 500).await;
    team.set_plan(json!({"period_start_day": 15, "currency": "KRW"})).await.expect(409);
    team.set_plan(json!({"period_start_day": 15})).await.expect(200);
    assert_eq!(standing(&team).await, "12-15 01-15 1500");
}

async fn a_first_plan_keeps_the_currency_of_one_that_waited(engine: Engine) {
    let (app, year) = start_in_january(Site::new(engine).await).await;
    let team = app.team("acme").await;
    team.set_plan(json!({"currency": "KRW", "from": "next_period"})).await.expect(200);
    team.report(dated("in won", 50_000, year, "02-01")).await.expect(202);
    team.set_plan(json!({"currency": "USD"})).await.expect(409);
    team.set_plan(json!({"currency": "KRW"})).await.expect(200);
}

async fn a_first_plan_clears_only_a_members_budget(engine: Engine) {
    let (app, _) = start_in_january(Site::new(engine).await).await;
    let (members, operators) = (app.team("acme").await, app.team("other").await);
    members.through(&app.member(&members.id, "owner", true).await).set_budget(10_000, false).await;
    for (team, left) in [(members, Value::Null), (operators, json!(10_000))] {
        team.set_budget(10_000, true).await;
        let reply = team.set_plan(json!({"currency": "KRW"})).await.expect(200);
        assert_eq!(team.spend().await["budget_minor"], left);
        assert_eq!(reply["cleared_budget"].is_object(), left.is_null());
    }
}

async fn late_usage_alerts_on_the_terms_that_its_period_ended_with(engine: Engine) {
    let (app, year) = start_in_january(Site::new(engine).await).await;
    let (team, too_late) = (billed_team(&app, "acme").await, billed_team(&app, "other").await);
    app.advance_to(format!("{year}-02-01T00:05:00Z").parse().unwrap());
    team.set_plan(json!({"currency": "KRW", "monthly_credit_minor": 0})).await.expect(200);
    team.set_budget(5, true).await;
    team.report(dated("last", 14_000, year, "01-31")).await.expect(202);
    assert_eq!(team.alerts(&app).await, [50, 75, 100].map(|threshold| [10_000, threshold, 12_000]));
    for alert in team.events_of(ALERT).await {
        assert_eq!(alert["data"]["period_start"], format!("{year}-01-01T00:00:00Z"));
        assert_contains(
            &text(&alert["message"]["text"]),
            "$100.00 budget in the billing period that has ended",
        );
    }
    assert_eq!(team.spend().await["paused"], false);

    app.advance(2 * DAY);
    too_late.report(dated("last", 14_000, year, "01-31")).await.expect(202);
    assert!(too_late.alerts(&app).await.is_empty());
}

async fn late_usage_alerts_against_a_first_budget(engine: Engine) {
    let (app, year) = start_in_january(Site::new(engine).await).await;
    let team = billed_team(&app, "acme").await;
    team.set_budget(1, true).await;
    team.report(dated("last", 7000, year - 1, "12-31")).await.expect(202);
    assert_eq!(team.alerts(&app).await, [[10_000, 50, 5000]]);
}

async fn usage_that_sums_to_zero_blocks_no_currency(engine: Engine) {
    let (app, year) = start_in_january(Site::new(engine).await).await;
    let team = billed_team(&app, "acme").await;
    let error = team.report(dated("far", 1, year, "02-02")).await.expect(422);
    assert_eq!(error["error"]["field"], "records[0].occurred_at");
    team.use_compute("a", 700).await;
    team.use_compute("undone", -700).await;
    team.set_plan(json!({"currency": "KRW"})).await.expect(200);

    // Neither the dollars that it replaces nor their correction count as won.
    let revised = json!([{"id": "a", "category": "compute", "amount_minor": 9000, "revision": 1}]);
    team.report(revised).await.expect(202);
    assert_eq!(team.spend().await["spend_minor"], 7000);
}

async fn a_plan_waits_for_the_next_period(engine: Engine) {
    let (app, year) = start_in_january(Site::new(engine).await).await;
    let (team, in_won) = (billed_team(&app, "acme").await, json!({"currency": "KRW", "from": "next_period"}));
    let plan = async || app.api.get(&team.path("/billing/plan")).await.expect(200);
    team.use_compute("january", 3000).await;
    team.set_plan(in_won.clone()).await.expect(200);
    let next = json!({"billed": true, "currency": "KRW", "monthly_credit_minor": 2000, "period_start_day": 1,
        "starts_at": format!("{year}-02-01T00:00:00Z")});
    assert_eq!((&plan().await["currency"], &plan().await["next"]), (&json!("USD"), &next));
    team.set_plan(json!({})).await.expect(200);
    assert_eq!(plan().await.get("next"), None);

    team.set_plan(in_won).await.expect(200);
    team.report(dated("february", 5000, year, "02-01")).await.expect(202);
    team.set_plan(json!({"currency": "EUR", "from": "next_period"})).await.expect(409);
    app.advance(31 * DAY);
    let spend = team.spend().await;
    assert_eq!((&spend["currency"], &spend["budget_minor"]), (&json!("KRW"), &Value::Null));
    assert_eq!((standing(&team).await.as_str(), plan().await.get("next")), ("02-01 03-01 3000", None));

    checked(&app).await;
    let entries = app.api.list(&team.path("/audit?actor=system")).await;
    assert_eq!(column(&entries, "action"), ["budget.updated", "plan.updated"]);
    let records = app.api.list(&team.path("/billing/usage")).await;
    assert_eq!(column(&records, "currency"), ["KRW", "USD"]);
}
