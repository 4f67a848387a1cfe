//! Finding things in lists, and keeping one's place there.
use super::browser::Browser;
use super::guest::{Guest, assert_lacks, href};
use super::{bill, impatient, link, link_with, page, stepped};
use crate::harness::*;

const NOTHING: &str = "Nothing matches";

/// The text of the last table's rows.
async fn rows(browser: &Browser) -> Vec<String> {
    let read =
        "return [...[...document.querySelectorAll('tbody')].pop()?.rows ?? []].map((row) => row.innerText)";
    browser.run(read).await.as_array().unwrap().iter().map(text).collect()
}

async fn filter(browser: &Browser, label: &str, value: &str) -> Vec<String> {
    browser.fill(label, value).await;
    browser.go("Filter").await;
    rows(browser).await
}

#[tokio::test(flavor = "multi_thread")]
async fn the_operator_searches_the_audit_log_and_accounts() {
    let app = App::start(Engine::Sqlite).await;
    let (team, other) = (app.team("acme").await, app.team("globex").await);
    app.api.patch(&team.path(""), json!({"name": "Acme Rockets"})).await.expect(200);
    let mut owner = Guest::with_link(&app, &link(&team, "owner").await).await;
    link(&other, "member").await;
    bill(&team, "USD", 2050).await;
    owner.submit(&page(&team, "billing"), &[("budget", "100")]).await;
    bill(&team, "KRW", 3000).await;
    team.webhook_with("/", json!({"name": "Order service"})).await;
    let browser = Browser::start(&app, "en").await;
    browser.sign_in(OPERATOR_TOKEN).await;

    browser.go("Audit log").await;
    browser.assert_shows("budget: $100.00 → Not set").await;
    browser.assert_shows("monthly_credit: $20.50 → ₩3,000").await;
    let found = filter(&browser, "Who", "OWNER@").await;
    assert!(found.len() == 1 && found[0].contains("budget: $100.00") && found[0].contains("Acme Rockets"));
    browser.fill("Who", "").await;
    assert_eq!(filter(&browser, "What changed: name or ID", "der SERV").await.len(), 1);
    browser.go("Audit log").await;
    browser.choose("Action", "member.created").await;
    browser.go("Filter").await;
    assert_eq!(rows(&browser).await.len(), 2);
    let found = filter(&browser, "Team’s ID or external ID", "globex").await;
    assert!(found.len() == 1 && found[0].contains("member@example.com"), "{found:?}");

    browser.go("Accounts").await;
    browser.fill("Find by email", "WNER@Ex").await;
    browser.go("Find").await;
    let found = rows(&browser).await;
    assert!(found.len() == 1 && found[0].contains("owner@example.com"), "{found:?}");

    for list in ["audit", "accounts", "teams", "keys", "staff"] {
        browser.open(&format!("/console/{list}?cursor=zz")).await;
        browser.assert_shows("There is nothing on this page").await;
    }
}

