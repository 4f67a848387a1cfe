//! Trying a script, by the API and from the shell.
use super::{preview, script, scripted, start};
use crate::harness::*;

on_both_engines!(a_preview_takes_any_event_and_sends_nothing);
async fn a_preview_takes_any_event_and_sends_nothing(engine: Engine) {
    let (app, team) = start(engine).await;
    let stored = team.publish("order.paid", json!("stored")).await;
    let foreign = app.team("other").await.publish("order.paid", json!("foreign")).await;
    app.api
        .put("/v1/event-types/vm.started", json!({"description": "Up", "example": "example"}))
        .await
        .expect(201);
    let hook = scripted(
        &team,
        "/hook",
        "webhook.payload = [webhook.eventType, webhook.payload]; webhook.headers.a = 1",
    )
    .await;

    for (asked, body) in [
        (json!({}), r#"["outhook.test",{"test":true}]"#),
        (json!({"event_id": stored}), r#"["order.paid","stored"]"#),
        (json!({"type": "vm.started"}), r#"["vm.started","example"]"#),
        (json!({"type": "made.up", "data": 7}), r#"["made.up",7]"#),
    ] {
        let request =
            json!({"method": "POST", "url": app.receiver.url("/hook"), "headers": {"a": "1"}, "body": body});
        let shown = preview(&team, &hook, asked).await.expect(200);
        assert_eq!(
            shown,
            json!({"matches": true, "request": request, "cancelled": false, "error": null, "error_code": null})
        );
    }
    for (asked, status, field) in [
        (json!({"event_id": foreign}), 404, "event_id"),
        (json!({"event_id": stored, "type": "a"}), 422, "event_id"),
        (json!({"type": "unlisted"}), 422, "type"),
        (json!({"type": "a\"b", "data": 1}), 422, "type"),
        (json!({"data": 1}), 422, "type"),
        (json!({"transformation": "("}), 422, "transformation"),
    ] {
        assert_eq!(preview(&team, &hook, asked).await.expect(status)["error"]["field"], field);
    }
    let draft = async |statements| {
        preview(&team, &hook, json!({"transformation": script(statements)})).await.expect(200)
    };
    let (cancelled, failed) = (draft("webhook.cancel = true").await, draft("null.field").await);
    assert_eq!(
        cancelled,
        json!({"matches": true, "request": null, "cancelled": true, "error": null, "error_code": null})
    );
    assert_eq!((&failed["request"], &failed["error_code"]), (&Value::Null, &json!("transformation_threw")));

    assert_eq!(app.api.get(&hook.path).await.expect(200)["transformation"], hook.created["transformation"]);
    assert!(app.receiver.connections() == 0 && team.deliveries("").await.is_empty());
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_script_can_be_tried_saved_and_removed_from_the_shell() {
    let (mut app, team) = start(Engine::Sqlite).await;
    let url = app.api.url("");
    app.set("URL", &url);
    app.set("TOKEN", OPERATOR_TOKEN);
    let hook = team.webhook_with("/hook", json!({"external_id": "orders", "format": "svix"})).await;
    let run = async |verb: &str, rest: &[&str]| {
        app.run(&[&["webhooks", verb, "ext:acme", "ext:orders"], rest].concat()).await
    };
    let source = script("webhook.payload.note = '주문'").replace('\n', "\r\n");
    let utf16: Vec<_> = format!("\u{feff}{source}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    std::fs::write(app.path("notepad.js"), utf16).unwrap();
    std::fs::write(app.path("latin1.js"), b"// caf\xe9").unwrap();
    std::fs::write(app.path("throws.js"), script("throw 'no'")).unwrap();

    let shown =
        run("preview", &["--transformation", "notepad.js", "--type", "a", "--data", "{}"]).await.success();
    assert_eq!(shown, format!("POST {}\n  {{\"note\":\"주문\"}}\n", app.receiver.url("/hook")));
    assert_contains(&run("preview", &["--transformation", "throws.js"]).await.failure(), "failed: no");
    assert_contains(&run("transform", &["latin1.js"]).await.failure(), "UTF-8");
    run("transform", &[]).await.failure();
    run("transform", &["notepad.js"]).await.success();
    assert_eq!(app.api.get(&hook.path).await.expect(200)["transformation"], source);
    run("transform", &["--remove"]).await.success();
    assert_eq!(app.api.get(&hook.path).await.expect(200).get("transformation"), None);
}
