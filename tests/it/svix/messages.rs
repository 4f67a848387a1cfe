//! What the SDKs' own calls leave untried: races, restarts, sizes and bad input.
use super::{shop, start};
use crate::harness::*;
use futures_util::future::join_all;
use std::collections::BTreeSet;

const MESSAGES: &str = "/api/v1/app/shop/msg";

on_both_engines!(
    a_raw_payload_is_pulled_with_the_headers_that_a_webhook_gets,
    requests_under_one_key_act_once_on_any_process_for_twelve_hours,
    paging_meets_every_message_once_whether_or_not_it_is_filed,
    an_erased_payload_is_never_sent,
    bad_input_is_refused_in_svixs_shape,
    a_script_that_is_switched_off_is_kept,
    deprecated_routes_are_served,
);

async fn requests_under_one_key_act_once_on_any_process_for_twelve_hours(engine: Engine) {
    let app = start(engine).await;
    let (team, second) = (shop(&app).await, app.serve().await);
    let apis = [&app.api, &second.api].map(|api| api.with_header("idempotency-key", "key"));
    let requests = [
        (MESSAGES, json!({"eventType": "a", "payload": {}})),
        ("/api/v1/app/shop/endpoint", json!({"url": app.receiver.url("/once")})),
    ];
    let mut firsts = Vec::new();
    for (path, body) in &requests {
        let replies = join_all(apis.iter().cycle().take(10).map(|api| api.post(path, body.clone()))).await;
        assert!(
            replies.iter().all(|reply| reply.status < 300 && reply.body == replies[0].body),
            "{replies:?}"
        );
        firsts.push(replies[0].json()["id"].clone());
    }
    assert_eq!(app.api.list(&team.path("/events")).await.len(), 1);
    assert_eq!(app.api.list(&team.path("/webhooks")).await.len(), 2);

    app.advance(13 * HOUR);
    for ((path, body), first) in requests.into_iter().zip(firsts) {
        let id = apis[0].post(path, body).await.json()["id"].clone();
        assert!(id.is_string() && id != first);
    }
}

async fn paging_meets_every_message_once_whether_or_not_it_is_filed(engine: Engine) {
    let app = start(engine).await;
    let team = shop(&app).await;
    app.api.patch(&team.path("/webhooks/ext:main"), json!({"disabled": true})).await.expect(200);
    let mut published = BTreeSet::new();
    for list in [MESSAGES, "/api/v1/app/shop/endpoint/main/msg"].repeat(2) {
        published.extend(team.publish_many(300).await);
        let (mut seen, mut iterator) = (Vec::new(), String::new());
        loop {
            let page = app.api.get(&format!("{list}?limit=70&iterator={iterator}")).await.expect(200);
            seen.extend(page["data"].as_array().unwrap().iter().map(|message| text(&message["id"])));
            if page["done"] == true {
                break;
            }
            iterator = text(&page["iterator"]);
        }
        assert_eq!(sorted(seen), Vec::from_iter(published.iter().cloned()), "{list}");
    }
}

async fn an_erased_payload_is_never_sent(engine: Engine) {
    let app = start(engine).await;
    let team = shop(&app).await;
    let main = &team.path("/webhooks/ext:main");
    app.api.patch(main, json!({"disabled": true})).await.expect(200);
    let large = json!({"eventType": "a", "payload": {"card": "4".repeat(1_000_000)}});
    let id = text(&app.api.post(MESSAGES, large).await.expect(202)["id"]);
    app.api.delete(&format!("{MESSAGES}/{id}/content")).await.expect(204);
    app.api.patch(main, json!({"disabled": false})).await.expect(200);

    let delivery = team.delivery_with(&id, "status", "failed").await;
    assert_contains(&text(&delivery["last_error"]), "erased");
    assert_eq!(app.receiver.count("/main"), 0);
    assert_eq!(app.api.get(&team.path(&format!("/events/{id}"))).await.expect(200)["data"], Value::Null);
}

