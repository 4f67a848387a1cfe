//! A customer sets its own retries and timeout, and asks for notices, in a real browser.
use super::browser::Browser;
use super::link;
use crate::harness::*;

on_both_engines!(an_owner_sets_retries_and_hears_of_an_outage);
async fn an_owner_sets_retries_and_hears_of_an_outage(engine: Engine) {
    let app = App::start(engine).await;
    let team = app.team("acme").await;
    let hook = team.webhook_with("/orders", json!({"name": "Orders"})).await;
    let browser = Browser::start(&app, "en").await;
    browser.enter(&link(&team, "owner").await).await;
    browser.click("Slack").await;
    browser.fill("Name", "Ops").await;
    browser.fill("URL", "https://hooks.slack.com/services/T1/B1/ops").await;
    browser.click("Format, event types and more").await;
    browser.click("When one is failing").await;
    browser.go("Add destination").await;

    browser.go("Orders").await;
    for (waits, timeout, shown) in [
        ("1m, soon", "", "Enter 1 to 20 waits"),
        ("48h, 48h", "", "would expire before"),
        ("30m, 4h", "45", "Only the operator"),
        ("30m, 4h", "30", "saved"),
    ] {
        browser.fill("Own waits", waits).await;
        browser.fill("Timeout", timeout).await;
        browser.go("Save changes").await;
        browser.assert_shows(shown).await;
    }
    let saved = app.api.get(&hook.path).await.expect(200);
    assert_eq!((&saved["retry"], &saved["timeout"]), (&json!(["30m", "4h"]), &json!("30s")));
    browser.go("Guide").await;
    browser.assert_shows("“Orders” has its own waits: 30 minutes, 4 hours.").await;
    browser.assert_shows("“Orders” has its own timeout: 30 seconds.").await;

    app.receiver.answer("/orders", Answer::status(503));
    team.delivery_with(&team.publish("ping", json!({})).await, "attempts", 1).await;
    app.advance(6 * MINUTE);
    assert_contains(&app.receiver.first("/services/T1/B1/ops").await.json().to_string(), "is failing");

    browser.back().await;
    browser.choose("Retries", "Exponential").await;
    browser.go("Save changes").await;
    assert_eq!(app.api.get(&hook.path).await.expect(200)["retry"], "exponential");
    assert_eq!(browser.complaints().await, [Value::Null; 0]);
}
