//! Scripts that are refused, and scripts that fail an attempt.
use super::{first_attempt, preview, script, scripted, set_script, start};
use crate::harness::*;

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_script_that_cannot_run_is_refused() {
    let (app, team) = start(Engine::Sqlite).await;
    let hook = scripted(&team, "/hook", "").await;
    let refusal = async |path: &str, method: &str, body: Value| {
        let error = app.api.send(method, path, body.to_string()).await.expect(422)["error"].take();
        assert_eq!(error["field"], "transformation");
        text(&error["message"])
    };
    for (source, words) in [
        ("// One\r\n// Two\r\nfunction handler(webhook) { return }}".into(), "line 3: SyntaxError"),
        ("\nmissing()".into(), "line 2: ReferenceError"),
        ("const handler = 7".into(), "define function handler"),
        ("for (;;);".into(), "50ms of CPU"),
        (String::new(), "1 to 65536 characters"),
        (" ".repeat(65_537), "1 to 65536 characters"),
        ("'\0'".into(), "NUL"),
    ] {
        assert_contains(&refusal(&hook.path, "PATCH", json!({"transformation": source})).await, words);
    }
    assert_eq!(app.api.get(&hook.path).await.expect(200)["transformation"], script(""));

    for (kind, url, source, words) in [
        ("webhook", json!(app.receiver.url("/")), "(".into(), "line 1"),
        ("slack", json!("https://hooks.slack.com/services/T1/B1/a"), script(""), "only kind webhook"),
        ("pull", Value::Null, script(""), "only kind webhook"),
    ] {
        let new = json!({"kind": kind, "name": "New", "url": url, "transformation": source});
        assert_contains(&refusal(&team.path("/webhooks"), "POST", new).await, words);
    }
}

on_both_engines!(each_fault_fails_one_attempt_and_says_why);
async fn each_fault_fails_one_attempt_and_says_why(engine: Engine) {
    let (app, team) = start(engine).await;
    let hook = scripted(&team, "/hook", "").await;
    for (statements, code, words) in [
        ("throw new Error('no\\0 such\\norder')", "threw", "line 2: Error: no  such order"),
        ("throw 'x'.repeat(1e6)", "threw", "xxx"),
        ("webhook.payload.self = webhook.payload", "threw", "circular"),
        ("(function deeper() { deeper(); })()", "threw", "call stack"),
        ("for (;;) try { for (;;); } catch {}", "cpu", "50ms"),
        ("/^(a+)+$/.test('a'.repeat(60) + '!')", "cpu", "50ms"),
        ("Array.prototype.includes.call({ length: 2 ** 50 }, 1)", "cpu", "50ms"),
        ("webhook.payload = { toJSON() { for (;;); } }", "cpu", "50ms"),
        ("return (async () => { for (;;) await 1; })()", "cpu", "50ms"),
        ("const kept = []; for (;;) kept.push(new ArrayBuffer(17 << 20))", "memory", "32 MiB"),
        ("return", "forbidden", "return the webhook"),
        ("return new Promise(() => {})", "forbidden", "settles"),
        ("webhook.payload = webhook.payload.misspelt", "forbidden", "return a payload"),
        ("webhook.rawPayload = {}", "forbidden", "set rawPayload to a string"),
        ("webhook.rawPayload = 'x'.repeat(40_000)", "forbidden", "32 KiB"),
        ("webhook.rawPayload = 'x'.repeat(250_000)", "forbidden", "32 KiB"),
        ("webhook.method = 'DELETE'", "forbidden", "POST, PUT or PATCH"),
        ("webhook.url = webhook.url.replace('receiver', 'other.receiver')", "forbidden", "host and port"),
        ("webhook.url = webhook.url.replace('https', 'http')", "forbidden", "scheme"),
        ("webhook.url = webhook.url.replace('//', '//user@')", "forbidden", "user@"),
        ("webhook.headers['Webhook-Signature'] = 'v1,'", "forbidden", "webhook-signature"),
        ("webhook.headers.Host = 'other.receiver.test'", "forbidden", "host"),
        ("webhook.headers['NN-Event'] = 'a'", "forbidden", "nn-event"),
        ("webhook.headers.a = 'b\\r\\nc: d'", "forbidden", "printable"),
    ] {
        set_script(&team, &hook, &script(statements)).await;
        let attempt = first_attempt(&team, "{}").await;
        assert_eq!(attempt["error_code"], format!("transformation_{code}"), "{statements}: {attempt}");
        assert_contains(&text(&attempt["error"]), words);
        assert!(attempt["request"]["body"].is_null() && text(&attempt["error"]).len() < 600, "{attempt}");
    }
    assert_eq!(app.receiver.connections(), 0);

    set_script(&team, &hook, &script("")).await;
    app.advance(2 * MINUTE);
    team.settled().await;
    assert!(team.deliveries("").await.iter().all(|delivery| delivery["status"] == "delivered"));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_script_neither_learns_nor_sets_a_chat_url() {
    let (_app, team) = start(Engine::Sqlite).await;
    let shown = async |url: &str, statements: &str| {
        let fields =
            json!({"url": url, "headers": {"X-Key": "private"}, "transformation": script(statements)});
        preview(&team, &team.webhook_with("", fields).await, json!({})).await.expect(200)
    };
    let slack = "https://hooks.slack.com/services/T1/B1/private-token";
    let echoed = shown(slack, "webhook.rawPayload = JSON.stringify(webhook)").await.to_string();
    assert!(echoed.contains("eventType") && !echoed.contains("private"), "{echoed}");
    for (url, statements) in
        [(slack, "webhook.url += '?a'"), ("https://discord.com/", "webhook.url += 'api/webhooks/1/a'")]
    {
        assert_contains(&text(&shown(url, statements).await["error"]), "chat service");
    }
}