on_both_engines!(a_search_takes_text_as_it_is_and_reads_a_long_log_in_parts);
async fn a_search_takes_text_as_it_is_and_reads_a_long_log_in_parts(engine: Engine) {
    let app = App::start(engine).await;
    let team = app.team("acme").await;
    let names = ["주문 서버", "100% Élan", "a_b [*?] \\d.", "axb"];
    for name in names {
        team.webhook_with("/", json!({"name": name})).await;
    }
    let mut operator = Guest::with_token(&app, OPERATOR_TOKEN).await;
    for (part, name) in [
        ("문 서", 0),
        ("%", 1),
        ("éLAN", 1),
        ("_", 2),
        ("*", 2),
        ("?", 2),
        ("[*?] \\D", 2),
        (".", 2),
        ("X", 3),
    ] {
        let query = serde_urlencoded::to_string([("target", part)]).unwrap();
        let shown = operator.read(&page(&team, &format!("audit?{query}"))).await;
        let found = Vec::from_iter(names.into_iter().filter(|name| shown.contains(&format!(">{name}</a>"))));
        assert_eq!(found, [names[name]], "{part}");
    }
    assert_contains(&operator.read("/console/accounts?find=%25").await, NOTHING);
    assert!(app.api.list("/v1/audit?actor=OPERATOR").await.is_empty(), "the API stays exact");

    let newer =
        "WITH RECURSIVE numbers (n) AS (SELECT 100000 UNION ALL SELECT n + 1 FROM numbers WHERE n < 199999)
        INSERT INTO outhook.audit (id, actor, actor_kind, action, created_at, bytes, details, changes)
        SELECT '1000000000000000' || n, 'robot', 'key', 'key.created', 0, 256, '{}', '{}' FROM numbers";
    app.sql().await.execute(newer).await;
    let shown = operator.read("/console/audit?target=axb").await;
    assert_contains(&shown, "Nothing matches so far");
    let shown = operator.read(&format!("/console/audit{}", href(&shown, "Next page"))).await;
    assert_contains(&shown, ">axb</a>");
    assert_lacks(&shown, "Next page");
    assert_eq!(href(&shown, "Previous page"), "?target=axb");
}

