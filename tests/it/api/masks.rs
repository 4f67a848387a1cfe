//! What is shown in place of a credential, to whom, and what it means when it is sent back.
use super::{acme, invalid, merged};
use crate::harness::*;

on_both_engines!(
    a_chat_url_is_masked_under_every_kind,
    a_destination_sent_back_as_it_was_read_keeps_its_credentials,
    a_destination_disabled_as_in_svix_can_be_sent_back,
    a_key_in_auth_is_hidden_from_a_member_and_its_mask_keeps_it,
    a_mask_that_stands_for_nothing_is_refused,
    a_script_and_a_query_show_only_to_those_who_may_change_them,
);

const SCRIPT: &str = "function handler(webhook) { webhook.payload = {key: 'script-key'}; return webhook; }";

async fn with_scripts(engine: Engine) -> (App, Team) {
    let app = Site::new(engine).await.with("TRANSFORMATIONS", "true").with("SVIX_API", "true").start().await;
    let team = app.team("acme").await;
    (app, team)
}

async fn a_chat_url_is_masked_under_every_kind(engine: Engine) {
    let (app, team) = acme(engine).await;
    for (host, path) in [
        ("hooks.slack.com", "/triggers/T1/2/chat-key-abcd"),
        ("hooks.slack.com", "/workflows/T1/A1/2/chat-key-abcd"),
        ("prod-1.westeurope.logic.azure.com", "/workflows/1/invoke?sig=chat-key-abcd"),
    ] {
        let hook = team.webhook_with("", json!({"url": format!("https://{host}{path}")})).await;
        assert_eq!(hook.created["url"], format!("https://{host}/…abcd"));
    }
    team.publish("order.paid", json!({})).await;
    team.settled().await;
    assert_eq!(app.receiver.count("/"), 3);
    let mut shown = app.api.get(&team.path("/audit")).await.expect(200).to_string();
    for delivery in team.deliveries("").await {
        shown += &json!(team.attempts(&delivery).await).to_string();
    }
    assert!(!shown.contains("chat-key"), "{shown}");
}

async fn a_destination_sent_back_as_it_was_read_keeps_its_credentials(engine: Engine) {
    let (app, team) = with_scripts(engine).await;
    let fields = json!({
        "headers": {"X-Key": "header-key"},
        "auth": {"type": "basic", "username": "shop", "password": "password"},
        "tls": {"ca": certificates::authority_pem()},
        "transformation": SCRIPT,
    });
    let (hook, slack) = (team.webhook_with("/hook?key=url-key", fields).await, team.slack("one").await);
    let url = "https://hooks.slack.com/services/T1/B1/two";
    let plain_slack = team.webhook_with("", json!({"url": url})).await;

    let member = app.member(&team.id, "member", true).await;
    for (reader, name) in [(&app.api, "As the operator read it"), (&member, "As a member read it")] {
        for path in [&hook.path, &slack.path, &plain_slack.path] {
            for method in ["PUT", "PATCH"] {
                let body = merged(reader.get(path).await.expect(200), &json!({"name": name}));
                assert_eq!(app.api.send(method, path, body.to_string()).await.expect(200)["name"], name);
            }
        }
    }
    app.api.patch(&hook.path, json!({"headers": {"X-Key": "[hidden]", "X-New": "new"}})).await.expect(200);
    let endpoint = format!("/api/v1/app/acme/endpoint/{}", plain_slack.id);
    let mask = text(&app.api.get(&endpoint).await.expect(200)["url"]);
    for url in [mask.clone(), mask.replace('…', "%E2%80%A6")] {
        app.api.put(&endpoint, json!({"url": url, "description": "Renamed"})).await.expect(200);
    }

    team.publish("order.paid", json!({})).await;
    team.settled().await;
    let paths = sorted(app.receiver.requests("/").into_iter().map(|request| request.path));
    assert_eq!(paths, ["/hook?key=url-key", "/services/T1/B1/one", "/services/T1/B1/two"]);
    let request = app.receiver.first("/hook").await;
    let sent = ["x-key", "x-new", "authorization"].map(|name| request.header(name));
    assert_eq!(sent, ["header-key", "new", "Basic c2hvcDpwYXNzd29yZA=="]);
    assert_eq!(request.json(), json!({"key": "script-key"}));
    assert!(app.api.get(&hook.path).await.expect(200)["tls"].is_object());
}

