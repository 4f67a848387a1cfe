//! What holds on every route: the shape of errors, IDs in paths, and request IDs.
use super::{acme, invalid, refused};
use crate::harness::*;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

on_both_engines!(
    the_frameworks_errors_have_the_apis_shape,
    a_bad_body_is_refused_with_its_field,
    a_malformed_id_in_a_path_is_not_found,
    a_request_id_is_in_the_reply_and_the_log,
);

async fn the_frameworks_errors_have_the_apis_shape(engine: Engine) {
    let app = App::start(engine).await;
    refused(&app.api.get("/v1/nothing").await, 404, "not_found", None);

    let wrong_method = app.api.delete("/v1/teams").await;
    refused(&wrong_method, 405, "method_not_allowed", None);
    assert_eq!(sorted(wrong_method.header("allow").unwrap().split(',')), ["GET", "HEAD", "POST"]);

    for header in ["", "Bearer", "Bearer ", OPERATOR_TOKEN, &format!("Basic {OPERATOR_TOKEN}")] {
        let reply = app.api.with_header("authorization", header).get("/v1/me").await;
        refused(&reply, 401, "unauthenticated", None);
        assert_eq!(reply.header("www-authenticate"), Some("Bearer"));
    }
    app.api
        .with_header("authorization", &format!("bearer  {OPERATOR_TOKEN}"))
        .get("/v1/me")
        .await
        .expect(200);

    let as_curl_sends_it = app.api.with_content_type("application/x-www-form-urlencoded");
    as_curl_sends_it.post("/v1/teams", json!({"name": "Acme"})).await.expect(201);
}

async fn a_bad_body_is_refused_with_its_field(engine: Engine) {
    let (app, team) = acme(engine).await;
    let not_json: [&[u8]; 6] = [
        b"",
        b"name=Acme",
        br#"{"name":"Acme""#,
        br#"{"name":"a"} x"#,
        b"{\"name\":\"\xff\"}",
        br#"{"name":1,"#,
    ];
    for body in not_json {
        refused(&app.api.send("POST", "/v1/teams", body).await, 400, "not_json", None);
    }
    for body in ["null", "7", r#""Acme""#, r#"["Acme",null]"#] {
        refused(&app.api.send("POST", "/v1/teams", body).await, 422, "invalid", None);
    }

    let events = team.path("/events");
    for (path, body, field, hint) in [
        ("/v1/teams", "{}", "name", "required"),
        ("/v1/teams", r#"{"name":7}"#, "name", "expected a string"),
        ("/v1/teams", r#"{"name":"a","name":"b"}"#, "name", "once"),
        ("/v1/teams", r#"{"name":"a","externalId":"b"}"#, "externalId", "external_id"),
        ("/v1/teams", r#"{"name":"a\u0000"}"#, "name", "NUL"),
        ("/v1/teams", r#"{"name":"a","external_id":"\u0000"}"#, "external_id", "NUL"),
        ("/v1/accounts", r#"{"email":"a\u0000@example.com"}"#, "email", "NUL"),
        ("/v1/keys", r#"{"name":"a","scope":"root"}"#, "scope", "`publish`"),
        (&events, r#"{"type":"a"}"#, "data", "required"),
        (&events, r#"{"type":"a","data":1,"occurred_at":"yesterday"}"#, "occurred_at", "RFC 3339"),
        (&events, r#"{"type":"a","data":1,"message":{"title":"t"}}"#, "message.text", "required"),
        ("/v1/events/batch", r#"{"events":[{"type":"a","data":1}]}"#, "events[0].team_id", "required"),
    ] {
        let message = invalid(&app.api.send("POST", path, body).await, field);
        assert!(message.contains(hint), "{body}: {message}");
    }

    let misplaced =
        json!({"kind": "https://hooks.slack.com/services/T1/B1/SECRET", "name": "a", "url": "slack"});
    assert!(!invalid(&app.api.post(&team.path("/webhooks"), misplaced).await, "kind").contains("SECRET"));
}

async fn a_malformed_id_in_a_path_is_not_found(engine: Engine) {
    let (app, team) = acme(engine).await;
    let (too_long, long_external) = (format!("{}0", team.id), format!("ext:{}", "x".repeat(256)));
    let uuid = "0190b6f0-7c2e-7b1a-9c3d-5e6f7a8b9c0d";
    let unknown = "0123456789ABCDEFGHIJKL";
    for id in
        [uuid, unknown, &team.id[1..], &too_long, "ext:", "ext:nobody", "ext:%00", "%FF", &long_external]
    {
        let in_team = ["webhooks", "events", "deliveries"].map(|kind| team.path(&format!("/{kind}/{id}")));
        for path in in_team.into_iter().chain([format!("/v1/teams/{id}"), format!("/v1/accounts/{id}")]) {
            refused(&app.api.get(&path).await, 404, "not_found", None);
        }
    }
}

async fn a_request_id_is_in_the_reply_and_the_log(engine: Engine) {
    let app = Site::new(engine).await.with("LOG_FORMAT", "json").start().await;
    let team = app.team("acme").await;
    let publish =
        async |id, body| app.api.with_header("x-request-id", id).post(&team.path("/events"), body).await;

    assert_eq!(
        publish("quiet-1", json!({"type": "a", "data": 1})).await.header("x-request-id"),
        Some("quiet-1")
    );
    let refusal = publish("not plain\" text", json!({})).await;
    let id = refusal.header("x-request-id").unwrap();
    assert!(id.bytes().all(|byte| byte.is_ascii_hexdigit()), "{id}");

    let line = eventually("the refusal's log line", async || {
        app.server.logs().lines().find(|line| line.contains(id)).map(str::to_owned)
    });
    let line = serde_json::from_str::<Value>(&line.await).unwrap().to_string();
    assert!(line.contains(r#""status":422"#) && line.contains(&team.path("/events")), "{line}");
    assert!(!app.server.logs().contains("quiet-1"), "a publish that succeeds is not logged");
}

/// With 128 file descriptors the server keeps 64 connections.
#[tokio::test]
async fn the_oldest_connections_give_way_to_new_ones() {
    let site = Site::new(Engine::Sqlite).await;
    let mut command = site.command_under(&["/usr/bin/prlimit", "--nofile=128"], &["serve"]);
    let server = Server::listening(Process::spawn(&mut command)).await;
    let mut idle = Vec::new();
    for _ in 0..200 {
        let mut connection = TcpStream::connect(server.api.address()).await.unwrap();
        connection.write_all(b"GET /healthz HTTP/1.1\r\nhost: outhook\r\n\r\n").await.unwrap();
        let answered = timeout(MINUTE, connection.read(&mut [0; 1024])).await;
        assert!(answered.expect("an answer before any idle connection times out").unwrap() > 0);
        idle.push(connection);
    }
    timeout(MINUTE, idle[0].read_to_end(&mut Vec::new())).await.expect("the oldest is closed").unwrap();
    assert!(!server.logs().contains("cannot accept"));
}
