//! Writing a destination's filter in the console.
use super::browser::Browser;
use super::guest::Guest;
use super::{link, page};
use crate::harness::*;

#[tokio::test(flavor = "multi_thread")]
async fn a_filter_is_tried_saved_and_removed() {
    let app = App::start(Engine::Sqlite).await;
    let team = app.team("acme").await;
    team.publish("order.paid", json!({"amount": 150})).await;
    let hook = team.webhook("/hook").await;
    let stored = async || app.api.get(&hook.path).await.expect(200)["filter"].take();
    let browser = Browser::start(&app, "en").await;
    browser.enter(&link(&team, "owner").await).await;
    browser.open(&page(&team, &format!("webhooks/{}", hook.id))).await;

    browser.click("Add a filter").await;
    for (filter, button, words) in [
        ("{data: 1}", "Save filter", "not in double quotes"),
        (r#"{"data": {"amount": {"$over": 1}}}"#, "Save filter", "filter.data.amount.$over"),
        (r#"{"data": {"amount": {"$gt": 200}}}"#, "Try on recent events", "Does not match"),
        (r#"{"data": {"amount": {"$gt": 100}}}"#, "Try on recent events", "Matches"),
    ] {
        browser.fill("Conditions", filter).await;
        browser.go(button).await;
        browser.assert_shows(words).await;
    }
    assert_eq!(stored().await, Value::Null);
    browser.go("Save filter").await;
    browser.go("Save changes").await;
    assert_eq!(stored().await, json!({"data": {"amount": {"$gt": 100}}}));

    app.api.patch(&hook.path, json!({"filter": {"type": "changed.meanwhile"}})).await.expect(200);
    browser.fill("Conditions", " ").await;
    browser.go("Save filter").await;
    browser.assert_shows("changed.meanwhile").await;
    browser.go("Save filter").await;
    assert_eq!(stored().await, Value::Null);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_member_only_reads_a_filter_and_an_owner_tries_one_in_korean() {
    let app = App::start(Engine::Sqlite).await;
    let team = app.team("acme").await;
    team.publish("order.paid", json!({})).await;
    let hook = team.webhook_with("/hook", json!({"filter": {"type": "<b>"}})).await;
    let path = page(&team, &format!("webhooks/{}", hook.id));
    let mut member = Guest::with_link(&app, &link(&team, "member").await).await;
    let read = member.get(&format!("{path}?lang=ko")).await.body;
    assert!(read.contains("&lt;b&gt;") && !read.contains("필터 저장"), "{read}");
    assert_eq!(member.post(&format!("{path}/filter"), &[]).await.status, 403);
    let mut owner = Guest::with_link(&app, &link(&team, "owner").await).await;
    assert_contains(&owner.get(&format!("{path}?lang=ko")).await.body, "필터 저장");
    assert_contains(
        &owner.post(&format!("{path}/filter/try"), &[("filter", r#"{"type": "a"}"#)]).await.body,
        "불일치",
    );
}
