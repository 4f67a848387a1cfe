//! Kinds `s3`, `eventbridge` and `kinesis`.
use super::{Aws, temporary_key, test};
use crate::harness::*;

on_both_engines!(
    botocore_reads_back_what_each_kind_was_sent,
    aws_destinations_outlast_rekey_and_lose_their_keys_to_detach
);

async fn botocore_reads_back_what_each_kind_was_sent(engine: Engine) {
    let mut site = Site::new(engine).await;
    let aws = Aws::beside(&mut site).await;
    let app = site.start().await;
    let (team, host) = (app.team("acme").await, "orders.s3.eu-west-1.amazonaws.com");
    app.dns.set(host, &["127.0.0.1"]);
    let mut secrets = Vec::new();
    for url in [aws.url("/orders/by path/주문+a=b/"), aws.url("/by host/é(1)").replace("127.0.0.1", host)]
    {
        let hook = team.webhook_with("", json!({"kind": "s3", "url": url, "auth": temporary_key()})).await;
        secrets.insert(0, hook.secret().to_owned());
    }
    let bus = team.webhook_with("", aws.destination("eventbridge", &temporary_key())).await;
    assert_eq!(bus.created["auth"], json!({"type": "aws", "access_key_id": "AKIATEMPORARY"}));
    assert_eq!([&bus.created["target"], &bus.created["secret"]], [&json!("orders"), &Value::Null]);
    let stream = team.webhook_with("", aws.destination("kinesis", &temporary_key())).await;

    let id = team.publish("order.paid", json!({"note": "한😀"})).await;
    let day = time(&app.api.get(&team.path(&format!("/events/{id}"))).await.expect(200)["created_at"])
        .strftime("%Y/%m/%d");
    let mut objects = aws.wait_for("object", 2).await;
    objects.sort_by_key(|object| text(&object["key"]));
    for ((object, prefix), secret) in objects.iter().zip(["by host/é(1)", "by path/주문+a=b"]).zip(secrets)
    {
        assert_eq!(object["key"], format!("{prefix}/{day}/{id}.json"));
        let metadata = object["metadata"].as_object().unwrap().iter();
        let headers =
            metadata.map(|(name, value)| (name.parse().unwrap(), text(value).parse().unwrap())).collect();
        standardwebhooks::Webhook::new(&secret)
            .unwrap()
            .verify(text(&object["body"]).as_bytes(), &headers)
            .unwrap();
    }
    let body: Value = serde_json::from_str(&text(&objects[0]["body"])).unwrap();
    assert_eq!(body["data"]["note"], "한😀");
    let entry = &aws.wait_for("message", 1).await[0]["body"];
    assert_eq!(
        [&entry["source"], &entry["detail-type"], &entry["detail"]],
        [&json!("Outhook"), &json!("order.paid"), &body]
    );
    assert_eq!(aws.wait_for("record", 1).await, [json!({"what": "record", "key": id, "body": body})]);

    let arn = "arn:aws:kinesis:eu-west-1:123456789012:stream/orders";
    app.api.patch(&stream.path, json!({"target": arn, "ordered": true})).await.expect(200);
    for n in 0..5 {
        team.publish_event(json!({"type": "order.paid", "data": {"n": n}, "ordering_key": "주문 7"})).await;
    }
    for (n, record) in aws.wait_for("record", 6).await[1..].iter().enumerate() {
        assert_eq!([&record["key"], &record["body"]["data"]["n"]], [&json!("주문 7"), &json!(n)]);
    }
    assert_contains(&app.api.list(&team.path("/audit")).await[0].to_string(), arn);
}

fn at_receiver(kind: &str) -> Value {
    json!({"kind": kind, "auth": temporary_key(), "target": (kind != "s3").then_some("orders")})
}

