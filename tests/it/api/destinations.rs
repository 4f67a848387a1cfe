//! Registering and changing destinations.
use super::{acme, invalid, keys, merged, refused};
use crate::harness::*;
use futures_util::future::join_all;

on_both_engines!(
    three_fields_make_a_plain_destination,
    each_rule_names_its_field,
    a_guarded_address_is_refused_at_registration,
    racing_creates_stop_at_the_limit,
    an_external_id_is_unique_in_its_team,
    a_change_touches_only_what_it_names,
    the_default_format_is_fixed_at_creation,
    headers_are_sent_but_never_shown_or_moved_to_another_origin,
);

const SLACK: &str = "https://hooks.slack.com/services/T1/B1/token-wxyz";
const DISCORD: &str = "https://canary.discord.com/api/webhooks/1/token-wxyz";

fn webhook(fields: &Value) -> Value {
    merged(json!({"kind": "webhook", "name": "Orders", "url": "https://receiver.test/"}), fields)
}

async fn three_fields_make_a_plain_destination(engine: Engine) {
    let (app, team) = acme(engine).await;
    let url = "https://receiver.test/a?b=c";
    let hook = team.webhook_with("", json!({"name": "  Orders\n", "url": format!(" {url} ")})).await;
    assert_eq!(keys(&hook.created), ["created_at", "id", "kind", "name", "secret", "updated_at", "url"]);
    assert_eq!((&hook.created["name"], &hook.created["url"]), (&json!("Orders"), &json!(url)));

    for (kind, url, mask) in [
        ("slack", SLACK, "https://hooks.slack.com/…wxyz"),
        ("discord", DISCORD, "https://canary.discord.com/…wxyz"),
    ] {
        let chat = team.webhook_with("", json!({"kind": kind, "url": url})).await;
        assert_eq!(keys(&chat.created), ["created_at", "id", "kind", "name", "updated_at", "url"]);
        assert_eq!(chat.created["url"], mask);
        assert_eq!(app.api.get(&chat.path).await.expect(200), chat.created);
    }

    app.api.delete(&hook.path).await.expect(204);
    app.api.get(&hook.path).await.expect(404);
    app.api.delete(&hook.path).await.expect(404);
    assert_eq!(app.api.list(&team.path("/webhooks")).await.len(), 2);
}

async fn each_rule_names_its_field(engine: Engine) {
    let (app, team) = acme(engine).await;
    let hook = team.webhook_with("", json!({"headers": {"X-Team": "acme"}})).await;
    let before = app.api.get(&hook.path).await.expect(200);
    let header = |name: &str, value: &str| json!({name: value});
    let bad_values = [
        ("name", vec![json!(" "), json!("이".repeat(65)), json!("a\0"), json!(7)]),
        ("url", vec![json!(""), json!("receiver.test"), json!("http://receiver.test/"), json!("https:///a")]),
        ("url", vec![json!("https://@receiver.test/"), json!("https://a:b@receiver.test/")]),
        ("url", vec![json!("https://receiver.test/#"), json!("https://receiver.test/\0")]),
        ("event_types", vec![json!([]), json!(["*"]), json!(["vm*"]), json!(["a..b"]), json!("vm.*")]),
        ("format", vec![json!("json")]),
        ("retry", vec![json!("never")]),
        ("external_id", vec![json!(""), json!("x".repeat(256))]),
        ("rate_limit", vec![json!(0), json!(-1), json!(1.5), json!(100_001)]),
        ("disabled", vec![json!("yes")]),
        ("ordered", vec![json!("yes")]),
        (
            "channels",
            vec![json!([]), json!([""]), json!(["a b"]), json!(["a".repeat(129)]), json!(vec!["a"; 11])],
        ),
        ("description", vec![json!("이".repeat(1025)), json!("a\0")]),
        ("metadata", vec![json!([]), json!({"": "a"}), json!({"a": "\0"}), json!({"a": "a".repeat(1025)})]),
        ("metadata", vec![(0..51).map(|name| (name.to_string(), "a")).collect()]),
        (
            "headers",
            ["Host", "content-length", "Transfer-Encoding", "Connection"].map(|h| header(h, "a")).into(),
        ),
        (
            "headers",
            ["Webhook-Signature", "svix-id", "NN-Event", "Proxy-Authorization"]
                .map(|h| header(h, "a"))
                .into(),
        ),
        ("headers", vec![header("a b", "a"), header("X-A", "a\r\nX-B: b"), json!({"X-A": "1", "x-a": "2"})]),
        ("secret", vec![json!(""), json!("plain text"), json!("whsec_!!!"), json!("whsec_c2hvcnQ=")]),
        ("kind", vec![json!("email")]),
        ("colour", vec![json!("red")]),
    ];
    for (field, values) in bad_values {
        for fields in values.into_iter().map(|value| json!({field: value})) {
            invalid(&app.api.post(&team.path("/webhooks"), webhook(&fields)).await, field);
            invalid(&app.api.patch(&hook.path, fields).await, field);
        }
    }

    let secret = hook.secret();
    for (field, fields) in [
        ("url", json!({"kind": "slack", "url": DISCORD})),
        ("url", json!({"kind": "slack", "url": "https://hooks.slack.com/triggers/token-wxyz"})),
        ("url", json!({"kind": "discord", "url": SLACK})),
        ("url", json!({"kind": "discord", "url": "https://discord.com:8443/api/webhooks/1/token-wxyz"})),
        ("format", json!({"kind": "slack", "url": SLACK, "format": "standard"})),
        ("secret", json!({"kind": "slack", "url": SLACK, "secret": secret})),
        ("headers", json!({"kind": "discord", "url": DISCORD, "headers": {"X-A": "a"}})),
    ] {
        let message = invalid(&app.api.post(&team.path("/webhooks"), webhook(&fields)).await, field);
        assert!(!message.contains("token-wxyz"), "{message}");
    }
    assert_eq!(app.api.list(&team.path("/webhooks")).await, [before]);
}

