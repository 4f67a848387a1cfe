//! Names, addresses, TLS and timeouts. The guard's other ranges are tested beside its table, with no socket.
use crate::harness::*;
use std::process::Command;
use tokio::net::{TcpListener, TcpSocket};

on_both_engines!(
    the_second_address_is_tried_when_the_first_refuses,
    a_name_that_turns_to_a_guarded_address_gets_no_connection,
    every_way_to_an_address_is_guarded_when_the_socket_opens,
    the_operators_networks_serve_its_own_team_alone,
    a_name_that_does_not_resolve_yet_is_retried,
    a_certificate_must_be_trusted_and_match,
    proxy_settings_in_the_environment_are_ignored,
    a_silent_receiver_times_out,
    a_chat_token_is_in_no_log_or_error,
    a_host_may_have_an_underscore,
    a_name_server_that_drops_ipv6_queries_stops_nothing,
    a_late_ipv6_address_is_guarded_too,
    a_receiver_with_only_old_ciphers_is_told_what_to_enable,
);

/// Publishes, and gives the error of the failed first attempt.
async fn first_error(team: &Team) -> String {
    let delivery = team.delivery_with(&team.publish("ping", json!({})).await, "attempts", 1).await;
    assert_eq!((&delivery["status"], &delivery["last_status"]), (&json!("pending"), &Value::Null));
    text(&delivery["last_error"])
}

async fn the_second_address_is_tried_when_the_first_refuses(engine: Engine) {
    let app = Site::new(engine).await.with("ALLOW_NETWORKS", "127.0.0.0/8,::1/128").start().await;
    app.dns.set("receiver.test", &["::1", "127.0.0.2", "127.0.0.1"]);
    let team = app.team("acme").await;
    team.webhook("/hook").await;
    let delivery = team.delivery_with(&team.publish("ping", json!({})).await, "attempts", 1).await;
    assert_eq!(delivery["status"], "delivered", "{delivery}");
}

async fn a_name_that_turns_to_a_guarded_address_gets_no_connection(engine: Engine) {
    let (app, inside) = (App::start(engine).await, Receiver::start("127.0.0.2").await);
    let team = app.team("acme").await;
    team.webhook_with("", json!({"url": inside.url("/hook")})).await;
    app.dns.set("receiver.test", &["127.0.0.2"]);

    assert_contains(&first_error(&team).await, "public");
    assert_eq!(inside.connections(), 0);
}

async fn every_way_to_an_address_is_guarded_when_the_socket_opens(engine: Engine) {
    let mut app = App::start(engine).await;
    let teams = [app.team("name").await, app.team("literal").await, app.team("connect-to").await];
    teams[0].webhook("/hook").await;
    teams[1].webhook_with("", json!({"url": format!("https://{}/hook", app.receiver.address)})).await;
    teams[2].slack("token").await;

    app.set("DENY_NETWORKS", "127.0.0.0/8");
    app.restart().await;
    for team in &teams {
        assert_contains(&first_error(team).await, "public");
    }
    assert_eq!(app.receiver.connections(), 0);
}

async fn the_operators_networks_serve_its_own_team_alone(engine: Engine) {
    let mut app = App::start(engine).await;
    let team = app.team("acme").await;
    team.webhook("/customer").await;
    app.set("ALLOW_NETWORKS", "127.0.0.2/32");
    app.set("OPERATOR_ALLOW_NETWORKS", "127.0.0.1/32");
    app.restart().await;

    // This leaves a connection to the same host and port open, which the customer must not be given.
    let hook = Team::find(&app.api, &app.receiver, "outhook").await.webhook("/operator").await;
    app.api.send("POST", &format!("{}/test", hook.path), "").await;
    assert_eq!(app.receiver.count("/operator"), 1);
    assert_contains(&first_error(&team).await, "public");
    assert_eq!(app.receiver.count("/customer"), 0);
}

async fn a_name_that_does_not_resolve_yet_is_retried(engine: Engine) {
    let app = App::start(engine).await;
    let team = app.team("acme").await;
    let url = app.receiver.url("/hook").replace("//", "//new.");
    team.webhook_with("", json!({"url": url})).await;
    assert_contains(&first_error(&team).await, "DNS");

    app.dns.set("new.receiver.test", &["127.0.0.1"]);
    app.advance(MINUTE);
    assert_eq!(app.receiver.first("/hook").await.json()["type"], "ping");
}

async fn a_certificate_must_be_trusted_and_match(engine: Engine) {
    let untrusted = Site::new(engine).await.without("CA_FILE").start().await;
    let misnamed = App::start(engine).await;
    misnamed.dns.set("impostor.test", &["127.0.0.1"]);
    for (app, host) in [(untrusted, "receiver.test"), (misnamed, "impostor.test")] {
        let team = app.team("acme").await;
        team.webhook_with("", json!({"url": format!("https://{host}:{}/", app.receiver.address.port())}))
            .await;
        assert_contains(&first_error(&team).await, "certificate");
        assert_eq!(app.receiver.count("/"), 0);
    }
}

