//! People at work in a real browser.
use super::browser::{Browser, ENTER, ESCAPE, TAB};
use super::guest::account;
use super::{bill, impatient, link, page, stepped};
use crate::harness::*;

async fn add(browser: &Browser, kind: &str, name: &str, url: &str) {
    browser.click(kind).await;
    browser.fill("Name", name).await;
    browser.fill("URL", url).await;
    browser.go("Add destination").await;
}

async fn copy_secret(browser: &Browser) -> String {
    browser.click("Copy").await;
    until("the copy", async || {
        browser.offers("Copied").await || browser.clipboard().await.starts_with("whsec_")
    })
    .await;
    browser.clipboard().await
}

on_both_engines!(an_owner_sets_up_alerts_on_the_billing_page);
async fn an_owner_sets_up_alerts_on_the_billing_page(engine: Engine) {
    let app = App::start(engine).await;
    let team = app.team("acme").await;
    bill(&team, "USD", 0).await;
    let browser = Browser::start(&app, "en").await;
    browser.enter(&link(&team, "owner").await).await;
    browser.assert_shows("No destinations yet").await;
    browser.go("Billing").await;

    add(&browser, "Slack", "Ops channel", "https://hooks.slack.com/services/T1/B1/slack-token").await;
    add(&browser, "Discord", "Game room", "https://discord.com/api/webhooks/1/discord-key1").await;
    add(&browser, "Webhook", "Orders", &app.receiver.url("/orders")).await;
    let secret = copy_secret(&browser).await;
    browser.assert_shows(&secret).await;
    browser.reload().await;
    browser.assert_shows("https://hooks.slack.com/…oken").await;
    browser.assert_shows("https://discord.com/…key1").await;
    let html = browser.html().await;
    assert!([&secret, "slack-token", "discord-key1"].iter().all(|credential| !html.contains(credential)));
    assert_eq!(app.api.list(&team.path("/webhooks")).await.len(), 3);

    browser.fill("Budget for each period", "1,000.50").await;
    browser.click("Pause at 100%").await;
    browser.go("Save budget").await;
    let saved = app.api.get(&team.path("/billing/spend")).await.expect(200);
    assert_eq!((&saved["budget_minor"], &saved["pause_on_budget"]), (&json!(100_050), &json!(true)));

    let usage = json!({"records": [{"id": "1", "category": "compute", "amount_minor": 60_030}]});
    assert!(app.api.post(&team.path("/billing/usage"), usage).await.status < 300);
    assert!(app.receiver.first("/orders").await.is_signed_with(&secret));
    app.receiver.first("/services/T1/B1/slack-token").await;
    app.receiver.first("/api/v10/webhooks/1/discord-key1").await;
    browser.reload().await;
    for figure in ["$600.30", "60%", "50% · $500.25", "75% · $750.38", "100% · $1,000.50"] {
        browser.assert_shows(figure).await;
    }

    browser.fill("Budget for each period", "100").await;
    browser.go("Save budget").await;
    browser.assert_shows("Usage is paused").await;

    browser.click_in("Game room", "Delete").await;
    assert_eq!(browser.run("return document.querySelectorAll(':modal').length").await, 1);
    browser.click("Cancel").await;
    browser.click_in("Ops channel", "Delete").await;
    browser.assert_shows("Delete “Ops channel”?").await;
    browser.go("Delete").await;
    browser.assert_shows("This period").await;
    let left = app.api.list(&team.path("/webhooks")).await;
    assert_eq!(left.iter().map(|hook| text(&hook["name"])).collect::<Vec<_>>(), ["Orders", "Game room"]);
    assert_eq!(browser.complaints().await, [Value::Null; 0]);
}