async fn bad_input_is_refused_in_svixs_shape(engine: Engine) {
    let app = start(engine).await;
    shop(&app).await;
    let with = |name: &str, value: Value| json!({"eventType": "a", "payload": {}, name: value});
    let raw = |content_type| json!({"rawPayload": "x", "headers": {"content-type": content_type}});
    for (body, field) in [
        (with("eventType", json!("a b")), "eventType"),
        (with("payload", json!([])), "payload"),
        (with("eventId", json!("a\0b")), "eventId"),
        (with("channels", json!([])), "channels"),
        (with("payloadRetentionHours", json!(1)), "payloadRetentionHours"),
        (with("priority", json!(1)), "priority"),
        (with("transformationsParams", raw("text/plain\r\nX: y")), "transformationsParams"),
    ] {
        assert_eq!(
            app.api.post(MESSAGES, body).await.expect(422)["detail"][0]["loc"],
            json!(["body", field])
        );
    }
    for query in ["limit=0", "iterator=x", "after=yesterday", "tag=%00", "colour=red"] {
        assert!(
            app.api.get(&format!("{MESSAGES}?{query}")).await.expect(422)["detail"][0]["msg"].is_string()
        );
    }
    for path in ["app/%00", "app/shop/endpoint/%00", "app/shop/msg/%00", "app/shop/msg/%FF", "event-type/%00"]
    {
        assert_eq!(app.api.get(&format!("/api/v1/{path}")).await.expect(404)["code"], "not_found");
    }
    app.api.get("/api/v1/event-type?iterator=%00").await.expect(200);
    assert_eq!(
        app.api.send("POST", MESSAGES, "{").await.expect(422)["detail"][0]["type"],
        "value_error.jsondecode"
    );
    let huge = with("payload", json!({"a": "a".repeat(1 << 20)}));
    assert_eq!(app.api.post(MESSAGES, huge).await.expect(413)["code"], "payload_too_large");
    let bulk = ["expunge-all-contents", "bulk-expunge"].map(|action| format!("{MESSAGES}/{action}"));
    for unserved in [&bulk[0], &bulk[1], "/ingest/api/v1/source"] {
        assert_eq!(app.api.send("POST", unserved, "").await.expect(501)["code"], "not_implemented");
    }
}

async fn a_script_that_is_switched_off_is_kept(engine: Engine) {
    let app = start(engine).await;
    shop(&app).await;
    let (path, code) = (
        "/api/v1/app/shop/endpoint/main/transformation",
        "function handler(webhook) { webhook.payload = { seen: true }; return webhook; }",
    );
    let steps = [
        (json!({"code": code}), false, json!({})),
        (json!({"enabled": true}), true, json!({"seen": true})),
        (json!({"enabled": false}), false, json!({})),
    ];
    for (sent, (patch, enabled, body)) in steps.into_iter().enumerate() {
        app.api.patch(path, patch).await.expect(204);
        assert_eq!(app.api.get(path).await.expect(200), json!({"enabled": enabled, "code": code}));
        app.api.post(MESSAGES, json!({"eventType": "a", "payload": {}})).await.expect(202);
        assert_eq!(app.receiver.wait_for("/main", sent + 1).await[sent].json(), body);
    }
    app.api.patch(path, json!({"code": null})).await.expect(204);
    app.api.patch(path, json!({"enabled": true})).await.expect(422);
}

async fn deprecated_routes_are_served(engine: Engine) {
    let app = start(engine).await;
    let team = shop(&app).await;
    let id = text(&app.api.post(MESSAGES, json!({"eventType": "a", "payload": {}})).await.expect(202)["id"]);
    team.delivery_with(&id, "status", "delivered").await;
    let current = app.api.get(&format!("/api/v1/app/shop/attempt/msg/{id}")).await.expect(200);
    assert_eq!(current["data"][0]["responseStatusCode"], 200);
    for old in ["attempt", "endpoint/main/attempt"] {
        assert_eq!(app.api.get(&format!("{MESSAGES}/{id}/{old}")).await.expect(200), current);
    }
    let access = app.api.send("POST", "/api/v1/auth/dashboard-access/shop", "").await.expect(200);
    assert_contains(&text(&access["url"]), "/console/link");
}

async fn a_raw_payload_is_pulled_with_the_headers_that_a_webhook_gets(engine: Engine) {
    let app = start(engine).await;
    let pulled = shop(&app).await.pulled(json!({"format": "svix"})).await;
    let raw = json!({"rawPayload": "<order/>", "headers": {"content-type": "application/xml"}});
    let message = json!({"eventType": "a", "payload": {}, "transformationsParams": raw});
    app.api.post("/api/v1/app/shop/msg", message).await.expect(202);

    let page = app.api.post(&format!("{}/pull", pulled.path), json!({"wait": "30s"})).await.expect(200);
    let (item, request) = (&page["items"][0], app.receiver.first("/main").await);
    assert_eq!(
        (text(&item["body"]), text(&item["headers"]["Content-Type"])),
        (request.body, "application/xml".into())
    );
}