async fn proxy_settings_in_the_environment_are_ignored(engine: Engine) {
    let (site, proxy) = (Site::new(engine).await, Receiver::start("127.0.0.1").await);
    let variables =
        ["HTTPS_PROXY", "https_proxy", "ALL_PROXY"].map(|name| (name, format!("http://{}", proxy.address)));
    let server = Server::listening(Process::spawn(site.command(&["serve"]).envs(variables))).await;
    let team = Team::create(&server.api, &site.receiver, "acme").await;
    team.webhook("/hook").await;

    team.delivery_with(&team.publish("ping", json!({})).await, "status", "delivered").await;
    assert_eq!(proxy.connections(), 0);
}

async fn a_silent_receiver_times_out(engine: Engine) {
    let app =
        Site::new(engine).await.with("CONNECT_TIMEOUT", "1s").with("REQUEST_TIMEOUT", "2s").start().await;
    let no_handshake = TcpListener::bind("127.0.0.1:0").await.unwrap();
    app.receiver.answer("/silent", Answer::Hang);
    app.receiver.answer("/half", Answer::Bytes("HTTP/1.1 200 OK\r\nx-never".into()));
    let urls = [
        format!("https://{}/", no_handshake.local_addr().unwrap()),
        app.receiver.url("/silent"),
        app.receiver.url("/half"),
    ];
    let checks = urls.iter().enumerate().map(async |(n, url)| {
        let team = app.team(&format!("team-{n}")).await;
        team.webhook_with("", json!({"url": url})).await;
        assert_contains(&first_error(&team).await, "timed out");
        let attempt = &team.attempts(&team.deliveries("").await[0]).await[0];
        assert!(attempt["duration_ms"].as_u64().unwrap() >= 1000, "{attempt}");
    });
    futures_util::future::join_all(checks).await;
    until("the connection to be closed", async || app.receiver.hanging("/") == 0).await;
}

async fn a_chat_token_is_in_no_log_or_error(engine: Engine) {
    // Bound but not listening, so that connections are refused and nobody else takes the port.
    let closed = TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let routes = format!("hooks.slack.com={0},discord.com={0}", closed.local_addr().unwrap());
    let mut app = Site::new(engine).await.with("CONNECT_TO", &routes).with("LOG", "trace").start().await;
    let (slack, discord) = (app.team("slack").await, app.team("discord").await);
    let hooks = [slack.slack("SecretTokenOfSlack").await, discord.discord("SecretTokenOfDiscord").await];

    let mut seen = String::new();
    for (team, hook) in [slack, discord].iter().zip(hooks) {
        assert_contains(&first_error(team).await, "refused");
        let delivery = &team.deliveries("").await[0];
        let test = app.api.send("POST", &format!("{}/test", hook.path), "").await;
        seen += &json!([hook.created, delivery, team.attempts(delivery).await, test.body]).to_string();
    }
    seen += &format!("{:?}", app.sql().await.rows("SELECT * FROM outhook.attempts").await);
    seen += &format!("{:?}", app.server.terminate().await);
    assert!(!seen.contains("SecretToken"), "{seen}");
}

async fn a_host_may_have_an_underscore(engine: Engine) {
    let app = App::start(engine).await;
    app.dns.set("my_app.receiver.test", &["127.0.0.1"]);
    let team = app.team("acme").await;
    team.webhook_with("", json!({"url": app.receiver.url("/hook").replace("//", "//my_app.")})).await;
    let delivery = team.delivery_with(&team.publish("ping", json!({})).await, "attempts", 1).await;
    assert_eq!(delivery["status"], "delivered", "{delivery}");
}

async fn a_name_server_that_drops_ipv6_queries_stops_nothing(engine: Engine) {
    let app = Site::new(engine).await.without("CONNECT_TIMEOUT").start().await;
    let team = app.team("acme").await;
    team.webhook("/hook").await;
    app.dns.drop_ipv6_queries(usize::MAX);
    let delivery = team.delivery_with(&team.publish("ping", json!({})).await, "attempts", 1).await;
    assert_eq!(delivery["status"], "delivered", "{delivery}");
}

async fn a_late_ipv6_address_is_guarded_too(engine: Engine) {
    let app = Site::new(engine).await.with("ALLOW_NETWORKS", "127.0.0.0/8").start().await;
    let team = app.team("acme").await;
    team.webhook("/hook").await;
    // Nothing listens on the IPv4 address, so the IPv6 one is asked for again.
    app.dns.set("receiver.test", &["127.0.0.2", "::1"]);
    app.dns.drop_ipv6_queries(1);
    assert_contains(&first_error(&team).await, "public");
}

async fn a_receiver_with_only_old_ciphers_is_told_what_to_enable(engine: Engine) {
    let app = App::start(engine).await;
    let own = rcgen::generate_simple_self_signed(["receiver.test".into()]).unwrap();
    std::fs::write(app.path("old.pem"), own.cert.pem() + &own.signing_key.serialize_pem()).unwrap();
    let arguments = "s_server -www -accept 127.0.0.1:0 -tls1_2 -cipher ECDHE-ECDSA-AES128-SHA256 -cert";
    let mut old = Process::spawn(Command::new("openssl").args(arguments.split(' ')).arg(app.path("old.pem")));
    let url = format!("https://receiver.test:{}/", old.line_after("ACCEPT 127.0.0.1:").await);
    let team = app.team("acme").await;
    team.webhook_with("", json!({"url": url})).await;

    let error = first_error(&team).await;
    for part in ["TLS handshake failed", "no cipher is shared", "AES-GCM"] {
        assert_contains(&error, part);
    }
}
