use crate::harness::*;
use aws_lc_rs::hmac;
use std::process::Command;

on_both_engines!(
    a_standard_delivery_passes_the_official_verifier,
    format_nn_is_signed_with_the_secret_as_written,
    format_svix_passes_the_svix_library,
    data_arrives_byte_for_byte_on_every_attempt,
    recipients_are_fixed_when_the_event_is_published,
    header_names_keep_their_spelling,
    a_secret_with_its_padding_trimmed_signs_the_same,
);

async fn a_standard_delivery_passes_the_official_verifier(engine: Engine) {
    let app = Site::new(engine).await.with("BRAND", "Acme").start().await;
    let team = app.team("acme").await;
    let (hook, other) = (team.webhook("/orders?source=shop").await, team.webhook("/other").await);
    let id = team.publish("order.paid", json!({"order": 7})).await;

    let request = app.receiver.first("/orders").await;
    assert!(request.is_signed_with(hook.secret()));
    assert!(!request.is_signed_with(other.secret()));
    assert_eq!((&*request.method, &*request.path), ("POST", "/orders?source=shop"));
    assert_eq!(request.header("webhook-id"), id);
    assert_eq!(request.header("content-type"), "application/json");
    assert_eq!(request.header("host"), format!("receiver.test:{}", app.receiver.address.port()));
    assert!(request.header("user-agent").starts_with("Acme"));
    assert_eq!(signature_headers(&request), ["webhook-signature"]);

    let created = &app.api.get(&team.path(&format!("/events/{id}"))).await.expect(200)["created_at"];
    let envelope = format!(
        r#"{{"id":"{id}","type":"order.paid","timestamp":{created},"team_id":"{}","data":{{"order":7}}}}"#,
        team.id
    );
    assert_eq!(request.body, envelope);
}

async fn format_nn_is_signed_with_the_secret_as_written(engine: Engine) {
    let app = Site::new(engine).await.with("HEADER_PREFIX", "Acme").start().await;
    let team = app.team("acme").await;
    let secret = "any text, 비밀 too";
    team.webhook_with("/old", json!({"format": "nn", "secret": secret})).await;
    app.receiver.answer_in_turn("/old", [Answer::status(500), Answer::status(200)]);
    let occurred_at = json!("2020-02-03T04:05:06Z");
    let id = team.publish_event(json!({"type": "vm.started", "data": [1], "occurred_at": occurred_at})).await;

    let delivery = team.delivery_with(&id, "status", "delivered").await;
    for request in app.receiver.wait_for("/old", 2).await {
        let signed = format!("{}.{}", request.header("acme-timestamp"), request.body);
        let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()), signed.as_bytes());
        assert_eq!(request.header("acme-signature"), format!("sha256={}", hex::encode(tag)));
        assert_eq!(request.header("acme-delivery-id"), format!("del_{}", text(&delivery["id"])));
        assert_eq!(request.header("acme-event"), "vm.started");
        assert_eq!(signature_headers(&request), ["acme-signature"]);
        let body = request.json();
        assert_eq!(body, json!({"event": "vm.started", "occurred_at": body["occurred_at"], "data": [1]}));
        assert_eq!(time(&body["occurred_at"]), time(&occurred_at));
    }
}

async fn format_svix_passes_the_svix_library(engine: Engine) {
    let app = Site::new(engine).await.with("DEFAULT_FORMAT", "svix").start().await;
    let team = app.team("acme").await;
    let hook = team.webhook("/moved").await;
    team.publish("order.paid", json!({"order": 7})).await;

    let request = app.receiver.first("/moved").await;
    assert_eq!(request.body, r#"{"order":7}"#);
    assert!(request.is_signed_with(hook.secret()));
    let names = ["svix-id", "svix-timestamp", "svix-signature"];
    let headers: Value = names.into_iter().map(|name| (name, request.header(name))).collect();
    let verify =
        "import json, sys, svix; svix.Webhook(sys.argv[1]).verify(sys.argv[2], json.loads(sys.argv[3]))";
    let arguments = ["-c", verify, hook.secret(), &request.body, &headers.to_string()];
    Process::run(Command::new("python3").args(arguments)).await.success();
}

async fn data_arrives_byte_for_byte_on_every_attempt(engine: Engine) {
    let app = App::start(engine).await;
    let team = app.team("acme").await;
    for format in ["standard", "nn", "svix"] {
        team.webhook_with(&format!("/{format}"), json!({"format": format, "retry": "stepped"})).await;
        app.receiver.answer_in_turn(&format!("/{format}"), [Answer::status(503), Answer::status(200)]);
    }
    let data = r#"{"z":1,"a":9007199254740993,"f":2.50,"e":1e3,"s":"x\u0000y", "z" : "\u00e9é\/"}"#;
    app.api
        .send("POST", &team.path("/events"), format!(r#"{{"data":{data},"type":"odd"}}"#))
        .await
        .expect(202);

    let requests = app.receiver.wait_for("/", 6).await;
    for request in requests {
        match &*request.path {
            "/svix" => assert_eq!(request.body, data),
            _ => assert!(request.body.ends_with(&format!(r#""data":{data}}}"#)), "{request:?}"),
        }
    }
}

async fn recipients_are_fixed_when_the_event_is_published(engine: Engine) {
    let app = App::start(engine).await;
    let (team, stranger) = (app.team("acme").await, app.team("globex").await);
    stranger.webhook("/stranger").await;
    team.publish("before.any", json!({})).await;
    team.webhook("/early").await;
    let first = team.publish("between", json!({})).await;
    team.webhook("/late").await;
    let second = team.publish("after.both", json!({})).await;

    team.settled().await;
    app.catch_up().await;
    assert_eq!(app.receiver.event_ids("/early"), sorted([first, second.clone()]));
    assert_eq!(app.receiver.event_ids("/late"), [second]);
    assert_eq!(app.receiver.count("/stranger"), 0);
}

fn signature_headers(request: &Request) -> Vec<&str> {
    request.headers.keys().map(|name| name.as_str()).filter(|name| name.contains("signature")).collect()
}

async fn header_names_keep_their_spelling(engine: Engine) {
    let app = App::start(engine).await;
    let team = app.team("acme").await;
    let headers = json!({"X-Shop-Token": "a", "x-API-key": "b", "user-AGENT": "Mine"});
    team.webhook_with("/nn", json!({"format": "nn", "headers": headers})).await;
    team.webhook_with("/standard", json!({"headers": {"accept": "text/plain"}})).await;
    team.publish("ping", json!({})).await;

    let (nn, standard) = (app.receiver.first("/nn").await, app.receiver.first("/standard").await);
    assert_eq!(
        sorted(nn.header_names.clone()).join(" "),
        "Accept Content-Length Content-Type Host NN-Delivery-Id NN-Event NN-Signature NN-Timestamp \
         X-Shop-Token user-AGENT x-API-key"
    );
    assert_eq!(
        sorted(standard.header_names.clone()).join(" "),
        "Content-Length Content-Type Host User-Agent accept webhook-id webhook-signature webhook-timestamp"
    );
    assert_eq!(
        [nn.header("accept"), nn.header("user-agent"), standard.header("accept")],
        ["*/*", "Mine", "text/plain"]
    );
}

async fn a_secret_with_its_padding_trimmed_signs_the_same(engine: Engine) {
    let app = App::start(engine).await;
    let team = app.team("acme").await;
    let padded = "whsec_AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGw==";
    team.webhook_with("/hook", json!({"secret": padded.trim_end_matches('=')})).await;
    team.publish("ping", json!({})).await;
    assert!(app.receiver.first("/hook").await.is_signed_with(padded));
}
