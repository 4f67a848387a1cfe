//! The first page after an action says how things stand, not what was asked for.
use super::browser::Browser;
use super::guest::{Guest, assert_lacks, between, href};
use super::{acme, bill, hook_page, impatient, link, page, stepped};
use crate::harness::*;

on_both_engines!(
    an_outage_shows_while_all_is_pending_and_after_it_expired,
    recovering_empties_the_panel_whatever_its_age_and_a_deleted_destination,
    a_live_outage_tops_the_overview,
);

fn delivery_page(team: &Team, delivery: &Value) -> String {
    page(team, &format!("deliveries/{}", text(&delivery["id"])))
}

#[tokio::test(flavor = "multi_thread")]
async fn a_pause_follows_the_budget_at_once_and_future_usage_is_named() {
    let app = App::start(Engine::Sqlite).await;
    let (team, mut owner) = acme(&app).await;
    assert_lacks(&owner.read(&page(&team, "event-types")).await, "spend");
    assert_lacks(&owner.read(&page(&team, "guide")).await, "spend");
    bill(&team, "KRW", 0).await;
    let today = jiff::tz::Offset::UTC.to_datetime(app.now()).date();
    app.advance(DAY * (today.days_in_month() - today.day() + 2) as u32);
    let record = json!({"id": "1", "category": "compute", "amount_minor": 55_000, "occurred_at": (app.now() + 3 * DAY).to_string()});
    app.api.post(&team.path("/billing/usage"), json!({"records": [record]})).await.expect(202);

    let mut owner = Guest::with_link(&app, &link(&team, "owner").await).await;
    for (budget, is_paused) in [("50,000원", true), ("100,000", false), ("￦50,000", true)] {
        let shown =
            owner.submit(&page(&team, "billing"), &[("budget", budget), ("pause_on_budget", "on")]).await;
        assert_eq!(shown.contains("Usage is paused"), is_paused, "{budget}");
        assert_contains(&shown, "dated after today");
    }
    assert_contains(&owner.read(&page(&team, "deliveries")).await, "Usage is paused");
}

