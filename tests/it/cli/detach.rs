//! `outhook detach`.
use crate::console::guest::Guest;
use crate::fixtures;
use crate::harness::*;
use std::fs::File;

on_both_engines!(
    a_database_whose_key_is_lost_can_be_used_again,
    a_detached_destination_needs_a_url_before_it_is_enabled,
    detaching_asks_first_and_refuses_a_running_server,
    an_earlier_format_can_be_detached_without_its_key
);

const NEW_KEY: &str = "bmV3bmV3bmV3bmV3bmV3bmV3bmV3bmV3bmV3bmV3bmU=";

/// Gives the new operator token.
async fn detach(site: &Site) -> String {
    site.run(&["detach", "--yes"]).await.success().trim_end().into()
}

async fn a_database_whose_key_is_lost_can_be_used_again(engine: Engine) {
    let site = Site::new(engine).await.with("SVIX_API", "true").with("TRANSFORMATIONS", "true");
    let mut app = site.start().await;
    let team = app.team("acme").await;
    let script =
        "function handler(webhook) { webhook.url += '?key=1'; webhook.payload.key = 2; return webhook; }";
    let fields = json!({"headers": {"x-key": "3"}, "transformation": script, "description": "Kept"});
    let (hook, pulled) = (team.webhook_with("/first", fields).await, team.pulled(json!({})).await);
    let sent = team.publish("order.paid", json!({"n": 1})).await;
    until("a delivery", async || team.deliveries("status=delivered").await.len() == 1).await;
    app.api.patch(&hook.path, json!({"url": app.receiver.url("/second")})).await.expect(200);
    let once = app.api.with_header("idempotency-key", "one");
    let kept = once.post("/api/v1/app", json!({"name": "Shop"})).await.expect(201);
    let (member, mut guest) =
        (app.member("ext:acme", "owner", true).await, Guest::with_token(&app, OPERATOR_TOKEN).await);
    app.server.terminate().await.success();
    app.sql().await.publish("ext:acme", "order.unfiled", "{}").await;

    app.set("SECRET_KEY", NEW_KEY);
    assert_contains(&app.run(&["serve"]).await.failure(), "outhook detach");
    let token = detach(&app).await;
    app.restart().await;

    assert_eq!(app.api.with_token(&token).list("/v1/keys").await.len(), 1);
    member.get("/v1/me").await.expect(401);
    app.api.with_token(pulled.token()).post(&format!("{}/pull", pulled.path), json!({})).await.expect(401);
    assert!(!guest.is_signed_in().await);
    assert_ne!(once.post("/api/v1/app", json!({"name": "Shop"})).await.expect(201)["id"], kept["id"]);
    let now = app.api.get(&hook.path).await.expect(200);
    assert_eq!((&now["disabled"], &now["description"]), (&json!(true), &json!("Kept")));
    assert!(["url", "headers", "transformation"].iter().all(|field| now.get(field).is_none()), "{now}");
    assert_eq!((team.deliveries("status=cancelled").await.len(), team.deliveries("").await.len()), (3, 4));
    let attempts = team.attempts(&team.deliveries("status=delivered").await[0]).await;
    assert_eq!((&attempts[0]["status"], &attempts[0]["url"]), (&json!(200), &Value::Null));
    assert_eq!(
        app.api.get(&team.path(&format!("/events/{sent}"))).await.expect(200)["data"],
        json!({"n": 1})
    );
    assert_eq!(app.api.list("/v1/audit?action=database.detached").await.len(), 1);

    // What was cancelled can be sent to the new URL.
    app.api
        .patch(&hook.path, json!({"url": app.receiver.url("/third"), "disabled": false}))
        .await
        .expect(200);
    let secret = app.api.post(&format!("{}/rotate-secret", hook.path), json!({})).await.expect(200);
    let cancelled = team.deliveries(&format!("status=cancelled&webhook_id={}", hook.id)).await.remove(0);
    let retry = team.path(&format!("/deliveries/{}/retry", text(&cancelled["id"])));
    assert!(app.api.send("POST", &retry, "").await.status < 300);
    let request = app.receiver.first("/third").await;
    assert!(request.is_signed_with(&text(&secret["secret"])) && !request.is_signed_with(hook.secret()));
    assert_eq!(app.receiver.count("/second"), 0);

    app.api.patch(&pulled.path, json!({"disabled": false})).await.expect(200);
    let token = app.api.send("POST", &format!("{}/rotate-token", pulled.path), "").await.expect(200);
    let consumer = app.api.with_token(&text(&token["token"]));
    consumer.post(&format!("{}/pull", pulled.path), json!({})).await.expect(200);
}

