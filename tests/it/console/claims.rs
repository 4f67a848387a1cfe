//! A message claims no more than is so.
use super::browser::Browser;
use super::guest::assert_lacks;
use super::{hook_page, impatient, link, page, stepped};
use crate::harness::*;

async fn as_owner(app: &App, team: &Team) -> Browser {
    let browser = Browser::start(app, "en").await;
    browser.enter(&link(team, "owner").await).await;
    browser
}

#[tokio::test(flavor = "multi_thread")]
async fn what_waits_after_an_outage_is_named_and_a_new_url_is_untried() {
    let app = App::start(Engine::Sqlite).await;
    let team = app.team("acme").await;
    team.webhook_with("/down", json!({"name": "Orders", "retry": ["1h"]})).await;
    app.receiver.answer("/down", Answer::status(503));
    let events = team.publish_many(12).await;
    for event in &events {
        team.delivery_with(event, "attempts", 1).await;
    }
    let browser = as_owner(&app, &team).await;
    browser.go("Orders").await;
    browser.assert_shows("Failing since").await;
    browser.fill("URL", &app.receiver.url("/mended")).await;
    browser.go("Save changes").await;
    browser.assert_shows("Not yet tried at this URL").await;
    assert_lacks(&browser.text().await, "Failing since");
    assert_lacks(&browser.text().await, "answered 503");

    browser.go("Send a test").await;
    browser.assert_shows("Status\nActive").await;
    browser.assert_shows("12 deliveries to “Orders” still wait").await;
    browser.go("Deliveries").await;
    browser.go("order.paid").await;
    browser.go("Retry").await;
    until("its arrival", async || team.deliveries("status=delivered").await.len() == 1).await;
    browser.go("Deliveries").await;
    browser.assert_shows("11 deliveries to “Orders” still wait").await;
    assert_lacks(&browser.text().await, "Nothing has failed");
    browser.go("Recover").await;
    browser.go("Send them").await;
    browser.assert_shows("Sending 11 deliveries again.").await;
    team.settled().await;
    browser.go("Deliveries").await;
    browser.assert_shows("Nothing has failed").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn an_empty_replay_says_why() {
    let app = impatient(Engine::Sqlite).await;
    let team = app.team("acme").await;
    let hook = stepped(&team, "/orders", "Orders").await;
    app.api.patch(&hook.path, json!({"event_types": ["order.*"]})).await.expect(200);
    app.receiver.answer("/", Answer::status(500));
    team.publish_many(3).await;
    team.publish("vm.up", json!({})).await;
    team.settled().await;
    app.receiver.answer("/", Answer::status(200));
    let browser = as_owner(&app, &team).await;
    let count = async |types, words| {
        browser.open(&format!("{}/replay?types={types}", hook_page(&team, &hook))).await;
        browser.choose("Period", "Last 24 hours").await;
        browser.go("Count them").await;
        browser.assert_shows(words).await;
        browser.offers("Recover").await
    };

    assert!(!count("vm.up", "It does not take vm.up.").await);
    assert!(!count("order.lost", "No stored event of this selection passes").await);
    assert!(count("", "3 events have deliveries to it that failed or are pending").await);
    browser.go("Recover").await;
    browser.go("Send them").await;
    browser.assert_shows("Sending 3 deliveries again.").await;
    team.settled().await;
    assert!(count("order.*", "3 events were delivered to it already").await);
    browser.go("Recover").await;
    browser.assert_shows("Send 3 deliveries again?").await;
    browser.assert_shows("a second time").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_retry_says_what_it_waits_for_and_a_suspended_team_is_not_active() {
    let app = App::start(Engine::Sqlite).await;
    let team = app.team("acme").await;
    let ordered = team.webhook_with("/down", json!({"ordered": true, "retry": ["1h"]})).await;
    app.receiver.answer("/down", Answer::status(503));
    team.delivery_with(&team.publish("order.first", json!({})).await, "attempts", 1).await;
    let pulled = team.pulled(json!({"name": "Warehouse"})).await;
    team.publish("order.second", json!({})).await;
    let browser = Browser::start(&app, "en").await;
    browser.sign_in(OPERATOR_TOKEN).await;
    for (hook, why) in [(ordered, "It waits for an earlier event"), (pulled, "until a consumer pulls them")] {
        browser.open(&page(&team, &format!("deliveries?webhook_id={}", hook.id))).await;
        browser.go("order.second").await;
        browser.go("Retry").await;
        browser.assert_shows(why).await;
        assert_lacks(&browser.text().await, "Sending it again");
    }

    app.team("globex").await;
    browser.open("/console/incidents").await;
    browser.fill("Team", "acme").await;
    browser.go("Suspend").await;
    let row = async |name| {
        text(&browser.run(&format!("return [...document.querySelectorAll('tr')].find((it) => it.innerText.includes('{name}')).innerText")).await)
    };
    browser.go("Teams").await;
    assert_contains(&row("globex").await, "Active");
    let in_teams = row("acme").await;
    browser.go("Overview").await;
    let in_overview = row("Warehouse").await;
    browser.go("Warehouse").await;
    for shown in [in_teams, in_overview, browser.text().await] {
        assert!(shown.contains("Suspended") && !shown.contains("Active"), "{shown}");
    }
}
