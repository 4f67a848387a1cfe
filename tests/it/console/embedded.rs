//! The example's page on one site frames the console on another, behind nginx with TLS and a path prefix.
use super::guest::{Guest, between};
use super::link_with;
use crate::harness::*;
use std::process::Command;

/// `carrier` is where this browser has to keep the session's secret.
async fn the_frame_works_and_its_addresses_open_nothing(browser: &str, program: &str, carrier: &str) {
    let [console, listed, unlisted] = [(); 3].map(|()| own_loopback_address());
    let site = Site::new(Engine::Sqlite).await.with("PUBLIC_URL", &format!("https://{console}:8443/hooks"));
    let app = site.with("FRAME_ANCESTORS", &format!("http://{listed}:3000")).start().await;
    let team = app.team("acme").await;
    let key = app.api.post("/v1/keys", json!({"name": "Web", "scope": "console"})).await.expect(201);

    let [certificate, private] = app.receiver_certificate().map(|path| path.display().to_string());
    let server = format!(
        "ssl_certificate {certificate}; ssl_certificate_key {private}; access_log access.log;
         location /hooks/ {{ proxy_pass {}; }}",
        app.api.url("")
    );
    let _nginx = app.nginx((console, 8443).into(), &server).await;
    let mut hosts = Vec::new();
    for address in [listed, unlisted] {
        let mut node = Command::new("node");
        node.arg("examples/embed/server.mjs").env("HOST", address.to_string());
        node.env("OUTHOOK_URL", app.api.url("/hooks")).env("OUTHOOK_TOKEN", text(&key["token"]));
        let mut host = Process::spawn(&mut node);
        hosts.push((host.line_after("Listening on ").await, host));
    }

    let path = Process::run(Command::new("which").arg(program)).await.success();
    let (mut drive, home) = (Command::new("node"), tempfile::tempdir().unwrap());
    drive.args(["tests/it/console/embedded.mjs", browser, path.trim(), &hosts[0].0, &hosts[1].0]);
    // Neither a forgotten `embed` nor a page that is not for members keeps the frame from opening.
    drive.arg(link_with(&team, "member", json!({"page": "audit"})).await);
    let seen = Process::run(drive.arg(app.receiver.url("/orders")).env("HOME", home.path())).await.json();

    let shown = text(&seen["shown"]);
    assert!(seen["keepsCookies"] == false && !shown.contains("Outhook"), "{seen}");
    let secret = shown.split_whitespace().find(|word| word.starts_with("whsec_")).unwrap();
    team.publish("order.paid", json!({})).await;
    assert!(app.receiver.first("/orders").await.is_signed_with(secret));
    assert!(!seen["refused"].to_string().contains("Outhook"), "{seen}");
    assert!(!text(&seen["afterBack"]).contains(secret));
    assert_contains(&text(&seen["inTab"]), "This page does not open in a tab of its own");
    assert_eq!(seen["unsaved"], "Half typed");

    // The owner's session is still open, and the last link never got as far as its form.
    let log = std::fs::read_to_string(app.path("access.log")).unwrap();
    assert!(log.contains("/deliveries ") && log.contains("/link?token="), "{log}");
    for line in log.lines() {
        let address = between(line, "\"", " HTTP/").split_once(' ').unwrap().1;
        assert_eq!(line.matches("/hooks/").count(), 1, "the Referer has an address: {line}");
        for mut reader in [Guest::new(&app), Guest::without_cookies(&app)] {
            let mut reply = reader.get(address).await;
            while reply.status == 303 {
                reply = reader.follow(&reply).await;
            }
            assert!(reply.status >= 400 || address.contains("/assets/"), "{address} gives {reply:?}");
        }
    }
    assert_eq!(seen["carrier"], carrier);
}

#[tokio::test(flavor = "multi_thread")]
async fn in_chromium() {
    the_frame_works_and_its_addresses_open_nothing("chrome", "chromium", "cookie").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn in_chromium_with_all_storage_blocked() {
    the_frame_works_and_its_addresses_open_nothing("chrome-without-storage", "chromium", "name").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn in_firefox() {
    the_frame_works_and_its_addresses_open_nothing("firefox", "firefox-esr", "storage").await;
}