on_both_engines!(an_owner_mends_an_outage);
async fn an_owner_mends_an_outage(engine: Engine) {
    let app = impatient(engine).await;
    let team = app.team("acme").await;
    let hook = stepped(&team, "/old", "Orders").await;
    app.receiver.answer("/old", Answer::reply(503, &[], "down for repairs"));
    let first = team.publish("order.placed", json!({"total": 7})).await;
    team.publish_many(2).await;
    team.settled().await;
    let browser = Browser::start(&app, "en").await;
    browser.enter(&link(&team, "billing").await).await;

    browser.go("Deliveries").await;
    browser.go("order.placed").await;
    browser.click("Request and reply").await;
    for words in ["Failed", "The receiver answered 503", "down for repairs", "\"total\": 7"] {
        browser.assert_shows(words).await;
    }
    browser.go("Orders").await;
    browser.go("Send a test").await;
    browser.assert_shows("The test failed.").await;
    browser.fill("URL", &app.receiver.url("/new")).await;
    browser.go("Save changes").await;
    browser.go("Send a test").await;
    browser.assert_shows("The test was delivered.").await;

    browser.click("Rotate secret").await;
    browser.go("Rotate secret").await;
    let secret = copy_secret(&browser).await;
    browser.go("Deliveries").await;
    browser.back().await;
    assert!(!browser.html().await.contains(&secret));

    browser.go("Deliveries").await;
    browser.navigating(browser.click_in("order.placed", "Retry")).await;
    let retried = &app.receiver.wait_for("/new", 2).await[1];
    assert_eq!(retried.header("webhook-id"), first);
    assert!(
        secret != hook.secret() && retried.is_signed_with(&secret) && retried.is_signed_with(hook.secret())
    );
    team.settled().await;

    browser.go("Deliveries").await;
    browser.go("Recover").await;
    browser.assert_shows("Send 2 deliveries again?").await;
    browser.go("Send them").await;
    browser.assert_shows("Sending 2 deliveries again.").await;
    team.settled().await;
    browser.choose("Status", "Failed").await;
    browser.go("Filter").await;
    browser.assert_shows("Nothing matches").await;
    browser.open(&page(&team, &format!("webhooks/{}", hook.id))).await;
    browser.assert_shows("Success rate\n100%\nDelivered\n3").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_member_and_an_unverified_owner_are_offered_no_changes() {
    let app = impatient(Engine::Sqlite).await;
    let (team, other) = (app.team("acme").await, app.team("globex").await);
    let hook = stepped(&team, "/orders", "Orders").await;
    app.receiver.answer("/", Answer::status(500));
    team.publish("order.paid", json!({})).await;
    team.settled().await;
    let browser = Browser::start(&app, "en").await;

    for (role, verified, why) in [("member", true, "Only an owner"), ("owner", false, "Verify your email")] {
        let (_, token) = account(&app, verified, &[(&team, role), (&other, role)]).await;
        browser.sign_in(&text(&token["token"])).await;
        browser.click("globex").await;
        browser.go("acme").await;
        browser.assert_shows(why).await;
        for path in ["webhooks", "billing", "deliveries", &format!("webhooks/{}", hook.id)] {
            browser.open(&page(&team, path)).await;
            browser.assert_shows("Orders").await;
            let buttons =
                browser.run("return [...document.querySelectorAll('main [method=post] button')]").await;
            assert_eq!(buttons, json!([]), "{role} on {path}");
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn forms_work_by_keyboard_with_no_script() {
    let app = App::start(Engine::Sqlite).await;
    let team = app.team("acme").await;
    let browser = Browser::start(&app, "en").await;
    browser.disable_scripts().await;
    browser.enter(&link(&team, "owner").await).await;

    // Past the navigation, then the link to the guide and the kind.
    browser.press(&format!("{TAB}{ENTER}{TAB}{TAB}{TAB}Orders{TAB}receiver.test")).await;
    browser.navigating(browser.press(ENTER)).await;
    browser.assert_shows("Enter a whole URL").await;
    until("focus on the wrong field", async || {
        browser.run("return document.activeElement.id").await == "url"
    })
    .await;
    browser.navigating(browser.press(&format!("https://{ENTER}"))).await;
    browser.assert_shows("whsec_").await;
    assert!(!browser.offers("Copy").await);
    browser.go("Dismiss").await;
    assert!(!browser.html().await.contains("whsec_"));

    browser.click("Delete").await;
    browser.press(ESCAPE).await;
    assert!(!browser.offers("Cancel").await);
    browser.press(ENTER).await;
    browser.go("Delete").await;
    browser.assert_shows("No destinations yet").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn markup_from_anyone_shows_as_text() {
    const MARKUP: &str = r#""><img class=x src=x></title></pre>"#;
    let app = impatient(Engine::Sqlite).await;
    let team = app.team("acme").await;
    app.api.patch(&team.path(""), json!({"name": MARKUP})).await.expect(200);
    let hook = stepped(&team, "/orders?<b>", MARKUP).await;
    let schema = json!({"properties": {MARKUP: {"description": MARKUP, "format": MARKUP, "enum": [MARKUP]}}});
    let described = json!({"description": format!("{MARKUP}\n\n|a|\n|-|\n|{MARKUP}|"), "example": [MARKUP], "schema": schema});
    app.api.put("/v1/event-types/order.paid", described).await.expect(201);
    app.api.post("/v1/keys", json!({"name": MARKUP, "scope": "publish"})).await.expect(201);
    app.receiver.answer("/", Answer::reply(500, &[], MARKUP));
    let event = team.publish("order.paid", json!({MARKUP: MARKUP})).await;
    let delivery = team.delivery_with(&event, "status", "failed").await;
    // No way of publishing takes such a type, but an application can write to a database that it shares.
    app.sql().await.execute(&format!("UPDATE outhook_events SET type = '{MARKUP}'")).await;
    let browser = Browser::start(&app, "en").await;
    browser.sign_in(OPERATOR_TOKEN).await;

    let (delivery, hook) = (format!("deliveries/{}", text(&delivery["id"])), format!("webhooks/{}", hook.id));
    let filtered = format!("deliveries?{}", serde_urlencoded::to_string([("event_id", MARKUP)]).unwrap());
    let in_team = [
        ("webhooks", 2),
        ("deliveries", 5),
        ("event-types", 1),
        ("event-types/order.paid", 8),
        (&filtered, 1),
        (&hook, 2),
        (&delivery, 5),
    ];
    let pages = in_team.map(|(rest, times)| (page(&team, rest), times));
    for (path, times) in pages.into_iter().chain(["teams", "keys"].map(|it| (format!("/console/{it}"), 1))) {
        browser.open(&path).await;
        browser.run("document.querySelectorAll('.fold').forEach((fold) => (fold.open = true))").await;
        let shown = browser.text().await;
        assert!(shown.matches(MARKUP).count() >= times, "{path} shows:\n{shown}");
        assert_eq!(browser.run("return document.querySelector('.x, b')").await, Value::Null, "{path}");
    }

    // Should markup ever get through, the policy still keeps it from running.
    browser
        .run("document.body.append(Object.assign(document.createElement('script'), {text: 'ran = 1'}))")
        .await;
    assert_eq!(browser.run("return window.ran").await, Value::Null);
    assert!(text(&browser.complaints().await[0]["message"]).contains("Content Security Policy"));
}
