//! The rules for `auth`, and HTTP Basic authentication.
use super::{everything_shown, refusal, test_send};
use crate::harness::certificates::Identity;
use crate::harness::*;

on_both_engines!(
    basic_credentials_are_sent_and_never_shown,
    credentials_do_not_follow_the_url_to_another_origin
);

/// The example in RFC 7617.
const ENCODED: &str = "QWxhZGRpbjpvcGVuIHNlc2FtZQ==";

fn basic() -> Value {
    json!({"type": "basic", "username": "Aladdin", "password": "open sesame"})
}

async fn basic_credentials_are_sent_and_never_shown(engine: Engine) {
    let app = Site::new(engine).await.with("LOG", "debug").start().await;
    let team = app.team("acme").await;
    let hook = team.webhook_with("/hook", json!({"auth": basic()})).await;
    assert_eq!(hook.created["auth"], json!({"type": "basic", "username": "Aladdin"}));
    app.receiver.answer("/hook", Answer::reply(200, &[], format!("{ENCODED} is open sesame")));

    let delivery = team.delivery_with(&team.publish("ping", json!({})).await, "status", "delivered").await;
    let request = app.receiver.first("/hook").await;
    assert_eq!(request.header("authorization"), format!("Basic {ENCODED}"));
    assert!(request.is_signed_with(hook.secret()));
    assert_eq!(team.attempts(&delivery).await[0]["response"], "[redacted]== is [redacted]");
    let shown = everything_shown(&app, &team).await;
    for secret in ["open sesame", &hex::encode("open sesame"), &ENCODED[..20]] {
        assert!(!shown.contains(secret), "{secret}");
    }

    assert!(app.api.patch(&hook.path, json!({"auth": null})).await.expect(200).get("auth").is_none());
    test_send(&app, &hook).await;
    assert!(!app.receiver.requests("/hook")[1].headers.contains_key("authorization"));
}

async fn credentials_do_not_follow_the_url_to_another_origin(engine: Engine) {
    let (app, elsewhere) = (App::start(engine).await, Receiver::start("127.0.0.1").await);
    let tls = json!({"ca": Identity::authority("Private", None).pem()});
    let hook = app.team("acme").await.webhook_with("/hook", json!({"auth": basic(), "tls": tls})).await;
    let kept = async |change| {
        app.api.patch(&hook.path, change).await.expect(200);
        let stored = app.api.get(&hook.path).await.expect(200);
        ["auth", "tls"].map(|field| stored.get(field).is_some())
    };
    assert_eq!(kept(json!({"url": app.receiver.url("/other"), "name": "Renamed"})).await, [true, true]);
    assert_eq!(kept(json!({"url": elsewhere.url("/hook")})).await, [false, false]);
    test_send(&app, &hook).await;
    assert!(!elsewhere.first("/hook").await.headers.contains_key("authorization"));
    assert_eq!(kept(json!({"url": app.receiver.url("/hook"), "auth": basic()})).await, [true, false]);
}

#[tokio::test]
async fn bad_auth_is_refused_with_its_cause() {
    let app = App::start(Engine::Sqlite).await;
    app.dns.set("inside.test", &["127.0.0.2"]);
    let team = app.team("acme").await;
    let user = |name, password| json!({"auth": {"type": "basic", "username": name, "password": password}});
    let client = |url: &str, scope| json!({"auth": {"type": "oauth2", "token_url": url, "client_id": "a", "client_secret": "b", "scopes": [scope]}});
    let slack = "https://hooks.slack.com/services/T1/B1/token";
    for (fields, field, cause) in [
        (user("a:b", "c"), "auth.username", "colon"),
        (user("a", "c\r\nX-Injected: 1"), "auth.password", "line end"),
        (json!({"auth": {"type": "basic", "username": "a"}}), "auth.password", "required"),
        (json!({"auth": {"type": "basic", "user": "a"}}), "auth", "unknown field"),
        (json!({"auth": {"type": "digest"}}), "auth.type", "oauth2"),
        (
            json!({"auth": {"type": "aws", "access_key_id": "a", "secret_access_key": "b"}}),
            "auth.type",
            "sqs",
        ),
        (client("http://receiver.test/token", "a"), "auth.token_url", "https"),
        (client("https://inside.test/token", "a"), "auth.token_url", "public"),
        (client(slack, "a"), "auth.token_url", "chat"),
        (client("https://receiver.test/token", "a b"), "auth.scopes", "space"),
        (json!({"auth": basic(), "headers": {"authorization": "Bearer a"}}), "auth", "not both"),
        (json!({"auth": basic(), "kind": "slack", "url": slack}), "auth", "leave out"),
        (json!({"auth": basic(), "kind": "pull", "url": null}), "auth", "leave out"),
    ] {
        let (at_fault, message) = refusal(&app, &team, fields).await;
        assert_eq!(at_fault, field, "{message}");
        assert_contains(&message, cause);
    }

    let hook = team.webhook_with("/hook", user("key", "")).await;
    for change in [json!({"headers": {"Authorization": "a"}}), client("https://inside.test/token", "a")] {
        app.api.patch(&hook.path, change).await.expect(422);
    }
}

#[tokio::test]
async fn credentials_can_be_set_from_the_shell() {
    let mut app = Site::new(Engine::Sqlite).await.with("TOKEN", OPERATOR_TOKEN).start().await;
    let url = app.api.url("");
    app.set("URL", &url);
    app.team("acme").await;
    let identity = Identity::new("Client", None, |_| {});
    for (name, text) in
        [("a.crt", identity.pem()), ("a.key", identity.key_pem()), ("pw", "open sesame\n".into())]
    {
        std::fs::write(app.path(name), text).unwrap();
    }
    let run =
        async |line: &str| app.run(&format!("webhooks {line} --json").split(' ').collect::<Vec<_>>()).await;

    let create =
        format!("create ext:acme Bank {} --external-id b --username Aladdin", app.receiver.url("/hook"));
    assert_contains(&run(&create).await.failure(), "OUTHOOK_AUTH_SECRET");
    let flags = "--auth-secret-file pw --header X-Key=k=1 --client-certificate a.crt --client-key a.key";
    let created = run(&format!("{create} {flags}")).await.json();
    assert_eq!(created["tls"]["client_certificate"]["subject"], "CN=Client");
    run("test ext:acme ext:b").await.success();
    let request = app.receiver.first("/hook").await;
    assert_eq!(
        [request.header("authorization"), request.header("x-key")],
        [&format!("Basic {ENCODED}"), "k=1"]
    );

    let flags = "--remove tls --token-url https://receiver.test/t --client-id me --scopes a,b --token-param resource=r=1 --auth-secret-file pw";
    let changed = run(&format!("set-credentials ext:acme ext:b {flags}")).await.json();
    assert_eq!([&changed["auth"]["scopes"], &changed["headers"]], [&json!(["a", "b"]), &json!(["X-Key"])]);
    assert_eq!(changed["auth"]["params"], json!({"resource": "r=1"}));
    assert!(changed.get("tls").is_none());
}