/// Only 127.0.0.1 is allowed here, so the rest of loopback stands for every guarded range.
async fn a_guarded_address_is_refused_at_registration(engine: Engine) {
    let (app, team) = acme(engine).await;
    let hook = team.webhook("/hook").await;
    app.dns.set("inner.test", &["127.0.0.2"]);
    app.dns.set("mixed.test", &["127.0.0.1", "::1"]);
    for host in
        ["127.0.0.2", "0x7f.2", "2130706434", "[::1]", "[::ffff:127.0.0.2]", "inner.test", "mixed.test"]
    {
        let url = json!({"url": format!("https://{host}:{}/", app.receiver.address.port())});
        invalid(&app.api.post(&team.path("/webhooks"), webhook(&url)).await, "url");
        invalid(&app.api.patch(&hook.path, url).await, "url");
    }
    team.webhook_with("", json!({"url": "https://not-yet.test/"})).await;
}

async fn racing_creates_stop_at_the_limit(engine: Engine) {
    let (app, team) = acme(engine).await;
    let (second, path) = (app.serve().await, team.path("/webhooks"));
    let creates = [&app.api, &second.api].into_iter().cycle().take(30);
    let replies = join_all(creates.map(|api| api.post(&path, webhook(&json!({}))))).await;
    let (created, over): (Vec<_>, Vec<_>) = replies.iter().partition(|reply| reply.status == 201);
    assert_eq!((created.len(), app.api.list(&path).await.len()), (10, 10));
    for reply in over {
        assert!(refused(reply, 409, "limit_reached", None).contains("10"));
    }

    app.team("other").await.webhook("/hook").await;
    app.api.delete(&format!("{path}/{}", text(&created[0].json()["id"]))).await.expect(204);
    team.webhook("/hook").await;
}

async fn an_external_id_is_unique_in_its_team(engine: Engine) {
    let (app, team) = acme(engine).await;
    let named = json!({"external_id": "orders"});
    let first = team.webhook_with("/a", named.clone()).await;
    app.team("other").await.webhook_with("/a", named.clone()).await;
    refused(
        &app.api.post(&team.path("/webhooks"), webhook(&named)).await,
        409,
        "conflict",
        Some("external_id"),
    );

    let second = team.webhook("/b").await;
    refused(&app.api.patch(&second.path, named.clone()).await, 409, "conflict", Some("external_id"));
    app.api.delete(&first.path).await.expect(204);
    app.api.patch(&second.path, named).await.expect(200);
}

