//! When a key ends, and when it was last used.
use super::{acme, invalid};
use crate::console::guest::Guest;
use crate::harness::*;

on_both_engines!(a_key_and_its_sessions_end_at_its_expiry, a_keys_use_is_noted_once_an_hour);

async fn a_key_and_its_sessions_end_at_its_expiry(engine: Engine) {
    let app = App::start(engine).await;
    let new =
        |at: jiff::Timestamp| json!({"name": "Short", "scope": "operator", "expires_at": at.to_string()});
    invalid(&app.api.post("/v1/keys", new(app.now() - SECOND)).await, "expires_at");
    let key = app.api.post("/v1/keys", new(app.now() + HOUR)).await.expect(201);
    let entry = &app.api.list("/v1/audit?action=key.created").await[0];
    assert_eq!(entry["changes"]["expires_at"]["to"], key["expires_at"]);
    let (mut guest, client) =
        (Guest::with_token(&app, &text(&key["token"])).await, app.api.with_token(&text(&key["token"])));
    assert_contains(&guest.read("/console/keys").await, "Expires <time");
    client.get("/v1/me").await.expect(200);

    app.advance(HOUR);
    client.get("/v1/me").await.expect(401);
    assert!(!guest.is_signed_in().await);
    assert_contains(
        &Guest::with_token(&app, OPERATOR_TOKEN).await.read("/console/keys").await,
        "Expired <time",
    );
}

async fn a_keys_use_is_noted_once_an_hour(engine: Engine) {
    let (app, team) = acme(engine).await;
    let next_hour = || jiff::Timestamp::from_second((app.now().as_second() / 3600 + 1) * 3600).unwrap();
    let key = app.api.post("/v1/keys", json!({"name": "Shop", "scope": "publish"})).await.expect(201);
    assert_eq!(key["last_used_at"], Value::Null);
    let publisher = team.through(&app.api.with_token(&text(&key["token"])));
    for _ in 0..2 {
        let hour = next_hour();
        app.advance_to(hour + 10 * MINUTE);
        until("the key's use", async || {
            publisher.publish("order.paid", json!({})).await;
            let used = app.api.list("/v1/keys").await[0]["last_used_at"].take();
            !used.is_null() && time(&used) == hour
        })
        .await;
    }
    assert_eq!(app.api.list("/v1/audit?action=key.updated").await, [] as [Value; 0]);
}