#[tokio::test(flavor = "multi_thread")]
async fn what_is_sent_to_a_stopped_destination_is_said_to_wait() {
    let app = impatient(Engine::Sqlite).await;
    let (team, mut owner) = acme(&app).await;
    let hook = stepped(&team, "/orders", "Orders").await;
    app.receiver.answer("/", Answer::status(500));
    let failed = team.delivery_with(&team.publish("order.paid", json!({})).await, "status", "failed").await;
    app.receiver.answer("/", Answer::reply(429, &[("retry-after", "600")], ""));
    team.delivery_with(&team.publish("order.paid", json!({})).await, "last_status", 429).await;

    for (disabled, why) in [(false, "answered 429 and asked for a pause"), (true, "until you enable it")] {
        app.api.patch(&hook.path, json!({"disabled": disabled})).await.expect(200);
        let retried = owner.submit(&format!("{}/retry", delivery_page(&team, &failed)), &[]).await;
        let recovered =
            owner.submit(&page(&team, "failed"), &[("destination", &hook.id), ("count", "9")]).await;
        for shown in [retried, recovered] {
            assert!(
                shown.contains("and will wait") && shown.contains(why) && !shown.contains("Sending "),
                "{shown}"
            );
        }
        let list = owner.read(&page(&team, "deliveries")).await;
        assert!(list.contains(why) && !list.contains("Nothing has failed"), "{list}");
    }
    owner = owner.in_korean();
    let refused = owner.submit(&format!("{}/test", hook_page(&team, &hook)), &[]).await;
    assert!(
        refused.contains("Orders") && refused.contains("멈춰 달라고") && !refused.contains("pause"),
        "{refused}"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn what_cannot_be_sent_again_offers_no_retry_and_says_why() {
    let app = Site::new(Engine::Sqlite).await.with("SVIX_API", "true").start().await;
    let (team, mut owner) = acme(&app).await;
    team.webhook_with("/orders", json!({"disabled": true})).await;
    let mut operator = Guest::with_token(&app, OPERATOR_TOKEN).await;
    let page_of =
        async |event: &str| delivery_page(&team, &team.deliveries(&format!("event_id={event}")).await[0]);

    let withdrawn = page_of(&team.publish("bad", json!({})).await).await;
    assert_contains(&owner.read(&withdrawn).await, "/retry");
    app.api.post("/v1/deliveries/cancel", json!({"since": (app.now() - HOUR).to_string()})).await.expect(200);
    let shown = owner.read(&withdrawn).await;
    assert_lacks(&shown, "/retry");
    assert_contains(&shown, "only the operator can send it again");
    assert_contains(&operator.read(&withdrawn).await, "/retry");

    let erased = team.publish("private", json!({})).await;
    app.api.delete(&format!("/api/v1/app/{}/msg/{erased}/content", team.id)).await.expect(204);
    let shown = operator.read(&page_of(&erased).await).await;
    assert_lacks(&shown, "/retry");
    assert_contains(&shown, "so it cannot be sent again");
}

async fn an_outage_shows_while_all_is_pending_and_after_it_expired(engine: Engine) {
    let site = Site::new(engine).await.with("RETRY_BASE", "50m").with("EXPIRE_AFTER", "1h");
    let app = site.start().await;
    let (team, mut owner) = acme(&app).await;
    let hook = team.webhook("/orders").await;
    team.delivery_with(&team.publish("order.paid", json!({})).await, "status", "delivered").await;
    app.receiver.answer("/", Answer::reply(503, &[], "down ".repeat(2000)));
    let event = team.publish("order.paid", json!({})).await;
    let delivery = team.delivery_with(&event, "attempts", 1).await;

    for path in [page(&team, "deliveries"), hook_page(&team, &hook)] {
        let shown = owner.read(&path).await;
        assert_contains(&shown, "Last error</dt><dd>The receiver answered 503");
        assert_lacks(&shown, "Nothing has failed");
        assert_contains(&owner.read(&href(&shown, "Recover")).await, "Send 1 delivery again?");
    }
    assert_contains(&owner.read(&hook_page(&team, &hook)).await, "Success rate</dt><dd>100%");
    let shown = owner.read(&delivery_page(&team, &delivery)).await;
    assert!(shown.contains("Next attempt") && shown.contains("cut after its first 4 KiB"), "{shown}");

    app.advance_to(time(&delivery["next_attempt_at"]));
    team.delivery_with(&event, "attempts", 2).await;
    let shown = owner.read(&delivery_page(&team, &delivery)).await;
    assert!(
        shown.contains("Gives up at") && !shown.contains("Next attempt") && !shown.contains("next retry")
    );

    app.advance(HOUR);
    team.delivery_with(&event, "status", "failed").await;
    assert_contains(&owner.read(&page(&team, "failed")).await, "Last attempt: The receiver answered 503");
}

async fn recovering_empties_the_panel_whatever_its_age_and_a_deleted_destination(engine: Engine) {
    let app = impatient(engine).await;
    let team = app.team("acme").await;
    let hook = team.webhook_with("/orders", json!({"name": "Orders", "disabled": true})).await;
    team.publish("order.old", json!({})).await;
    app.advance(4 * DAY);
    team.settled().await;
    app.advance(12 * DAY);
    app.api.patch(&hook.path, json!({"disabled": false, "event_types": ["order.old"]})).await.expect(200);
    let gone = stepped(&team, "/gone", "Gone").await;
    app.receiver.answer("/gone", Answer::status(500));
    team.publish_many(30).await;
    team.settled().await;
    app.api.delete(&gone.path).await.expect(204);

    let mut owner = Guest::with_link(&app, &link(&team, "owner").await).await;
    let panel = owner.read(&page(&team, "failed")).await;
    assert!(
        panel.contains("order.old") && panel.contains(">Recover<") && !panel.contains("order.paid"),
        "{panel}"
    );
    let question = owner.read(&page(&team, &format!("recover?destination={}&hours=", hook.id))).await;
    assert_contains(&owner.confirm(&question).await, "Sending 1 delivery again");
    team.settled().await;
    assert_contains(&owner.read(&page(&team, "failed")).await, "Nothing has failed");

    // A colleague's page still shows the row.
    let retry = between(&panel[panel.find("order.old").unwrap()..], r#"action=""#, "\"");
    let shown = owner.submit(retry, &[]).await;
    assert!(shown.contains("already delivered") && shown.contains("Send again"), "{shown}");
    app.catch_up().await;
    assert_eq!(app.receiver.count("/orders"), 1);
    owner.submit(retry, &[("delivered", "on")]).await;
    app.receiver.wait_for("/orders", 2).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_end_of_an_old_secret_is_announced() {
    let app = App::start(Engine::Sqlite).await;
    let (team, mut owner) = acme(&app).await;
    let path = hook_page(&team, &team.webhook("/orders").await);
    assert_lacks(&owner.read(&path).await, "go on signing");
    for old_secrets in 1..=10 {
        let rotated = owner.submit(&format!("{path}/rotate-secret"), &[("overlap", "24")]).await;
        assert_eq!(rotated.matches("Old secret signs until").count(), old_secrets);
        assert_contains(&rotated, "Earlier secrets go on signing");
    }
    let refused = owner.submit(&format!("{path}/rotate-secret"), &[("overlap", "24")]).await;
    assert_contains(&refused, "Too many old secrets still sign");

    let warned = owner.edit(&path, &[("format", "nn")]).await.body;
    assert_contains(&warned, "the old secret stops signing at once");
    let saved = owner
        .edit(&path, &[("format", "nn"), ("warned_of", between(&warned, r#""warned_of" value=""#, "\""))])
        .await;
    assert_lacks(&owner.follow(&saved).await.body, "Old secret");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_result_shows_on_its_own_destination_alone_and_a_good_test_ends_failing() {
    let app = App::start(Engine::Sqlite).await;
    let (team, mut owner) = acme(&app).await;
    let path = hook_page(&team, &team.webhook("/broken").await);
    app.receiver.answer("/broken", Answer::status(500));
    team.delivery_with(&team.publish("order.paid", json!({})).await, "attempts", 1).await;
    let other = hook_page(&team, &team.webhook("/other").await);
    assert_eq!(owner.edit(&path, &[("url", &app.receiver.url("/mended"))]).await.status, 303);

    for (action, words) in [("rotate-secret", "whsec_"), ("test", "The test was delivered")] {
        owner.post(&format!("{path}/{action}"), &[]).await;
        assert_lacks(&owner.read(&other).await, words);
        assert_contains(&owner.read(&path).await, words);
    }
    let shown = owner.read(&path).await;
    assert!(shown.contains(">Active<") && !shown.contains("Failing"), "{shown}");
}

async fn a_live_outage_tops_the_overview(engine: Engine) {
    let app = impatient(engine).await;
    app.receiver.answer("/", Answer::status(500));
    for number in 0..3 {
        let team = app.team(&number.to_string()).await;
        for _ in 0..10 {
            stepped(&team, "/dead", "Dead").await;
        }
        team.publish("order.paid", json!({})).await;
        team.settled().await;
    }
    app.advance(10 * DAY);
    let (live, idle) = (app.team("live").await, app.team("idle").await);
    live.webhook_with("/live", json!({"name": "Live", "rate_limit": 1})).await;
    idle.webhook_with("/idle", json!({"name": "Idle", "disabled": true})).await;
    live.publish_many(900).await;
    idle.publish_many(950).await;
    let (sql, failing) = (app.sql().await, "outhook.destinations WHERE name = 'Live' AND failing_since > 0");
    until("the outage", async || sql.count(failing).await == 1 && sql.count("outhook.inbox").await == 0)
        .await;

    let shown = Guest::with_token(&app, OPERATOR_TOKEN).await.read("/console/overview").await;
    let rows = Vec::from_iter(between(&shown, "<tbody>", "</tbody>").split("</tr>"));
    assert!(rows[0].contains(">Live<") && rows[0].contains(">900<"), "{rows:?}");
    assert!(
        rows[1].contains(">Idle<") && rows[1].contains(">950<") && rows[1].contains("Disabled"),
        "{rows:?}"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn one_day_is_found_in_the_readers_zone_and_from_its_bar() {
    let app = App::start(Engine::Sqlite).await;
    let team = app.team("acme").await;
    let hook = team.webhook("/orders").await;
    let first =
        team.delivery_with(&team.publish("order.first", json!({})).await, "status", "delivered").await;
    app.advance(2 * DAY);
    team.delivery_with(&team.publish("order.later", json!({})).await, "status", "delivered").await;
    let browser = Browser::start(&app, "en").await;
    browser.set_time_zone("Asia/Seoul").await;
    browser.enter(&link(&team, "owner").await).await;
    let shows_only_the_first = async || {
        let shown = browser.text().await;
        assert!(
            shown.contains("order.first") && !shown.contains("order.later") && !shown.contains("UTC"),
            "{shown}"
        );
    };

    browser.open(&hook_page(&team, &hook)).await;
    browser.open(&text(&browser.run("return document.querySelector('.chart a').href.baseVal").await)).await;
    shows_only_the_first().await;
    assert!(text(&browser.run("return since.nextElementSibling.value").await).starts_with("09:00"));

    let in_seoul =
        |time| jiff::tz::Offset::constant(9).to_datetime(time).strftime("%Y-%m-%dT%H:%M").to_string();
    let [since, until] = [time(&first["created_at"]) - HOUR, time(&first["created_at"]) + HOUR].map(in_seoul);
    for (field, time) in [("since", since), ("until", until)] {
        browser
            .run(&format!("[{field}.value, {field}.nextElementSibling.value] = '{time}'.split('T')"))
            .await;
    }
    browser.go("Filter").await;
    shows_only_the_first().await;
    browser.go("order.first").await;
    browser.go("← Deliveries").await;
    shows_only_the_first().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_full_team_is_told_so_in_view() {
    let app = Site::new(Engine::Sqlite).await.with("MAX_DESTINATIONS", "10").start().await;
    let team = app.team("acme").await;
    for _ in 0..9 {
        team.webhook("/orders").await;
    }
    let browser = Browser::start(&app, "en").await;
    browser.enter(&link(&team, "owner").await).await;
    team.webhook("/tenth").await;
    browser.fill("Name", "Eleventh").await;
    browser.fill("URL", &app.receiver.url("/")).await;
    browser.go("Add destination").await;
    let in_view = "const {top, bottom} = document.querySelector('[role=alert]').getBoundingClientRect();
        return top >= 0 && bottom <= innerHeight";
    until("the reason is in view", async || browser.run(in_view).await == true).await;
    browser.go("Webhooks").await;
    browser.assert_shows("as many destinations as it may").await;
    assert!(!browser.offers("Add destination").await);
}

#[tokio::test(flavor = "multi_thread")]
async fn revoking_the_last_operator_key_is_warned_of() {
    let mut app = App::start(Engine::Sqlite).await;
    let key = app.api.post("/v1/keys", json!({"name": "Only", "scope": "operator"})).await.expect(201);
    let mut operator = Guest::with_token(&app, &text(&key["token"])).await;
    assert_lacks(&operator.read("/console/keys").await, "last operator key");
    app.unset("OPERATOR_TOKEN");
    app.restart().await;
    assert_contains(&operator.read("/console/keys").await, "last operator key");
}
