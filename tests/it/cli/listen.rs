//! `outhook listen`, as a destination of the real server.
use crate::harness::*;

const SECRET: &str = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw";
const STRIPE: &str = include_str!("../../../examples/formats/stripe.json");

async fn listen(site: &Site, flags: &[&str]) -> (Process, Client) {
    let mut process =
        Process::spawn(&mut site.command(&[&["listen", "--listen", "127.0.0.1:0"], flags].concat()));
    let address = process.line_after("Listening on http://").await.parse().unwrap();
    (process, Client::new(address))
}

#[tokio::test]
async fn it_verifies_each_format_and_rejects_another_secret() {
    let app = Site::new(Engine::Sqlite).await.with("ALLOW_HTTP", "true").start().await;
    let (mut listener, client) = listen(&app, &["--secret", SECRET, "--status", "202"]).await;
    for format in ["standard", "nn", "svix"] {
        let team = app.team(format).await;
        team.webhook_with(
            "",
            json!({"url": client.url(&format!("/{format}")), "format": format, "secret": SECRET}),
        )
        .await;
        let event = team.publish("order.paid", json!({"format": format})).await;
        assert_eq!(
            listener.line_after(&format!("POST /{format}, ")).await,
            "signature verified, answered 202"
        );
        listener.line_after(&format!(r#"{{"format":"{format}"}}"#)).await;
        team.delivery_with(&event, "last_status", 202).await;
    }
    let team = app.team("other").await;
    team.webhook_with("", json!({"url": client.url("/other")})).await;
    let event = team.publish("order.paid", json!({})).await;
    assert!(listener.line_after("POST /other, ").await.starts_with("signature rejected"));
    team.delivery_with(&event, "last_status", 401).await;
}

#[tokio::test]
async fn without_a_secret_it_prints_any_request_as_harmless_text() {
    let site = Site::new(Engine::Sqlite).await;
    let (mut listener, client) = listen(&site, &["--status", "503"]).await;
    client
        .with_header("x-note", "hello")
        .send("PUT", "/a?b", b"start\x1b[2J\xff\rend".as_slice())
        .await
        .expect(503);
    assert_eq!(listener.line_after("start").await, "\\u001b[2J\u{fffd}\\u000dend");
    assert_eq!(listener.line_after("PUT /a?b, ").await, "signature not checked, answered 503");
    assert_eq!(listener.line_after("x-note: ").await, "hello");

    let taken = site.run(&["listen", "--listen", &client.address().to_string()]).await;
    assert!(taken.failure().contains("choose another --listen"));
}

fn pulling(app: &App, team: &Team, hook: &Hook, flags: &[&str]) -> Process {
    let mut command = app.command(&[&["listen", "--pull", &team.id, &hook.id], flags].concat());
    command.env("OUTHOOK_URL", app.api.url("")).env("OUTHOOK_TOKEN", hook.token());
    Process::spawn(&mut command)
}

#[tokio::test(flavor = "multi_thread")]
async fn it_forwards_pulled_events_in_order_and_outlasts_a_restart() {
    let address = format!("{}:8040", own_loopback_address());
    let mut app = Site::new(Engine::Sqlite).await.with("LISTEN", &address).start().await;
    let team = app.team("acme").await;
    let hook = team.pulled(json!({})).await;
    let (local, client) = listen(&app, &["--secret", hook.secret()]).await;
    let mut consumer = pulling(&app, &team, &hook, &["--forward-to", &client.url("/local?a=1")]);
    let mut published = team.publish_many(25).await;
    team.settled().await;

    app.server.kill();
    until("a complaint", async || consumer.logs().contains("Trying again")).await;
    app.restart().await;
    published.extend(team.publish_many(5).await);
    team.settled().await;
    let verified = "POST /local?a=1, signature verified, answered 200";
    until("the last to be printed", async || local.stdout().contains(&published[29])).await;
    let printed = local.stdout();
    assert_eq!(printed.matches(verified).count(), 30);
    assert_eq!(
        Vec::from_iter(printed.lines().filter_map(|line| line.strip_prefix("  webhook-id: "))),
        published
    );

    app.api.delete(&hook.path).await.expect(204);
    let ended = consumer.wait().await;
    assert!(!format!("{ended:?}").contains(hook.token()));
    assert_contains(&ended.failure(), "refused the token");
}

#[tokio::test(flavor = "multi_thread")]
async fn it_acknowledges_only_what_it_could_verify_and_hand_on() {
    let app = App::start(Engine::Sqlite).await;
    let closed = format!("http://{}:9", own_loopback_address());
    let cases: [(&[&str], _, _); 5] = [
        (&["--secret", SECRET], "signature verified, answered 200", "delivered"),
        (&["--secret", "whsec_AAAA"], "signature rejected", "pending"),
        (&["--status", "500"], "answered 500", "pending"),
        (&["--json"], r#""webhook-signature":"v1,"#, "delivered"),
        (&["--forward-to", &closed], "No answer from --forward-to", "pending"),
    ];
    for (number, (flags, said, status)) in cases.into_iter().enumerate() {
        let team = app.team(&format!("team-{number}")).await;
        let hook = team.pulled(json!({"secret": SECRET})).await;
        let consumer = pulling(&app, &team, &hook, &[flags, &["--hide-for", "1h"]].concat());
        let first = team.publish("order.paid", json!({})).await;
        team.publish("order.paid", json!({})).await;
        // It is done with the first before it turns to the second.
        until(said, async || (consumer.stdout() + &consumer.logs()).matches(said).count() == 2).await;
        assert_eq!(team.deliveries(&format!("event_id={first}")).await[0]["status"], status);
    }
}

/// What `listen` makes of one test event.
async fn verdict(app: &App, hook: &Hook, flags: &[&str]) -> String {
    let (mut listener, client) = listen(app, flags).await;
    app.api.patch(&hook.path, json!({"url": client.url("/hook?a=1")})).await.expect(200);
    app.api.post(&format!("{}/test", hook.path), json!({})).await.expect(200);
    listener.line_after("POST /hook?a=1, ").await
}

async fn beside_a_listener() -> (App, Team) {
    let mut app = Site::new(Engine::Sqlite)
        .await
        .with("ALLOW_HTTP", "true")
        .with("TOKEN", OPERATOR_TOKEN)
        .start()
        .await;
    let (url, team) = (app.api.url(""), app.team("acme").await);
    app.set("URL", &url);
    (app, team)
}

#[tokio::test(flavor = "multi_thread")]
async fn listen_verifies_a_format_of_the_operators_own() {
    let (app, team) = beside_a_listener().await;
    let format =
        STRIPE.replace("${timestamp}.${body}", "${url} ${type} ${team_external_id} ${timestamp}.${body}");
    app.api.send("PUT", "/v1/formats/shop", format).await.expect(201);
    let (hook, file) = (team.webhook_with("/", json!({"format": "shop"})).await, app.path("shop.json"));
    std::fs::write(&file, STRIPE).unwrap();
    app.api.post(&format!("{}/rotate-secret", hook.path), json!({})).await.expect(200);

    let flags = ["--secret", hook.secret(), "--format", "shop", "--value", "team_external_id=acme"];
    assert_contains(&verdict(&app, &hook, &flags).await, "signature verified");
    assert_contains(&verdict(&app, &hook, &flags[..4]).await, "--value gives one, answered 401");
    assert_contains(
        &verdict(&app, &hook, &[&["--secret", "another"], &flags[2..]].concat()).await,
        "not made with this secret",
    );

    let mut on_real_time = app.command(&[&["listen", "--listen", "127.0.0.1:0"], &flags[..]].concat());
    let mut listener = Process::spawn(on_real_time.env_remove("OUTHOOK_TEST_CLOCK"));
    let url = format!("http://{}/late", listener.line_after("Listening on http://").await);
    app.api.patch(&hook.path, json!({"url": url})).await.expect(200);
    std::fs::write(app.path("clock"), "-600000").unwrap();
    app.api.post(&format!("{}/test", hook.path), json!({})).await.expect(200);
    assert_contains(&listener.line_after("POST /late, ").await, "more than 5 minutes off");

    app.api.send("PUT", "/v1/formats/stripe", STRIPE).await.expect(201);
    let pulled = team.pulled(json!({"format": "stripe"})).await;
    let from_file = ["--secret", pulled.secret(), "--format-file", file.to_str().unwrap()];
    let mut consumer = pulling(&app, &team, &pulled, &from_file);
    team.publish("order.paid", json!({})).await;
    assert_eq!(consumer.line_after("POST /, ").await, "signature verified, answered 200");
}

#[tokio::test(flavor = "multi_thread")]
async fn listen_verifies_a_key_pair_with_its_public_key() {
    let (app, team) = beside_a_listener().await;
    let standard = team.webhook_with("/a", json!({"key_type": "ed25519"})).await;
    let svix = team.webhook_with("/b", json!({"key_type": "ed25519", "format": "svix"})).await;
    let [standard_key, svix_key] = [&standard, &svix].map(|hook| text(&hook.created["public_key"]));
    app.api.post(&format!("{}/rotate-secret", standard.path), json!({})).await.expect(200);
    let cases: [(_, &[&str], _); 5] = [
        (&standard, &["--secret", &standard_key, "--webhook-id", &standard.id], "signature verified"),
        (&standard, &["--secret", &standard_key, "--webhook-id", &svix.id], "signature rejected"),
        (&standard, &["--secret", &standard_key], "give it with --webhook-id"),
        (&svix, &["--secret", &svix_key], "signature verified"),
        (&svix, &["--secret", &standard_key], "signature rejected"),
    ];
    for (hook, flags, said) in cases {
        assert_contains(&verdict(&app, hook, flags).await, said);
    }
}
