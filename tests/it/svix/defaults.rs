//! Where Svix and Outhook differ, what comes through Svix's API behaves as it did there.
use super::{shop, start};
use crate::console::guest::Guest;
use crate::harness::*;

on_both_engines!(a_destination_made_in_the_portal_has_svixs_format, a_message_is_kept_for_90_days,);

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
