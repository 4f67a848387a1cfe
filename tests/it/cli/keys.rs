//! Changing the secret key, and the mistakes that can be made on the way.
use crate::console::guest::Guest;
use crate::harness::*;

on_both_engines!(
    it_does_not_start_without_a_key_that_rows_need,
    a_key_that_wrote_nothing_is_not_needed,
    a_process_cannot_write_under_a_retired_key,
    a_rekey_keeps_replies_and_notices,
    a_list_fails_rather_than_leave_a_row_out
);

const NEW_KEY: &str = "bmV3bmV3bmV3bmV3bmV3bmV3bmV3bmV3bmV3bmV3bmU=";

fn use_keys(site: &mut Site, current: &str, previous: &str) {
    site.set("SECRET_KEY", current);
    site.set("PREVIOUS_SECRET_KEY", previous);
}

async fn it_does_not_start_without_a_key_that_rows_need(engine: Engine) {
    let mut app = App::start(engine).await;
    let team = app.team("acme").await;
    let (edited, _) = (team.webhook("/edited").await, team.webhook("/untouched").await);
    use_keys(&mut app, NEW_KEY, SECRET_KEY);
    app.restart().await;
    app.api.patch(&edited.path, json!({"name": "Edited"})).await.expect(200);
    app.server.terminate().await.success();

    for only in [SECRET_KEY, NEW_KEY] {
        use_keys(&mut app, only, "");
        for command in ["token", "serve"] {
            assert_contains(&app.run(&[command]).await.failure(), "OUTHOOK_PREVIOUS_SECRET_KEY");
        }
    }
    // The way back is a change of keys like any other.
    use_keys(&mut app, SECRET_KEY, NEW_KEY);
    app.run(&["rekey"]).await.success();
    use_keys(&mut app, SECRET_KEY, "");
    app.restart().await;
    assert_eq!(app.api.list(&team.path("/webhooks")).await.len(), 2);
}

async fn a_key_that_wrote_nothing_is_not_needed(engine: Engine) {
    let mut app = App::start(engine).await;
    let hook = app.team("acme").await.webhook("/hook").await;
    for (current, previous) in [(NEW_KEY, SECRET_KEY), (SECRET_KEY, "")] {
        use_keys(&mut app, current, previous);
        app.restart().await;
        app.api.get(&hook.path).await.expect(200);
    }
}