async fn a_destination_disabled_as_in_svix_can_be_sent_back(engine: Engine) {
    let (app, team) = with_scripts(engine).await;
    let hook = team.webhook("/hook").await;
    let endpoint = format!("/api/v1/app/acme/endpoint/{}", hook.id);
    app.api.patch(&endpoint, json!({"disabled": true})).await.expect(200);
    for method in ["PUT", "PATCH"] {
        let body = merged(app.api.get(&hook.path).await.expect(200), &json!({"name": method}));
        let saved = app.api.send(method, &hook.path, body.to_string()).await.expect(200);
        assert_eq!([&saved["name"], &saved["disabled_through"]], [method, "svix_api"]);
    }
}

async fn a_key_in_auth_is_hidden_from_a_member_and_its_mask_keeps_it(engine: Engine) {
    let (app, team) = acme(engine).await;
    let member = app.member(&team.id, "member", true).await;
    let token_url = app.receiver.url("/token?code=auth-key");
    for auth in [
        json!({"type": "basic", "username": "auth-key", "password": "X"}),
        json!({"type": "basic", "username": "auth-key", "password": ""}),
        json!({"type": "oauth2", "token_url": token_url, "client_id": "shop", "client_secret": "secret"}),
    ] {
        let hook = team.webhook_with("/hook", json!({"auth": auth})).await;
        let read = member.get(&hook.path).await.expect(200);
        assert!(!read.to_string().contains("auth-key"), "{read}");
        let saved = app.api.patch(&hook.path, merged(read, &json!({"name": "Renamed"}))).await.expect(200);
        assert_contains(&saved["auth"].to_string(), "auth-key");
    }
}

async fn a_mask_that_stands_for_nothing_is_refused(engine: Engine) {
    let (app, team) = with_scripts(engine).await;
    let hook = team.webhook("/hook").await;
    let new = json!({"kind": "webhook", "name": "Copy", "url": app.receiver.url("/copy")});
    for (field, value) in [
        ("url", json!("https://hooks.slack.com/…abcd")),
        ("url", json!(app.receiver.url("/other?…"))),
        ("headers", json!({"X-Key": "[hidden]"})),
        ("auth", json!({"type": "basic", "username": "shop", "password": "[hidden]"})),
        ("transformation", json!("[hidden]")),
    ] {
        let given = json!({field: value});
        assert_contains(&invalid(&app.api.patch(&hook.path, given.clone()).await, field), "mask");
        invalid(&app.api.post(&team.path("/webhooks"), merged(new.clone(), &given)).await, field);
    }
}

async fn a_script_and_a_query_show_only_to_those_who_may_change_them(engine: Engine) {
    let (app, team) = with_scripts(engine).await;
    let hook = team.webhook_with("/hook?key=url-key", json!({"transformation": SCRIPT})).await;
    let delivery = team.delivery_with(&team.publish("order.paid", json!({})).await, "attempts", 1).await;

    let whole =
        [json!(app.receiver.url("/hook?key=url-key")), json!(SCRIPT), json!(r#"{"key":"script-key"}"#)];
    let concealed = [json!(app.receiver.url("/hook?…")), json!("[hidden]"), Value::Null];
    for (role, verified, expected) in [
        ("owner", true, &whole),
        ("billing", true, &whole),
        ("owner", false, &concealed),
        ("member", true, &concealed),
    ] {
        let reader = team.through(&app.member(&team.id, role, verified).await);
        let (read, attempt) =
            (reader.api.get(&hook.path).await.expect(200), reader.attempts(&delivery).await.remove(0));
        assert_eq!([&read["url"], &read["transformation"], &attempt["request"]["body"]], expected.each_ref());
        assert_eq!(attempt["url"], read["url"]);
        assert_eq!(reader.api.list(&team.path("/webhooks")).await, [read]);
    }

    app.api.patch(&hook.path, json!({"url": app.receiver.url("/hook?key=next-key")})).await.expect(200);
    let entry = app.api.list(&team.path("/audit?action=webhook.updated")).await.remove(0);
    assert_eq!(entry["changes"], json!({"url": {"from": concealed[0], "to": concealed[0]}}));
}