async fn a_detached_destination_needs_a_url_before_it_is_enabled(engine: Engine) {
    let mut app = Site::new(engine).await.with("SVIX_API", "true").start().await;
    let team = app.team("acme").await;
    let auth = json!({"type": "aws", "access_key_id": "AKIA", "secret_access_key": "secret"});
    let queue = team.webhook_with("/1/orders", json!({"kind": "sqs", "auth": auth})).await;
    let hooks = [team.webhook("/hook").await, team.slack("token").await, queue];
    for _ in 0..3 {
        app.api.post(&format!("{}/rotate-secret", hooks[0].path), json!({})).await.expect(200);
    }
    app.server.terminate().await.success();
    detach(&app).await;
    app.restart().await;

    let event = team.publish("order.paid", json!({})).await;
    let mut operator = Guest::with_token(&app, OPERATOR_TOKEN).await;
    let page = |hook: &Hook| format!("/console/teams/{}/webhooks/{}", team.id, hook.id);
    for hook in &hooks {
        app.api.patch(&hook.path, json!({"name": "Renamed"})).await.expect(200);
        assert_contains(
            &app.api.patch(&hook.path, json!({"disabled": false})).await.expect(422).to_string(),
            "give url",
        );
        app.api.send("POST", &format!("{}/test", hook.path), "").await.expect(409);
        assert_contains(&operator.read(&page(hook)).await, "removed its URL and credentials");
        assert_contains(&operator.edit(&page(hook), &[("disabled", "")]).await.body, "Enter a URL first");
    }
    let endpoint = format!("/api/v1/app/acme/endpoint/{}", hooks[0].id);
    assert_eq!(app.api.get(&endpoint).await.expect(200)["url"], "");
    app.api.patch(&endpoint, json!({"disabled": false})).await.expect(422);
    app.catch_up().await;
    assert_eq!(team.deliveries("status=pending").await.len(), 3);

    let url = app.receiver.url("/new");
    assert_eq!(operator.edit(&page(&hooks[0]), &[("url", &url), ("disabled", "")]).await.status, 303);
    let request = app.receiver.first("/new").await;
    assert_eq!(request.json()["id"], event);
    assert_eq!(request.header("webhook-signature").split(' ').count(), 1, "no old secret is left");
    assert_eq!(["/hook", "/services", "/1/orders"].map(|path| app.receiver.count(path)), [0; 3]);
}

async fn detaching_asks_first_and_refuses_a_running_server(engine: Engine) {
    let mut app = App::start(engine).await;
    let hook = app.team("acme").await.webhook("/hook").await;
    app.catch_up().await;
    assert_contains(&app.run(&["detach", "--yes"]).await.failure(), "a server is using this database");
    app.server.terminate().await.success();

    let answer = async |app: &App, answer: &str| {
        std::fs::write(app.path("answer"), answer).unwrap();
        Process::spawn(app.command(&["detach"]).stdin(File::open(app.path("answer")).unwrap())).wait().await
    };
    for no in ["", "no\n"] {
        assert_contains(&answer(&app, no).await.failure(), "nothing was changed");
    }
    app.restart().await;
    assert_eq!(app.api.get(&hook.path).await.expect(200)["url"], hook.created["url"]);
    app.server.terminate().await.success();
    answer(&app, "yes\n").await.success();
    assert_eq!(app.sql().await.count("outhook.destinations WHERE NOT disabled").await, 0);
}

async fn an_earlier_format_can_be_detached_without_its_key(engine: Engine) {
    for version in fixtures::FORMATS {
        let site = fixtures::restored(engine, version).await.with("SECRET_KEY", NEW_KEY);
        site.run(&["migrate"]).await.success();
        detach(&site).await;
        let (sql, app) = (site.sql().await, site.start().await);
        let all = sql.rows("SELECT team_id, id FROM outhook.destinations").await;
        assert!(!all.is_empty());
        for row in all {
            let hook = app.api.get(&format!("/v1/teams/{}/webhooks/{}", row[0], row[1])).await.expect(200);
            assert!(
                hook["disabled"] == true && hook.get("url").or(hook.get("transformation")).is_none(),
                "{hook}"
            );
        }
        assert_eq!(
            sql.count("outhook.transformed_requests WHERE coalesce(body, sealed_body) IS NOT NULL").await,
            0
        );
    }
}

#[tokio::test]
async fn a_lost_key_file_is_made_anew() {
    let mut app = Site::new(Engine::Sqlite).await.without("SECRET_KEY").start().await;
    let hook = app.team("acme").await.webhook("/hook").await;
    app.server.terminate().await.success();
    std::fs::remove_file(app.path("outhook.db.key")).unwrap();
    assert_contains(&app.run(&["serve"]).await.failure(), "outhook detach");
    detach(&app).await;
    app.restart().await;
    app.api.get(&hook.path).await.expect(200);
}