async fn a_process_cannot_write_under_a_retired_key(engine: Engine) {
    let site = Site::new(engine).await.with("SVIX_API", "true").with("TRANSFORMATIONS", "true");
    // It reads what the new key has sealed, so only the retirement stops it.
    let mut app = site.with("PREVIOUS_SECRET_KEY", NEW_KEY).start().await;
    let team = app.team("acme").await;
    let script = "function handler(webhook) { webhook.payload.by = 'script'; return webhook; }";
    let hook = team.webhook_with("/hook", json!({"transformation": script})).await;
    use_keys(&mut app, NEW_KEY, SECRET_KEY);
    app.run(&["rekey"]).await.success();

    let new = json!({"kind": "webhook", "name": "New", "url": app.receiver.url("/new")});
    app.api.post(&team.path("/webhooks"), new).await.expect(503);
    app.api.patch(&hook.path, json!({"name": "Edited"})).await.expect(503);
    app.api.delete(&hook.path).await.expect(503);
    app.api
        .with_header("idempotency-key", "one")
        .post("/api/v1/app", json!({"name": "Shop"}))
        .await
        .expect(503);
    app.api.get("/readyz").await.expect(503);
    assert_contains(&app.server.logs(), "OUTHOOK_SECRET_KEY was retired");
    let event = team.publish("order.paid", json!({})).await;
    app.receiver.first("/hook").await;

    use_keys(&mut app, SECRET_KEY, NEW_KEY);
    assert_contains(&app.run(&["serve"]).await.failure(), "OUTHOOK_SECRET_KEY was retired");
    use_keys(&mut app, NEW_KEY, "");
    app.server.kill();
    if engine == Engine::Postgres {
        app.sql().await.execute("UPDATE outhook.leases SET expires_at = 0; DELETE FROM outhook.nodes").await;
    }
    app.restart().await;
    assert_eq!(app.api.list(&team.path("/webhooks")).await.len(), 1);
    let attempts = team.attempts(&team.delivery_with(&event, "status", "delivered").await).await;
    assert!(
        attempts.iter().all(|attempt| attempt.to_string().contains(r#"\"by\":\"script\""#)),
        "{attempts:?}"
    );
}

#[tokio::test]
async fn a_rekey_does_not_wait_for_those_who_write_under_the_new_key() {
    let mut app = App::start(Engine::Postgres).await;
    use_keys(&mut app, NEW_KEY, SECRET_KEY);
    app.restart().await;
    app.team("acme").await.webhook("/hook").await;
    // On busy servers some transaction always holds this lock.
    let writer = app.sql().await;
    assert_eq!(writer.count("outhook.secret_keys").await, 1);
    writer.begin().await;
    writer.execute("SELECT FROM outhook.secret_keys FOR SHARE").await;
    app.run(&["rekey"]).await.success();
}

async fn a_rekey_keeps_replies_and_notices(engine: Engine) {
    let mut app = Site::new(engine).await.with("SVIX_API", "true").start().await;
    let once = app.api.with_header("idempotency-key", "one");
    let first = once.post("/api/v1/app", json!({"name": "Shop"})).await.expect(201);
    let mut operator = Guest::with_token(&app, OPERATOR_TOKEN).await;
    operator.get("/console/keys").await;
    let redirect = operator.post("/console/keys", &[("name", "Made before"), ("scope", "monitor")]).await;

    use_keys(&mut app, NEW_KEY, SECRET_KEY);
    app.run(&["rekey"]).await.success();
    use_keys(&mut app, NEW_KEY, "");
    app.restart().await;
    assert_eq!(once.post("/api/v1/app", json!({"name": "Shop"})).await.json(), first);
    assert_contains(&operator.follow(&redirect).await.body, r#"id="secret""#);
}

async fn a_list_fails_rather_than_leave_a_row_out(engine: Engine) {
    let app = Site::new(engine).await.with("SVIX_API", "true").start().await;
    let (team, other, sql) = (app.team("acme").await, app.team("other").await, app.sql().await);
    let (damaged, sound) = (team.webhook("/damaged").await, team.webhook("/sound").await);
    other.webhook("/other").await;
    team.publish("order.paid", json!({})).await;
    team.settled().await;
    let delivery = text(&team.deliveries("").await[0]["id"]);

    let moved = format!(
        "destinations SET sealed = (SELECT sealed FROM outhook.destinations WHERE id = '{}') WHERE id = '{}'",
        sound.id, damaged.id
    );
    let svix = |rest: &str| format!("/api/v1/app/acme/{rest}");
    let attempts = [
        team.path(&format!("/deliveries/{delivery}/attempts")),
        svix(&format!("attempt/endpoint/{}", sound.id)),
    ];
    for (damage, lists) in [
        ("attempts SET shape = 'unknown'", attempts.to_vec()),
        ("audit SET changes = '['", vec![team.path("/audit")]),
        ("deliveries SET destination_id = 'nowhere'", vec![team.path("/deliveries")]),
        (&moved, vec![team.path("/webhooks"), svix("endpoint")]),
    ] {
        for list in &lists {
            app.api.get(list).await.expect(200);
        }
        sql.execute(&format!("UPDATE outhook.{damage}")).await;
        for list in &lists {
            assert_eq!(app.api.get(list).await.status, 500, "{list}");
        }
    }
    assert_contains(&app.server.logs(), &format!("no key opens destination {}", damaged.id));
    assert_eq!(app.api.list(&other.path("/webhooks")).await.len(), 1);
    app.api.delete(&damaged.path).await.expect(204);
    assert_eq!(app.api.list(&team.path("/webhooks")).await.len(), 1);
}