#[tokio::test(flavor = "multi_thread")]
async fn deliveries_are_found_by_key_and_day_and_a_filter_hides_no_truth() {
    let app = App::start(Engine::Sqlite).await;
    let team = app.team("acme").await;
    team.webhook("/orders").await;
    // At 01:00 in Seoul it is still the day before in UTC.
    let today = jiff::tz::Offset::UTC.to_datetime(app.now() + DAY).date();
    app.advance_to(format!("{today}T16:00Z").parse().unwrap());
    let event = |key| json!({"type": "order.paid", "data": {}, "dedupe_key": key});
    let sent = team.publish_event(event("주문 8812")).await;
    let delivered = text(&team.delivery_with(&sent, "status", "delivered").await["id"]);
    app.advance(DAY);
    app.receiver.answer("/orders", Answer::reply(503, &[], ""));
    team.delivery_with(&team.publish_event(event("order-8813")).await, "attempts", 1).await;
    let browser = Browser::start(&app, "en").await;
    browser.set_time_zone("Asia/Seoul").await;
    browser.enter(&link_with(&team, "member", json!({"page": "audit"})).await).await;
    browser.assert_shows("Webhook destinations").await;

    browser.go("Deliveries").await;
    let found = filter(&browser, "ID, dedupe key or type", "주문 8812").await;
    assert!(found.len() == 1 && found[0].contains("주문 8812"), "{found:?}");
    browser.assert_shows("are failing").await;
    assert_eq!(filter(&browser, "ID, dedupe key or type", &delivered).await.len(), 1);
    browser.choose("Status", "Failed").await;
    browser.go("Filter").await;
    browser.assert_shows(NOTHING).await;
    browser.open(&page(&team, &format!("events?dedupe_key={sent}&type=vm.up"))).await;
    browser.assert_shows(NOTHING).await;

    for list in ["events", "failed", "deliveries"] {
        browser.open(&page(&team, &format!("{list}?cursor=zz"))).await;
        browser.assert_shows("There is nothing on this page").await;
    }
    browser.go("First page").await;
    let day = today.tomorrow().unwrap();
    for end in ["From", "To"] {
        browser.choose(end, &day.strftime("%m%d%Y").to_string()).await;
    }
    for _ in ["typed", "as the page gave it back"] {
        browser.go("Filter").await;
        let found = rows(&browser).await;
        assert!(found.len() == 1 && found[0].contains("주문 8812"), "{found:?}");
        let ends =
            browser.run("return [...document.querySelectorAll('.moment input')].map((it) => it.value)");
        assert_eq!(ends.await, json!([day.to_string(), "", day.to_string(), ""]));
    }

    // With no script, both are in UTC.
    let mut owner = Guest::with_link(&app, &link(&team, "owner").await).await;
    for (clock, is_found) in [("", true), ("15:59", false), ("16:30", true)] {
        let query = format!("deliveries?since={today}&until={today}&until.clock={clock}");
        assert_eq!(owner.read(&page(&team, &query)).await.contains("주문 8812"), is_found, "{clock}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_retry_and_a_look_at_one_failure_keep_the_place_in_the_list() {
    let app = impatient(Engine::Sqlite).await;
    let team = app.team("acme").await;
    stepped(&team, "/orders", "Orders").await;
    app.receiver.answer("/orders", Answer::reply(503, &[], ""));
    let event =
        |n| json!({"team_id": team.id, "type": "order.paid", "data": {}, "dedupe_key": format!("key-{n}")});
    app.api.post("/v1/events/batch", json!({"events": Vec::from_iter((0..53).map(event))})).await.expect(202);
    team.settled().await;
    app.receiver.answer("/orders", Answer::reply(200, &[], ""));
    let browser = Browser::start(&app, "en").await;
    browser.enter(&link_with(&team, "owner", json!({"page": "failed"})).await).await;
    browser.go("Next page").await;
    let second = rows(&browser).await;
    browser.go("Next page").await;
    let third = rows(&browser).await;
    assert_eq!(third.len(), 3);

    browser.go("order.paid").await;
    browser.go("← Deliveries").await;
    assert_eq!(rows(&browser).await, third);
    browser.go("Retry").await;
    assert_eq!(rows(&browser).await, third[1..]);
    assert_eq!(browser.run("return document.querySelectorAll('.heading + .notice').length").await, 1);
    browser.go("Previous page").await;
    assert_eq!(rows(&browser).await, second);
}

async fn add_600_audit_entries(app: &App) {
    let entries =
        "WITH RECURSIVE numbers (n) AS (SELECT 100 UNION ALL SELECT n + 1 FROM numbers WHERE n < 699)
        INSERT INTO outhook.audit (id, actor, actor_kind, action, created_at, bytes, details, changes)
        SELECT '1000000000000000000' || n, 'robot' || n, 'key', 'key.created', 0, 256, '{}', '{}' FROM numbers";
    app.sql().await.execute(entries).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn previous_page_goes_on_after_20_steps() {
    let app = App::start(Engine::Sqlite).await;
    add_600_audit_entries(&app).await;
    let browser = Browser::start(&app, "en").await;
    browser.sign_in(OPERATOR_TOKEN).await;
    browser.open("/console/audit?actor=robot").await;
    let first = rows(&browser).await;
    for link in [["Next page"; 22], ["Previous page"; 22]].concat() {
        browser.go(link).await;
    }
    assert_eq!(rows(&browser).await, first);
}

on_both_engines!(previous_page_leads_back_from_any_depth);
async fn previous_page_leads_back_from_any_depth(engine: Engine) {
    let app = App::start(engine).await;
    let team = app.team("acme").await;
    team.webhook("/orders").await;
    team.publish_many(80).await;
    add_600_audit_entries(&app).await;
    let mut operator = Guest::with_token(&app, OPERATOR_TOKEN).await;

    for (list, query, depth) in [
        ("/console/audit".into(), "?actor=ROBOT", 23),
        (page(&team, "events"), "?type=order.paid", 3),
        (page(&team, "deliveries"), "?event_id=order.paid", 3),
    ] {
        let (mut trail, mut shown) = (vec![query.to_owned()], operator.read(&format!("{list}{query}")).await);
        for _ in 0..depth {
            let next = href(&shown, "Next page");
            shown = operator.read(&format!("{list}{next}")).await;
            assert_eq!(&href(&shown, "Previous page"), trail.last().unwrap());
            trail.push(next);
        }
        assert_lacks(&shown, "Next page");
    }
}
