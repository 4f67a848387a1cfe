//! Whatever a receiver answers, the outcome follows its status alone and is recorded.
use crate::harness::*;
use std::process::Command;

on_both_engines!(
    any_2xx_is_delivered_once_whatever_its_body,
    any_other_reply_is_a_failed_attempt,
    a_kept_alive_connection_that_dies_costs_no_attempt,
    a_large_request_arrives_whole_after_an_idle_connection_was_closed,
    a_stored_reply_holds_none_of_our_credentials,
    a_sloppy_2xx_is_delivered_once_as_is_any_that_curl_takes,
    redaction_does_not_rewrite_its_own_marker,
);

fn raw(bytes: &str) -> Answer {
    Answer::Bytes(bytes.into())
}

async fn any_2xx_is_delivered_once_whatever_its_body(engine: Engine) {
    let app = Site::new(engine).await.with("REQUEST_TIMEOUT", "5s").start().await;
    let chunked = "HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n2\r\nok\r\n";
    let cases = [
        ("empty", raw("HTTP/1.1 204 No Content\r\n\r\n"), ""),
        ("complaint", Answer::reply(299, &[], r#"{"ok":false}"#), r#"{"ok":false}"#),
        ("binary", Answer::reply(200, &[], b"\xFF\x00"), "\u{FFFD}"),
        ("all-binary", Answer::reply(200, &[], [0xFF; 9000]), "\u{FFFD}"),
        ("huge", Answer::reply(200, &[], "가".repeat(5_000_000 / 3)), "가가"),
        ("endless", Answer::Endless, "and on"),
        ("stalled", raw("HTTP/1.1 200 OK\r\ncontent-length: 100\r\n\r\nhalf"), "half"),
        ("cut-short", Answer::BytesThenClose("HTTP/1.1 200 OK\r\ncontent-length: 100\r\n\r\n".into()), ""),
        ("chunked", raw(&format!("{chunked}0\r\n\r\n")), "ok"),
        ("bad-chunk", raw(&format!("{chunked}not a size\r\n")), ""),
        (
            "early-hints",
            raw("HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nok"),
            "ok",
        ),
    ];
    for (name, answer, excerpt) in cases {
        let (team, path) = (app.team(name).await, format!("/{name}/"));
        team.webhook(&path).await;
        app.receiver.answer(&path, answer);
        let delivery = team.delivery_with(&team.publish("ping", json!({})).await, "attempts", 1).await;

        assert_eq!(delivery["status"], "delivered", "{name}: {delivery}");
        assert_eq!(app.receiver.count(&path), 1, "{name}");
        let attempt = &team.attempts(&delivery).await[0];
        let response = attempt["response"].as_str().unwrap_or_default();
        assert!(response.starts_with(excerpt), "{name}: {attempt}");
        assert!(response.len() <= 4096 && !response.contains('\0'), "{name}: {} bytes", response.len());
    }
}

async fn any_other_reply_is_a_failed_attempt(engine: Engine) {
    let app = App::start(engine).await;
    let elsewhere = app.receiver.url("/elsewhere");
    let statuses = [301, 302, 307, 308, 400, 401, 404, 410, 429, 500, 503]
        .map(|status| (Answer::reply(status, &[("location", &elsewhere)], "ok"), json!(status)));
    let not_http = ["SSH-2.0-OpenSSH\r\n", "HTTP/1.1 2", ""]
        .map(|bytes| (Answer::BytesThenClose(bytes.into()), Value::Null));
    for (n, (answer, status)) in statuses.into_iter().chain(not_http).enumerate() {
        let (team, path) = (app.team(&format!("team-{n}")).await, format!("/{n}/"));
        let hook = team.webhook(&path).await;
        app.receiver.answer(&path, answer);
        let delivery = team.delivery_with(&team.publish("ping", json!({})).await, "attempts", 1).await;

        assert_eq!((&delivery["status"], &delivery["last_status"]), (&json!("pending"), &status));
        assert_eq!(delivery["waiting_for"], "backoff");
        assert!(!status.is_null() || delivery["last_error"].is_string(), "{delivery}");
        assert_ne!(app.api.get(&hook.path).await.expect(200)["disabled"], true);
    }
    assert_eq!(app.receiver.count("/elsewhere"), 0);
}

async fn a_kept_alive_connection_that_dies_costs_no_attempt(engine: Engine) {
    let app = App::start(engine).await;
    let team = app.team("acme").await;
    team.webhook("/hook").await;
    app.receiver
        .answer_in_turn("/hook", [Answer::status(200), Answer::BytesThenClose(vec![]), Answer::status(200)]);
    team.delivery_with(&team.publish("first", json!({})).await, "status", "delivered").await;
    // One this large is freed once written, and has to be loaded again.
    let id = team.publish("second", "x".repeat(100_000).into()).await;

    assert_eq!(team.delivery_with(&id, "attempts", 1).await["status"], "delivered");
    let requests = app.receiver.requests("/hook");
    assert_eq!(requests.iter().map(|request| request.connection).collect::<Vec<_>>(), [1, 1, 2]);
    assert_eq!(requests[1].body, requests[2].body);
}

async fn a_large_request_arrives_whole_after_an_idle_connection_was_closed(engine: Engine) {
    let app = App::start(engine).await;
    let team = app.team("acme").await;
    let headers: Value = (0..20).map(|n| (format!("X-{n}"), format!("{n:04096}"))).collect();
    let hook = team.webhook_with("/hook", json!({"headers": headers})).await;
    let Answer::Bytes(ok) = Answer::status(200) else { unreachable!() };
    app.receiver.answer("/hook", Answer::BytesThenClose(ok));
    for _ in 0..3 {
        let id = team.publish("large", json!("a".repeat(1_000_000))).await;
        assert_eq!(team.delivery_with(&id, "attempts", 1).await["status"], "delivered");
    }
    let requests = app.receiver.requests("/hook");
    assert_eq!(requests.iter().map(|request| request.connection).collect::<Vec<_>>(), [1, 2, 3]);
    for request in requests {
        assert!(request.is_signed_with(hook.secret()));
        assert!(headers.as_object().unwrap().iter().all(|(name, value)| value == request.header(name)));
    }
}

async fn a_stored_reply_holds_none_of_our_credentials(engine: Engine) {
    let app = App::start(engine).await;
    let team = app.team("acme").await;
    team.webhook_with("/hook", json!({"headers": {"Authorization": "Bearer hunter2-hunter2"}})).await;
    team.slack("SlackTokenSlackToken").await;
    app.receiver.answer("/hook", Answer::reply(400, &[], "refused: Bearer hunter2-hunter2"));
    app.receiver
        .answer("/services", Answer::reply(404, &[], "refused: /services/T1/B1/SlackTokenSlackToken"));
    team.publish("ping", json!({})).await;

    until("both attempts", async || team.deliveries("").await.iter().all(|d| d["attempts"] == 1)).await;
    for delivery in team.deliveries("").await {
        let response = text(&team.attempts(&delivery).await[0]["response"]);
        assert!(response.starts_with("refused: "), "{response}");
        assert!(!response.contains("hunter2") && !response.contains("SlackToken"), "{response}");
    }
}

async fn redaction_does_not_rewrite_its_own_marker(engine: Engine) {
    let app = App::start(engine).await;
    let team = app.team("acme").await;
    let headers: Value = (0..10).map(|n| (format!("x-key-{n}"), ["reda", "cted"][n % 2])).collect();
    team.webhook_with("/hook", json!({"headers": headers})).await;
    app.receiver
        .answer_in_turn("/hook", ["reda", &"reda".repeat(1000)].map(|body| Answer::reply(200, &[], body)));

    for expected in ["[redacted]", &"[redacted]".repeat(410)[..4096]] {
        let delivery = team.delivery_with(&team.publish("ping", json!({})).await, "attempts", 1).await;
        assert_eq!(team.attempts(&delivery).await[0]["response"], expected);
    }
}

/// Heads that must count as 2xx, each to be followed by an empty line and `ok`.
fn sloppy_heads() -> Vec<String> {
    let headers = [
        "X-Note : a",
        "X-Note: a\r\n folded\r\n\tagain",
        "no colon",
        ": no name",
        "X Nöte: \x01\x7f",
        "Content-Length: 2, 2",
        "Content-Length: +2",
        "Content-Length: two",
        "Content-Length: -1",
        "Content-Length: 99999999999999999999999",
        "Content-Length: 2\r\nContent-Length: 1",
        "Transfer-Encoding: identity",
        &["X-Many: a"; 500].join("\r\n"),
        &format!("Set-Cookie: {}", "a".repeat(90_000)),
    ];
    let statuses = [
        "HTTP/1.1 200",
        "HTTP/1.1  200  OK",
        "HTTP/1.1 200OK",
        "HTTP/1.1 200 \x01Ökay",
        "HTTP/1.0 200 OK\r\nTransfer-Encoding: chunked",
        "HTTP/2 200",
        "http/1.1 200 OK",
        "\r\nHTTP/1.1 200 OK",
        "HTTP/1.1 200 OK\nX-Note: bare",
        "HTTP/1.1 100 Continue\n\nHTTP/1.1 102\r\nContent-Length: 9\r\n\r\nHTTP/1.1 201 Created",
    ];
    headers
        .map(|header| format!("HTTP/1.1 200 OK\r\n{header}"))
        .into_iter()
        .chain(statuses.map(Into::into))
        .collect()
}

async fn a_sloppy_2xx_is_delivered_once_as_is_any_that_curl_takes(engine: Engine) {
    let app = App::start(engine).await;
    let sloppy = sloppy_heads().into_iter().map(|head| (head + "\r\n\r\nok", true));
    let doubtful = [
        "HTTP/1.1 200 OK\r\nX-Cut: sho",
        "HTTP/1.1 200 OK\r\n",
        "HTTP/1.1 200 OK",
        "HTTP/1.1 200 OK\r\r\n\r\r\n",
        "HTTP/1.1\t200\r\n\r\n",
        " HTTP/1.1 200 OK\r\n\r\n",
        "HTTP/1.1 2000 OK\r\n\r\n",
        "HTTP/1.1 0200 OK\r\n\r\n",
        "HTTP/1.1 OK\r\n\r\n",
        "HTTP 200 OK\r\n\r\n",
        "ICY 200 OK\r\n\r\n",
        "HTTP/1.1 100 Continue\r\n\r\n",
    ];
    let (mut taken_by_curl, mut refused) = (0, Vec::new());
    for (n, (reply, is_2xx)) in sloppy.chain(doubtful.map(|reply| (reply.into(), false))).enumerate() {
        let (team, path) = (app.team(&format!("team-{n}")).await, format!("/{n}/"));
        app.receiver.answer(&path, Answer::BytesThenClose(reply.clone().into()));
        team.webhook(&path).await;
        let delivery = team.delivery_with(&team.publish("ping", json!({})).await, "attempts", 1).await;
        assert_eq!(app.receiver.count(&path), 1);

        let mut curl = Command::new("curl");
        curl.args(["-q", "--noproxy", "*", "-o", "/dev/null", "-w", "%{http_code}", "-d", "{}", "--cacert"]);
        let curl =
            Process::run(curl.arg(app.path("ca.pem")).arg(format!("https://{}{path}", app.receiver.address)))
                .await;
        let curl_takes_it = curl.code == Some(0) && matches!(curl.stdout.parse(), Ok(200..300));
        taken_by_curl += usize::from(curl_takes_it);
        if (is_2xx || curl_takes_it) && delivery["status"] != "delivered" {
            refused.push(format!("{reply:.60}"));
        }
    }
    assert!(refused.is_empty(), "{refused:#?}");
    assert!(taken_by_curl >= 10, "curl took only {taken_by_curl}");
}
