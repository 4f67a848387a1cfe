//! Where Svix and Outhook differ, what comes through Svix's API behaves as it did there.
use super::{shop, start};
use crate::console::guest::Guest;
use crate::harness::*;

on_both_engines!(
    a_destination_made_in_the_portal_has_svixs_format,
    a_message_is_kept_for_90_days,
    a_disabled_endpoint_misses_its_messages_until_they_are_replayed,
    outhooks_own_disabled_goes_on_holding,
);

const MAIN: &str = "/api/v1/app/shop/endpoint/main";

/// Adds a destination in the console at `link`, and gives its format. Without `choice` the form's own is sent.
async fn added_format(app: &App, team: &Team, link: &Value, choice: Option<&str>) -> Value {
    let mut guest = Guest::new(app);
    let (landing, page) = guest.enter(&text(&link["url"])).await;
    let offered =
        ["standard", "nn", "svix"].into_iter().find(|it| page.contains(&format!(r#""{it}" selected"#)));
    let (url, format) = (app.receiver.url("/new"), choice.or(offered).unwrap());
    guest.submit(&landing, &[("kind", "webhook"), ("name", "New"), ("url", &url), ("format", format)]).await;
    let added = app.api.list(&team.path("/webhooks")).await.remove(0);
    assert_eq!(added["name"], "New");
    app.api.delete(&team.path(&format!("/webhooks/{}", text(&added["id"])))).await.expect(204);
    added.get("format").cloned().unwrap_or("standard".into())
}

async fn a_destination_made_in_the_portal_has_svixs_format(engine: Engine) {
    let mut app = start(engine).await;
    let (team, api) = (shop(&app).await, app.api.clone());
    let portal = async || api.post("/api/v1/auth/app-portal-access/shop", json!({})).await.expect(200);
    assert_eq!(added_format(&app, &team, &portal().await, None).await, "svix");
    assert_eq!(added_format(&app, &team, &portal().await, Some("standard")).await, "standard");

    let owner = json!({"email": "owner@example.com", "role": "owner", "embed": true});
    let link = api.post(&team.path("/console-links"), owner).await.expect(201);
    assert_eq!(added_format(&app, &team, &link, None).await, "standard");
    assert_eq!(team.webhook("/own").await.created["format"], Value::Null);

    for set in ["standard", "nn"] {
        app.set("DEFAULT_FORMAT", set);
        app.restart().await;
        assert_eq!(added_format(&app, &team, &portal().await, None).await, set);
    }
}

async fn a_message_is_kept_for_90_days(engine: Engine) {
    let mut app = start(engine).await;
    app.api.post("/api/v1/app", json!({"name": "Shop", "uid": "shop"})).await.expect(201);
    let mut paths = Vec::new();
    for wait in [2 * DAY, 89 * DAY] {
        let message = json!({"eventType": "order.paid", "payload": {}, "payloadRetentionPeriod": 90});
        let id = text(&app.api.post("/api/v1/app/shop/msg", message).await.expect(202)["id"]);
        paths.push(format!("/api/v1/app/shop/msg/{id}"));
        app.catch_up().await;
        app.advance(wait);
    }
    until("day 91's deletion", async || app.api.get(&paths[0]).await.status == 404).await;
    app.api.get(&paths[1]).await.expect(200);

    app.set("RETAIN_FOR", "30d");
    app.restart().await;
    until("the setting to hold", async || app.api.get(&paths[1]).await.status == 404).await;
}

async fn a_disabled_endpoint_misses_its_messages_until_they_are_replayed(engine: Engine) {
    let app = start(engine).await;
    let (team, since) = (shop(&app).await, json!({"since": (app.now() - MINUTE).to_string()}));
    app.receiver.answer_in_turn("/main", [503, 200].map(Answer::status));
    let owed = team.publish("owed", json!({})).await;
    team.delivery_with(&owed, "attempts", 1).await;

    app.api.patch(MAIN, json!({"disabled": true})).await.expect(200);
    let born_disabled = json!({"url": app.receiver.url("/off"), "disabled": true});
    app.api.post("/api/v1/app/shop/endpoint", born_disabled).await.expect(201);
    let own_path = team.path("/webhooks/ext:main");
    let renamed = app.api.patch(&own_path, json!({"name": "Main", "disabled": true})).await.expect(200);
    app.api.post("/api/v1/app/shop/msg", json!({"eventType": "a", "payload": {}})).await.expect(202);
    team.publish("b", json!({})).await;
    app.sql().await.publish("ext:shop", "c", "{}").await;
    assert_eq!(team.deliveries("").await.len(), 1, "only what it was owed before still waits");
    assert_eq!(renamed["disabled_through"], "svix_api");
    let link = app.api.post("/api/v1/auth/app-portal-access/shop", json!({})).await.expect(200);
    let mut guest = Guest::new(&app);
    let (landing, _) = guest.enter(&text(&link["url"])).await;
    assert_contains(&guest.read(&format!("{landing}/{}", text(&renamed["id"]))).await, "misses new events");

    app.api.patch(&own_path, json!({"disabled": false})).await.expect(200);
    app.api.post(&format!("{MAIN}/recover"), since.clone()).await.expect(202);
    team.settled().await;
    let next = team.publish("next", json!({})).await;
    team.settled().await;
    assert_eq!(app.receiver.event_ids("/main"), [&*owed, &owed, &next]);

    app.api.post(&format!("{MAIN}/replay-missing"), since).await.expect(202);
    team.settled().await;
    assert_eq!((app.receiver.count("/main"), app.receiver.count("/off")), (6, 0));
}

async fn outhooks_own_disabled_goes_on_holding(engine: Engine) {
    let app = start(engine).await;
    let team = shop(&app).await;
    for disabled in [true, false] {
        app.api.patch(MAIN, json!({"disabled": disabled})).await.expect(200);
    }
    app.api.patch(&team.path("/webhooks/ext:main"), json!({"disabled": true})).await.expect(200);
    // An SDK's update sends back every field that it read.
    let whole =
        json!({"url": app.receiver.url("/main"), "uid": "main", "description": "New", "disabled": true});
    app.api.put(MAIN, whole).await.expect(200);
    team.publish("a", json!({})).await;
    app.sql().await.publish("ext:shop", "b", "{}").await;
    app.api.patch(MAIN, json!({"disabled": false})).await.expect(200);
    app.receiver.wait_for("/main", 2).await;
}