#[tokio::test]
async fn an_entry_that_a_200_does_not_take_is_a_failed_attempt() {
    let app = App::start(Engine::Sqlite).await;
    let refused = |code| json!({"FailedEntryCount": 1, "Entries": [{"ErrorCode": code}]}).to_string();
    for (n, (body, code, status, waiting_for)) in [
        (refused("InternalFailure"), "entry_refused", "pending", Some("backoff")),
        (refused("ThrottlingException"), "throttled", "pending", Some("retry_after")),
        (refused("AccessDeniedException"), "access_denied", "pending", Some("backoff")),
        (refused("MalformedDetail"), "entry_refused", "failed", None),
        (r#"{"FailedEntry"#.into(), "entry_refused", "pending", Some("backoff")),
    ]
    .into_iter()
    .enumerate()
    {
        let team = app.team(&format!("team-{n}")).await;
        app.receiver.answer("/", Answer::reply(200, &[], body));
        team.webhook_with("", at_receiver("eventbridge")).await;
        let delivery = team.delivery_with(&team.publish("ping", json!({})).await, "attempts", 1).await;
        let found = ["last_status", "last_error_code", "status", "waiting_for"].map(|field| &delivery[field]);
        assert_eq!(json!(found), json!([200, code, status, waiting_for]));
    }
}

#[tokio::test]
async fn what_one_event_breaks_fails_that_delivery_alone_and_shows_in_a_preview() {
    let app = App::start(Engine::Sqlite).await;
    let wordy = json!({"headers": {"Sig": "${signatures}", "Type": "${type}".repeat(10)}});
    app.api.put("/v1/formats/wordy", wordy).await.expect(201);
    app.receiver.answer("/", Answer::reply(200, &[], r#"{"FailedEntryCount":0}"#));
    let large = json!({"text": "x".repeat((1 << 20) - 20)});
    for (n, (kind, format, event_type, data, cause)) in [
        ("eventbridge", "svix", "a".into(), json!([1]), "not a JSON object"),
        ("eventbridge", "standard", "a".repeat(129), json!({}), "128 characters"),
        ("eventbridge", "standard", "a".into(), large.clone(), "1 MiB"),
        ("kinesis", "standard", "a".into(), large, "1 MiB"),
        ("s3", "wordy", "a".repeat(255), json!({}), "2 KB"),
    ]
    .into_iter()
    .enumerate()
    {
        let (team, mut fields) = (app.team(&format!("team-{n}")).await, at_receiver(kind));
        fields["format"] = format.into();
        let (hook, id) = (team.webhook_with("", fields).await, team.publish(&event_type, data).await);
        assert_contains(&text(&team.delivery_with(&id, "status", "failed").await["last_error"]), cause);
        let preview = app.api.post(&format!("{}/preview", hook.path), json!({"event_id": id})).await;
        assert_contains(&text(&preview.expect(200)["error"]), cause);
        team.delivery_with(&team.publish("a", json!({})).await, "status", "delivered").await;
    }
}

#[tokio::test]
async fn what_a_kind_can_never_carry_is_refused_when_it_is_saved() {
    let app = App::start(Engine::Sqlite).await;
    let (team, headers) = (app.team("acme").await, json!({"A": "${signatures}", "B": "${signatures}"}));
    let long = json!({"algorithm": "hmac-sha512", "separator": ",", "headers": headers});
    app.api.put("/v1/formats/long", long).await.expect(201);
    app.api.put("/v1/formats/list", json!({"body": " [${data}]", "headers": headers})).await.expect(201);
    let role = json!({"type": "aws_role", "role_arn": "arn:aws:iam::123456789012:role/events"});
    for (kind, change, field) in [
        ("s3", json!({"format": "long"}), "format"),
        ("s3", json!({"format": "svix", "key_type": "ed25519"}), "format"),
        ("s3", json!({"target": "orders"}), "target"),
        ("s3", json!({"region": "eu/west"}), "region"),
        ("s3", json!({"auth": role}), "auth.type"),
        ("eventbridge", json!({"format": "list"}), "format"),
        ("eventbridge", json!({"target": null}), "target"),
        ("kinesis", json!({"url": app.receiver.url("/orders")}), "url"),
        ("kinesis", json!({"key_type": "hmac"}), "key_type"),
        ("kinesis", json!({"auth": null}), "auth"),
        ("webhook", json!({"auth": null, "target": null, "region": "eu-west-1"}), "region"),
    ] {
        let mut body = at_receiver(kind);
        (body["name"], body["url"]) = (json!("AWS"), json!(app.receiver.url("")));
        body.as_object_mut().unwrap().extend(change.as_object().unwrap().clone());
        let refusal = app.api.post(&team.path("/webhooks"), body).await.expect(422);
        assert_eq!(refusal["error"]["field"], field, "{kind} {change}");
    }

    let hook = team.webhook_with("", json!({"kind": "s3", "format": "svix", "auth": temporary_key()})).await;
    let rotate = async |body| app.api.post(&format!("{}/rotate-secret", hook.path), body).await;
    rotate(json!({"key_type": "ed25519"})).await.expect(422);
    for _ in 0..10 {
        rotate(json!({})).await.expect(200);
    }
    assert_eq!(test(&app, &hook).await["status"], 200);
    assert_eq!(app.receiver.first("/").await.header("x-amz-meta-svix-signature").split(' ').count(), 11);
}

#[tokio::test]
async fn an_object_is_shown_as_it_is_put_and_its_refusal_keeps_no_session_token() {
    let app = Site::new(Engine::Sqlite).await.with("SVIX_API", "true").start().await;
    let team = app.team("acme").await;
    let hook = team.webhook_with("/orders/a b", at_receiver("s3")).await;
    let preview = app.api.post(&format!("{}/preview", hook.path), json!({})).await.expect(200);
    assert_eq!(preview["request"]["method"], "PUT");
    assert_contains(&text(&preview["request"]["url"]), &app.receiver.url("/orders/a%20b/20"));

    let token = text(&temporary_key()["session_token"]);
    let hex = Vec::from_iter(token.bytes().map(|byte| format!("{byte:02x}"))).join(" ");
    app.receiver.answer(
        "/",
        Answer::reply(403, &[], format!("<Request>{token}</Request><Bytes>0a {hex} 0a</Bytes>")),
    );
    let delivery = team.delivery_with(&team.publish("ping", json!({})).await, "attempts", 1).await;
    let attempt = team.attempts(&delivery).await[0].to_string();
    assert_contains(&attempt, "<Request>[redacted]</Request><Bytes>0a [redacted] 0a</Bytes>");
    assert_contains(&attempt, r#""PUT""#);
    app.api
        .delete(&format!("/api/v1/app/acme/msg/{}/content", text(&delivery["event_id"])))
        .await
        .expect(204);
    let erased = team.attempts(&delivery).await[0].to_string();
    assert!(erased.contains("[erased]") && erased.contains(r#""PUT""#), "{erased}");
    assert_eq!(app.api.get("/api/v1/app/acme/endpoint").await.expect(200)["data"], json!([]));
}

async fn aws_destinations_outlast_rekey_and_lose_their_keys_to_detach(engine: Engine) {
    let mut app = App::start(engine).await;
    let mut fields = at_receiver("kinesis");
    fields["region"] = "eu-north-1".into();
    let hook = app.team("acme").await.webhook_with("", fields).await;
    app.server.terminate().await.success();
    app.set("PREVIOUS_SECRET_KEY", SECRET_KEY);
    app.set("SECRET_KEY", "bmV3bmV3bmV3bmV3bmV3bmV3bmV3bmV3bmV3bmV3bmU=");
    app.run(&["rekey"]).await.success();
    app.unset("PREVIOUS_SECRET_KEY");
    app.restart().await;
    test(&app, &hook).await;
    let request = app.receiver.first("/").await;
    assert_eq!(request.header("x-amz-security-token"), temporary_key()["session_token"]);
    assert_contains(request.header("authorization"), "/eu-north-1/kinesis/");

    app.server.terminate().await.success();
    app.run(&["detach", "--yes"]).await.success();
    app.restart().await;
    let left = app.api.patch(&hook.path, json!({"name": "Detached"})).await.expect(200);
    assert_eq!(json!([left["url"], left["auth"], left["target"]]), json!([null, null, "orders"]));
}