async fn a_change_touches_only_what_it_names(engine: Engine) {
    let (app, team) = acme(engine).await;
    let hook = team.webhook("/hook").await;
    let plain = app.api.get(&hook.path).await.expect(200);
    let options = json!({"event_types": ["vm.*"], "format": "nn", "external_id": "a", "retry": "exponential", "rate_limit": 5,
        "channels": ["eu:1"], "ordered": true, "description": "이".repeat(1024), "metadata": {"a": ""}});

    let mut expected = plain.clone();
    for (field, value) in merged(options.clone(), &json!({"disabled": true})).as_object().unwrap() {
        app.advance(SECOND);
        let changed = app.api.patch(&hook.path, json!({field: value})).await.expect(200);
        assert!(time(&changed["updated_at"]) > time(&expected["updated_at"]));
        (expected[field], expected["updated_at"]) = (value.clone(), changed["updated_at"].clone());
        assert_eq!((&changed, &app.api.get(&hook.path).await.expect(200)), (&expected, &expected));
    }
    app.advance(SECOND);
    assert_eq!(app.api.patch(&hook.path, options.clone()).await.expect(200), expected);

    let unset = keys(&options).into_iter().map(|field| (field, Value::Null)).collect();
    let unset = app.api.patch(&hook.path, merged(unset, &json!({"disabled": false}))).await.expect(200);
    assert_eq!(unset, merged(plain, &json!({"updated_at": unset["updated_at"]})));
    team.publish("order.paid", json!({})).await;
    assert!(app.receiver.first("/hook").await.is_signed_with(hook.secret()));

    let free_text = team.webhook_with("/nn", json!({"format": "nn", "secret": "any text"})).await;
    invalid(&app.api.patch(&free_text.path, json!({"format": "standard"})).await, "secret");
    let slack = team.slack("old").await;
    invalid(&app.api.patch(&slack.path, json!({"url": app.receiver.url("/")})).await, "url");
    assert_eq!(
        app.api.patch(&slack.path, json!({"url": SLACK})).await.expect(200)["url"],
        "https://hooks.slack.com/…wxyz"
    );
}

async fn the_default_format_is_fixed_at_creation(engine: Engine) {
    let mut app = Site::new(engine).await.with("DEFAULT_FORMAT", "svix").start().await;
    let team = app.team("acme").await;
    assert_eq!(team.webhook("/default").await.created["format"], "svix");
    assert_eq!(team.webhook_with("/own", json!({"format": "standard"})).await.created["format"], "standard");
    assert_eq!(team.slack("token").await.created.get("format"), None);

    app.set("DEFAULT_FORMAT", "standard");
    app.restart().await;
    team.publish("order.paid", json!({"order": 7})).await;
    assert_eq!(app.receiver.first("/default").await.json(), json!({"order": 7}));
    assert_eq!(app.receiver.first("/own").await.json()["data"], json!({"order": 7}));
}

async fn headers_are_sent_but_never_shown_or_moved_to_another_origin(engine: Engine) {
    let (app, team) = acme(engine).await;
    let hook = team.webhook_with("/first", json!({"headers": {"Authorization": "Basic c2VjcmV0"}})).await;
    assert_eq!(hook.created["headers"], json!(["Authorization"]));
    let header_after = async |change: Value, path: &str| {
        let changed = app.api.patch(&hook.path, change).await;
        assert!(changed.status == 200 && !changed.body.contains("c2VjcmV0"), "{changed:?}");
        team.publish("order.paid", json!({})).await;
        let request = app.receiver.first(path).await;
        team.settled().await;
        request.headers.get("authorization").map(|value| value.to_str().unwrap().to_owned())
    };
    let on_host = |host, path| app.receiver.url(path).replace("receiver.test", host);
    app.dns.set("other.receiver.test", &["127.0.0.1"]);

    let same_origin = json!({"url": app.receiver.url("/second")});
    assert_eq!(header_after(same_origin, "/second").await.as_deref(), Some("Basic c2VjcmV0"));
    assert_eq!(header_after(json!({"url": on_host("other.receiver.test", "/third")}), "/third").await, None);
    let with_new_headers = json!({"url": app.receiver.url("/fourth"), "headers": {"authorization": "new"}});
    assert_eq!(header_after(with_new_headers, "/fourth").await.as_deref(), Some("new"));
    assert_eq!(
        header_after(json!({"url": app.receiver.url("/fifth"), "headers": null}), "/fifth").await,
        None
    );
}
