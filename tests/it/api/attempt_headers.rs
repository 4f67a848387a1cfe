//! The headers that a failed attempt keeps, and who sees which.
use super::{key, keys};
use crate::harness::*;

on_both_engines!(a_failed_attempt_keeps_its_headers_but_no_credential, no_kind_or_format_leaves_a_credential);

async fn start(engine: Engine) -> (App, Team) {
    let site = Site::new(engine).await.with("TRANSFORMATIONS", "true").with("SVIX_API", "true");
    let app = site.with("RETRY_BASE", "5h").start().await;
    let team = app.team("acme").await;
    (app, team)
}

async fn attempted(team: &Team) -> Value {
    team.delivery_with(&team.publish("order.paid", json!({})).await, "attempts", 1).await
}

async fn stored(app: &App) -> String {
    format!("{:?}", app.sql().await.rows("SELECT * FROM outhook.attempts").await)
}

async fn a_failed_attempt_keeps_its_headers_but_no_credential(engine: Engine) {
    let (app, team) = start(engine).await;
    let fields = json!({
        "auth": {"type": "basic", "username": "shop", "password": "hush-1"},
        "headers": {"X-Key": "hush-2"},
        "transformation": "function handler(it) { it.headers = {'X-Made': 'hush-' + 3}; return it; }",
    });
    let hook = team.webhook_with("/in?key=hush-4", fields).await;
    let (long, filler) = ("l".repeat(3000), "f".repeat(500));
    let mut answered = vec![
        ("X-Request-Id", "req-1"),
        ("x-request-id", "req-2"),
        ("Set-Cookie", "session=hush-5"),
        ("X-Echo", "hush-1 hush-2 hush-3 hush-4 c2hvcDpodXNoLTE="),
        ("Location", "https://example.com/next?code=hush-6"),
        ("X-Long", &long),
    ];
    answered.extend([("X-Filler", filler.as_str()); 9]);
    app.receiver.answer("/", Answer::reply(401, &answered, ""));
    let delivery = attempted(&team).await;
    let (attempt, sent) = (team.attempts(&delivery).await.remove(0), app.receiver.first("/").await);

    let headers = &attempt["request"]["headers"];
    assert_eq!(keys(headers), sorted(sent.header_names.iter().map(String::as_str)));
    for name in &sent.header_names {
        let is_shown = !["Authorization", "X-Key", "X-Made"].contains(&name.as_str());
        assert_eq!(headers[name], json!(is_shown.then(|| sent.header(name))), "{name}");
    }
    let replied = &attempt["response_headers"];
    assert_eq!(keys(replied), ["content-length", "location", "x-echo", "x-filler", "x-request-id"]);
    assert_eq!(
        [&replied["x-request-id"], &replied["location"]],
        ["req-1, req-2", "https://example.com/next?…"]
    );
    assert_eq!(replied["x-filler"], [filler.as_str(); 3].join(", "));
    let rows = stored(&app).await;
    assert!(!rows.contains("hush") && !rows.contains("c2hvcD"), "{rows}");

    app.receiver.answer("/", Answer::Echo(400));
    let echoed = attempted(&team).await;
    let signature = app.receiver.requests("/")[1].header("webhook-signature").to_owned();
    let owner = team.through(&app.member(&team.id, "owner", true).await).attempts(&echoed).await;
    assert_eq!(owner[0]["request"]["headers"]["webhook-signature"], signature);
    for reader in [key(&app, "read").await, app.member(&team.id, "member", true).await] {
        let attempt = team.through(&reader).attempts(&echoed).await.remove(0);
        assert_eq!(attempt["request"]["headers"]["webhook-id"], echoed["event_id"]);
        assert_contains(&text(&attempt["response"]), "v1,[redacted]");
        assert!(!attempt.to_string().contains(&signature[3..]), "{attempt}");
    }

    let [event, other] =
        [&delivery, &echoed].map(|it| format!("/api/v1/app/acme/msg/{}", text(&it["event_id"])));
    app.api.delete(&format!("{event}/attempt/{}/content", text(&attempt["id"]))).await.expect(204);
    app.api.delete(&format!("{other}/content")).await.expect(204);
    let test = app.api.post(&format!("{}/test", hook.path), json!({})).await.expect(200);
    assert_eq!(keys(&test["request"]["headers"]), keys(headers));
    app.receiver.answer("/", Answer::reply(200, &answered, ""));
    let delivered = team.attempts(&attempted(&team).await).await.remove(0);
    assert_eq!([&delivered["request"]["headers"], &delivered["response_headers"]], [&Value::Null; 2]);
    assert_eq!(app.sql().await.count("outhook.attempts WHERE headers IS NOT NULL").await, 0);
}

async fn no_kind_or_format_leaves_a_credential(engine: Engine) {
    let (app, team) = start(engine).await;
    let format = json!({
        "body": "${data}", "signed": "${body}", "signature": "${digest}", "also_standard": true, "separator": ",",
        "headers": {"Shop-Mac": "${signatures}", "Shop-Url": "${url}", "Shop-Type": "${type}"},
    });
    app.api.put("/v1/formats/shop", format).await.expect(201);
    let auth = json!({"type": "aws", "access_key_id": "AKIAHUSH", "secret_access_key": "hush-1", "session_token": "hush-2"});
    let own = team.webhook_with("/own?key=hush-3", json!({"format": "shop"})).await;
    let bucket = team.webhook_with("/orders", json!({"kind": "s3", "auth": auth})).await;
    let chat = team.slack("hush-4").await;
    app.receiver.answer("/", Answer::reply(500, &[("x-path", "/services/T1/B1/hush-4")], ""));
    app.receiver.answer("/own", Answer::BytesThenClose(Vec::new()));
    app.receiver.answer("/orders", Answer::reply(500, &[("x-token", "hush-2")], ""));
    team.publish("order.paid", json!({})).await;
    let sql = app.sql().await;
    until("the attempts", async || sql.count("outhook.attempts").await == 3).await;

    let rows = stored(&app).await.to_lowercase();
    assert!(!rows.contains("hush"), "{rows}");
    let reader = team.through(&key(&app, "read").await);
    for (hook, withheld) in [
        (own, &["Shop-Mac", "Shop-Url", "webhook-signature"][..]),
        (bucket, &["authorization", "x-amz-meta-webhook-signature", "x-amz-security-token"]),
        (chat, &[]),
    ] {
        let delivery = &team.deliveries(&format!("webhook_id={}", hook.id)).await[0];
        let headers = &reader.attempts(delivery).await[0]["request"]["headers"];
        assert_eq!(
            Vec::from_iter(keys(headers).into_iter().filter(|name| headers[name].is_null())),
            withheld
        );
    }
}
