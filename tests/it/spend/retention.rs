//! Old usage is deleted.
use super::{billed_team, start_in_january};
use crate::harness::*;

on_both_engines!(usage_is_kept_for_90_days);

async fn duplicates(team: &Team, records: &Value) -> Value {
    team.report(records.clone()).await.expect(202)["duplicates"].take()
}

async fn usage_is_kept_for_90_days(engine: Engine) {
    let (app, year) = start_in_january(Site::new(engine).await).await;
    let (team, sql) = (billed_team(&app, "acme").await, app.sql().await);
    let record = |id: &str, at: Option<String>| json!({"id": id, "category": "compute", "amount_minor": 7000, "occurred_at": at});
    let old: Value = (0..600).map(|n| record(&n.to_string(), None)).collect();
    assert_eq!(duplicates(&team, &old).await, 0);
    assert_eq!(team.alerts(&app).await.len(), 3);
    app.advance(2 * DAY);
    // Neither is as old as the first of its two times makes it.
    let young = json!([
        record("late", Some("2001-01-01T00:00:00Z".into())),
        record("early", Some(format!("{year}-02-01T00:00:00Z")))
    ]);
    assert_eq!(duplicates(&team, &young).await, 0);

    app.advance(89 * DAY);
    until("the old records to go", async || sql.count("outhook.usage").await <= 2).await;
    assert_eq!(duplicates(&team, &young).await, 2);
    assert_eq!(sql.count("outhook.usage_days").await, 1);
    assert_eq!(sql.count("outhook.spend_alerts WHERE threshold = 100").await, 0);

    app.advance(2 * DAY);
    until("the late record to go", async || sql.count("outhook.usage").await <= 1).await;
    assert_eq!(duplicates(&team, &young).await, 1);
    assert_eq!(sql.count("outhook.billing_periods").await, 2);
}
