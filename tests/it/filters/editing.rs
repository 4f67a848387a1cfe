//! Setting and trying a filter.
use super::*;

on_both_engines!(
    a_filter_is_checked_kept_as_written_and_audited,
    a_preview_says_whether_an_event_matches,
    the_command_line_sets_and_tries_a_filter_with_exact_numbers,
);

async fn a_filter_is_checked_kept_as_written_and_audited(engine: Engine) {
    let app = App::start(engine).await;
    let team = app.team("acme").await;
    let hook = team.webhook_with("/hook", json!({"filter": {}})).await;
    assert!(hook.created.get("filter").is_none());
    for (filter, field) in [
        (json!({"topic": "a"}), "filter.topic"),
        (json!({"$or": [{"data": {"a": {"$like": 1}}}]}), "filter.$or[0].data.a.$like"),
        (json!({"data": "x".repeat(8192)}), "filter"),
        (json!("data"), "filter"),
    ] {
        assert_eq!(
            app.api.patch(&hook.path, json!({"filter": filter})).await.expect(422)["error"]["field"],
            field
        );
    }
    let filter = json!({"data": {"note": "a \" b\u{0}", "id": 9007199254740993u64}});
    for removal in [json!({}), Value::Null] {
        app.api.patch(&hook.path, json!({"filter": filter})).await.expect(200);
        assert_eq!(app.api.patch(&hook.path, json!({"name": "Other"})).await.expect(200)["filter"], filter);
        assert!(
            app.api.patch(&hook.path, json!({"filter": removal})).await.expect(200).get("filter").is_none()
        );
    }
    assert_eq!(
        app.api.list(&team.path("/audit")).await[0]["changes"],
        json!({"filter": {"from": filter, "to": null}})
    );
}

async fn a_preview_says_whether_an_event_matches(engine: Engine) {
    let app = App::start(engine).await;
    let team = app.team("acme").await;
    let stored = team.publish_event(json!({"type": "a", "data": {"amount": 1}, "tags": ["vip"]})).await;
    let preview = format!("{}/preview", team.webhook_with("/hook", from(100, json!({}))).await.path);
    for (request, matches) in [
        (json!({"type": "a", "data": {"amount": 100}}), true),
        (json!({"event_id": stored}), false),
        (json!({"event_id": stored, "filter": {"tags": "vip"}}), true),
        (json!({"event_id": stored, "filter": null}), true),
        (json!({"event_id": stored, "filter": {}}), true),
    ] {
        assert_eq!(
            app.api.post(&preview, request.clone()).await.expect(200)["matches"],
            matches,
            "{request}"
        );
    }
    app.api.post(&preview, json!({"filter": {"id": 1}})).await.expect(422);
}

async fn the_command_line_sets_and_tries_a_filter_with_exact_numbers(engine: Engine) {
    let mut app = Site::new(engine).await.with("TOKEN", OPERATOR_TOKEN).start().await;
    let url = app.api.url("");
    app.set("URL", &url);
    let hook = app.team("acme").await.webhook("/hook").await;
    let run = async |command, more: &[&str]| {
        app.run(&[&["webhooks", command, "ext:acme", &hook.id], more].concat()).await.success()
    };
    let (wanted, next) = ("100000000000000000000001", "100000000000000000000002");
    run("update", &["--filter", &format!(r#"{{"data": {wanted}}}"#)]).await;
    for data in [wanted, next] {
        let said = run("preview", &["--type", "a", "--data", data]).await;
        assert_eq!(said.contains("does not match"), data == next, "{said}");
        app.run(&["publish", "ext:acme", "a", data]).await.success();
    }
    assert_contains(&run("preview", &["--filter", r#"{"type": "a"}"#]).await, "does not match");
    drained(&app).await;
    assert_eq!(app.receiver.count("/hook"), 1);
    assert!(!run("update", &["--unset", "filter"]).await.contains("filter"));
}
