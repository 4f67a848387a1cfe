//! `outhook listen`, as a destination of the real server.
use crate::harness::*;

const SECRET: &str = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw";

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
