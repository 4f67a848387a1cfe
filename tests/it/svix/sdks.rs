//! What some of Svix's SDKs send or need, beyond the two that the tests drive.
use super::{SECRET, shop, start};
use crate::harness::*;

const MAIN: &str = "/api/v1/app/shop/endpoint/main";

on_both_engines!(
    each_sdk_gets_a_reply_that_it_can_read,
    a_secret_may_be_bare_base64,
    a_ping_needs_no_event_type,
    a_rate_is_shown_in_16_bits,
);

async fn each_sdk_gets_a_reply_that_it_can_read(engine: Engine) {
    let app = start(engine).await;
    let team = shop(&app).await;
    let message = team.publish("order.paid", json!({})).await;
    team.settled().await;
    let agents = [
        ("svix-libs/1.70.0/java", 204, 204),
        ("svix-libs/1.99.1/kotlin", 204, 202),
        ("svix-libs/2.0.0-rc.1/csharp dotnet/v4.0.30319", 204, 202),
        ("svix-libs/2.6.2/java jre/21.0.4", 204, 202),
        ("svix-libs/2.7.0/java jre/21.0.4", 200, 202),
        ("svix-libs/2.10.0/kotlin kotlin/2.1.0", 200, 202),
        ("svix-libs/1.70.0/javascript", 200, 202),
        ("svix-libs/2.9.1/python", 200, 202),
        ("svix-libs/", 200, 202),
    ];
    for (agent, rotated, resent) in agents {
        let sdk = app.api.with_header("user-agent", agent).with_header("idempotency-key", agent);
        let before = app.api.get(&format!("{MAIN}/secret")).await.body;
        for _ in 0..2 {
            let reply = sdk.post(&format!("{MAIN}/secret/rotate"), json!({})).await;
            let after = app.api.get(&format!("{MAIN}/secret")).await.body;
            assert_ne!(before, after);
            assert_eq!(
                (reply.status, &*reply.body),
                (rotated, if rotated == 200 { &*after } else { "" }),
                "{agent}"
            );
        }
        let resend = format!("/api/v1/app/shop/msg/{message}/endpoint/main/resend");
        assert_eq!(sdk.post(&resend, json!({})).await.status, resent, "{agent}");
    }
}

async fn a_secret_may_be_bare_base64(engine: Engine) {
    let app = start(engine).await;
    let team = app.team("shop").await;
    let (first, second) = (SECRET.strip_prefix("whsec_").unwrap(), "AAECAwQFBgcICQoLDA0ODxAREhMUFRYX");
    let endpoint = json!({"url": app.receiver.url("/main"), "uid": "main", "secret": first});
    app.api.post("/api/v1/app/shop/endpoint", endpoint).await.expect(201);
    let rotate = format!("{MAIN}/secret/rotate");
    for bad in ["not base64", "c2hvcnQ=", ""] {
        app.api.post(&rotate, json!({"key": bad})).await.expect(422);
    }
    let rotated = text(&app.api.post(&rotate, json!({"key": second})).await.expect(200)["key"]);
    assert_eq!(rotated, format!("whsec_{second}"));
    team.publish("order.paid", json!({})).await;
    let request = app.receiver.first("/main").await;
    assert!(request.is_signed_with(SECRET) && request.is_signed_with(&rotated));

    app.api.patch(&team.path("/webhooks/ext:main"), json!({"format": "nn"})).await.expect(200);
    assert_eq!(app.api.post(&rotate, json!({"key": first})).await.expect(200)["key"], first);
}

async fn a_ping_needs_no_event_type(engine: Engine) {
    let app = start(engine).await;
    shop(&app).await;
    let sent =
        app.api.post(&format!("{MAIN}/send-example"), json!({"eventType": "svix.ping"})).await.expect(202);
    assert_eq!((&sent["eventType"], &sent["payload"]), (&json!("svix.ping"), &json!({"success": true})));
    let request = app.receiver.first("/main").await;
    assert!(request.is_signed_with(SECRET) && request.json() == sent["payload"]);
}

async fn a_rate_is_shown_in_16_bits(engine: Engine) {
    let app = start(engine).await;
    let main = shop(&app).await.path("/webhooks/ext:main");
    app.api.patch(&main, json!({"rate_limit": 100_000})).await.expect(200);
    assert_eq!(app.api.get(MAIN).await.expect(200)["throttleRate"], 65_535);
}
