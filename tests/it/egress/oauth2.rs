//! OAuth2 client credentials, against Authlib and against token endpoints that misbehave.
use super::{everything_shown, owner, refusal, test_send};
use crate::harness::*;
use base64::{Engine as _, prelude::BASE64_STANDARD};
use std::process::Command;
use std::time::Instant;

on_both_engines!(a_thousand_deliveries_share_one_token_until_near_its_end);

const SECRET: &str = "s3cret +/%41&=";
/// How long a token endpoint is left alone after a failure or a renewal.
const PAUSE: Duration = Duration::from_secs(10);

struct Authlib {
    url: String,
    process: Process,
}

impl Authlib {
    async fn start(site: &Site, auth_method: &str) -> Self {
        let files = site.receiver_certificate();
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/egress/token_endpoint.py");
        let mut process = Process::spawn(Command::new("python3").arg(script).args(files).arg(auth_method));
        let port = process.line_after("Listening on port ").await;
        Self { url: format!("https://receiver.test:{port}/token"), process }
    }

    fn issued(&self) -> Vec<Value> {
        self.process.stdout().lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    fn tokens(&self) -> Vec<String> {
        self.issued().iter().map(|issued| text(&issued["access_token"])).collect()
    }
}

pub fn client_of(token_url: &str) -> Value {
    json!({"auth": {"type": "oauth2", "token_url": token_url, "client_id": "shop:1", "client_secret": SECRET}})
}

pub fn grant(token: &str) -> Answer {
    Answer::reply(200, &[], json!({"access_token": token, "token_type": "Bearer"}).to_string())
}

fn tokens_sent(app: &App, path: &str) -> Vec<String> {
    let token =
        |request: &Request| request.header("authorization").strip_prefix("Bearer ").unwrap().to_owned();
    app.receiver.requests(path).iter().map(token).collect()
}

async fn a_thousand_deliveries_share_one_token_until_near_its_end(engine: Engine) {
    let app = App::start(engine).await;
    let (authlib, team) = (Authlib::start(&app, "client_secret_basic").await, app.team("acme").await);
    let mut fields = client_of(&authlib.url);
    (fields["auth"]["scopes"], fields["auth"]["audience"]) =
        (json!(["hooks:write", "orders"]), json!("urn:shop"));
    let hook = team.webhook_with("/hook", fields).await;
    assert!(
        hook.created["auth"]["client_id"] == "shop:1" && hook.created["auth"].get("client_secret").is_none()
    );

    team.publish_many(1000).await;
    team.settled().await;
    let [issued] = &authlib.issued()[..] else { panic!("{:?}", authlib.issued()) };
    assert_eq!([&issued["scope"], &issued["audience"]], ["hooks:write orders", "urn:shop"]);
    assert_eq!(tokens_sent(&app, "/hook"), vec![text(&issued["access_token"]); 1000]);

    for (wait, tokens) in [(50 * MINUTE, 1), (9 * MINUTE, 2)] {
        app.advance(wait);
        team.publish_many(20).await;
        team.settled().await;
        assert_eq!(authlib.tokens().len(), tokens);
        assert_eq!(tokens_sent(&app, "/hook").last(), authlib.tokens().last());
    }
}

#[tokio::test]
async fn a_401_gets_one_fresh_token_and_no_token_is_kept() {
    let app = Site::new(Engine::Sqlite).await.with("LOG", "debug").start().await;
    let (authlib, team) = (Authlib::start(&app, "client_secret_basic").await, app.team("acme").await);
    let hook = team.webhook_with("/hook", client_of(&authlib.url)).await;
    test_send(&app, &hook).await;

    let revoked = authlib.tokens().remove(0);
    let echo = Answer::reply(200, &[], format!("{revoked} is revoked"));
    app.receiver.answer_in_turn("/hook", [Answer::status(401), echo]);
    let delivery = team.delivery_with(&team.publish("ping", json!({})).await, "attempts", 1).await;
    assert_eq!(delivery["status"], "delivered");
    assert_eq!(team.attempts(&delivery).await[0]["response"], "[redacted] is revoked");
    let fresh = authlib.tokens().remove(1);
    assert_eq!(tokens_sent(&app, "/hook"), [&*revoked, &*revoked, &*fresh]);

    // A receiver that takes no token does not get the token endpoint asked for each delivery.
    app.receiver.answer("/hook", Answer::reply(401, &[], format!("no {fresh}")));
    let started = Instant::now();
    for event in team.publish_many(50).await {
        assert_eq!(team.delivery_with(&event, "attempts", 1).await["last_status"], 401);
    }
    assert!(authlib.tokens().len() as u64 <= 3 + started.elapsed().as_secs() / PAUSE.as_secs());
    let shown = everything_shown(&app, &team).await;
    assert!([&revoked, &fresh, SECRET].iter().all(|secret| !shown.contains(*secret)));
}

#[tokio::test]
async fn a_token_serves_one_destination_until_it_is_edited() {
    let app = App::start(Engine::Sqlite).await;
    let authlib = Authlib::start(&app, "client_secret_post").await;
    let ours = app.team("ours").await.webhook_with("/hook", client_of(&authlib.url)).await;
    let theirs = app.team("theirs").await.webhook_with("/hook", client_of(&authlib.url)).await;
    for hook in [&ours, &theirs, &ours] {
        assert_eq!(test_send(&app, hook).await["status"], 200);
    }
    let tokens = authlib.tokens();
    assert_eq!(tokens_sent(&app, "/hook"), [&*tokens[0], &*tokens[1], &*tokens[0]]);

    for (field, value, code) in [
        ("client_secret", json!("wrong"), "(invalid_client)"),
        ("scopes", json!(["admin"]), "(invalid_scope)"),
    ] {
        let mut change = client_of(&authlib.url);
        change["auth"][field] = value;
        app.api.patch(&ours.path, change).await.expect(200);
        let error = text(&test_send(&app, &ours).await["error"]);
        assert!(
            error.starts_with("could not get an OAuth2 token: the token endpoint answered 40"),
            "{error}"
        );
        assert_contains(&error, code);
    }
    assert_eq!(app.receiver.count("/hook"), 3);
}

#[tokio::test]
async fn a_failing_token_endpoint_is_named_and_left_alone_for_a_while() {
    let app = Site::new(Engine::Sqlite).await.with("DISABLE_ON_GONE", "true").start().await;
    let team = app.team("acme").await;
    let hook = team.webhook_with("/hook", client_of(&app.receiver.url("/token"))).await;
    app.receiver.answer("/token", Answer::reply(410, &[], r#"{"error": "leaked-token"}"#));
    let started = Instant::now();
    for event in team.publish_many(50).await {
        let delivery = team.delivery_with(&event, "attempts", 1).await;
        assert_eq!(
            delivery["last_error"],
            "could not get an OAuth2 token: the token endpoint answered 410 Gone"
        );
    }
    assert!(app.receiver.count("/token") as u64 <= 1 + started.elapsed().as_secs() / PAUSE.as_secs());
    assert!(!everything_shown(&app, &team).await.contains("leaked-token"));
    assert!(app.api.get(&hook.path).await.expect(200).get("disabled").is_none());

    for answer in [Answer::Endless, grant("a\r\nX-Injected: 1"), grant(&"a".repeat(9000)), grant("")] {
        app.receiver.answer("/token", answer);
        app.advance(PAUSE);
        assert_contains(&text(&test_send(&app, &hook).await["error"]), "not JSON with an access_token");
    }
    assert_eq!(app.receiver.count("/hook"), 0);
    app.receiver.answer("/token", grant("mended"));
    app.advance(HOUR);
    team.settled().await;
    assert_eq!(tokens_sent(&app, "/hook"), ["mended"; 50]);
}

#[tokio::test]
async fn a_token_endpoint_that_hangs_holds_up_its_own_destination_alone() {
    let mut app = Site::new(Engine::Sqlite).await.without_timeouts().start().await;
    let team = app.team("acme").await;
    app.receiver.answer("/token/hangs", Answer::Hang);
    app.receiver.answer("/token/works", grant("token"));
    let stuck = team.webhook_with("/stuck", client_of(&app.receiver.url("/token/hangs"))).await;
    team.webhook_with("/free", client_of(&app.receiver.url("/token/works"))).await;
    team.publish_many(100).await;
    app.receiver.wait_for("/free", 100).await;
    assert_eq!(app.receiver.wait_for("/token/hangs", 1).await.len(), 1);

    // The request's own timeout is still ten minutes.
    app.server.kill();
    app.set("DELIVERY_DEADLINE", "1s");
    app.restart().await;
    assert_contains(
        &text(&test_send(&app, &stuck).await["error"]),
        "could not get an OAuth2 token: timed out",
    );
    assert_eq!(app.receiver.count("/stuck"), 0);
}

#[tokio::test]
async fn a_token_url_that_turns_private_gets_no_connection() {
    let (app, inside) = (App::start(Engine::Sqlite).await, Receiver::start("127.0.0.2").await);
    app.dns.set("auth.receiver.test", &["127.0.0.1"]);
    let token_url = inside.url("/token").replace("//", "//auth.");
    let hook = app.team("acme").await.webhook_with("/hook", client_of(&token_url)).await;
    app.dns.set("auth.receiver.test", &["127.0.0.2"]);
    assert_contains(
        &text(&test_send(&app, &hook).await["error"]),
        "OAuth2 token: blocked by the address guard",
    );
    assert_eq!(inside.connections(), 0);
}

#[tokio::test]
async fn a_secret_is_tried_three_ways_and_the_one_that_worked_is_remembered() {
    let app = App::start(Engine::Sqlite).await;
    let (team, encoded, plain) = (app.team("acme").await, "shop:a%2Bb%2Fc%3D%3D", "shop:a+b/c==");
    for (path, secret, ways) in [
        ("/plain", "a+b/c==", &[encoded, plain, plain][..]),
        ("/form", "a+b/c==", &[encoded, plain, "", ""]),
        ("/simple", "abc", &["shop:abc", "", ""]),
    ] {
        let refusals = vec![Answer::reply(401, &[], r#"{"error": "invalid_client"}"#); ways.len() - 2];
        app.receiver.answer_in_turn(path, refusals.into_iter().chain([grant("token")]));
        let mut fields = client_of(&app.receiver.url(path));
        (fields["auth"]["client_id"], fields["auth"]["client_secret"]) = (json!("shop"), json!(secret));
        let hook = team.webhook_with("/hook", fields).await;
        for _ in 0..2 {
            assert_eq!(test_send(&app, &hook).await["status"], 200);
            app.advance(HOUR);
        }
        let basic = |request: &Request| {
            let header = request.headers.get("authorization").map_or(&[][..], |it| &it.as_bytes()[6..]);
            String::from_utf8(BASE64_STANDARD.decode(header).unwrap()).unwrap()
        };
        assert_eq!(Vec::from_iter(app.receiver.requests(path).iter().map(basic)), ways);
    }
}

#[tokio::test]
async fn extra_parameters_reach_the_token_endpoint_and_no_mere_member() {
    let app = App::start(Engine::Sqlite).await;
    let team = app.team("acme").await;
    app.receiver.answer("/token", grant("token"));
    let with = |params: Value| {
        let mut fields = client_of(&app.receiver.url("/token"));
        fields["auth"]["params"] = params;
        fields
    };
    let hook = team.webhook_with("/hook", with(json!({"resource": "api://a&b"}))).await;
    test_send(&app, &hook).await;
    assert_eq!(
        app.receiver.first("/token").await.body,
        "grant_type=client_credentials&resource=api%3A%2F%2Fa%26b"
    );
    let shown = app.member(&team.id, "member", true).await.get(&hook.path).await.expect(200);
    assert_eq!(shown["auth"]["params"], json!({"resource": "[hidden]"}));

    let too_many = (0..21).map(|n| (format!("p{n}"), json!("x"))).collect();
    for params in [json!({"grant_type": "password"}), json!({"a": ""}), json!({"a": "[hidden]"}), too_many] {
        assert_eq!(refusal(&app, &team, with(params)).await.0, "auth.params");
    }

    let (mut owner, page) =
        (owner(&app, &team).await, format!("/console/teams/{}/webhooks/{}", team.id, hook.id));
    assert_contains(&owner.read(&page).await, "resource=api://a&amp;b");
    let typed = |params| [("auth.params", params), ("auth.client_secret", "again")];
    assert_contains(&owner.edit(&page, &typed("a=1\r\na=2")).await.body, "each once");
    owner.edit(&page, &typed("resource = b=1\r\ntenant=t")).await;
    assert_eq!(
        app.api.get(&hook.path).await.expect(200)["auth"]["params"],
        json!({"resource": "b=1", "tenant": "t"})
    );
}
