//! What a script can make of a request, and what its attempts then show.
use super::{first_attempt, script, scripted, set_script, start};
use crate::harness::*;

on_both_engines!(
    what_a_script_returns_is_signed_and_sent,
    an_attempt_shows_what_was_really_sent,
    cancelling_ends_one_delivery_and_frees_its_key,
    a_key_goes_on_after_a_cancel_without_waiting_for_a_write,
    a_stored_script_is_never_skipped_when_the_setting_is_off,
);

async fn what_a_script_returns_is_signed_and_sent(engine: Engine) {
    let (app, team) = start(engine).await;
    let documented = include_str!("../../../docs/transformations.md").split("```").nth(1).unwrap();
    let fields =
        json!({"transformation": &documented["js".len()..], "headers": {"x-event": "mine", "X-Key": "kept"}});
    let hook = team.webhook_with("/orders", fields.clone()).await;
    assert_eq!(hook.created["transformation"], fields["transformation"]);

    let attempt = first_attempt(&team, r#"{"order":7,"total":5}"#).await;
    let request = app.receiver.first("/orders").await;
    assert_eq!(
        [&request.method, &request.path, &request.body],
        ["PUT", "/orders/7", r#"{"text":"Order 7 was paid"}"#]
    );
    assert_eq!([request.header("x-event"), request.header("x-key")], ["order.paid", "kept"]);
    assert!(request.is_signed_with(hook.secret()));
    assert_eq!([&attempt["url"], &attempt["request"]["method"]], [&app.receiver.url("/orders/7"), "PUT"]);

    let raw = "const handler = async webhook => (console.log(await webhook.url), {
        rawPayload: `type=${webhook.eventType}\\0`, headers: { 'content-type': 'text/plain', 'X-Count': 7, 'X-None': null },
    })";
    set_script(&team, &hook, raw).await;
    let tested = app.api.send("POST", &format!("{}/test", hook.path), "").await.expect(200);
    let request = &app.receiver.requests("/orders")[1];
    assert_eq!([&request.body, &text(&tested["request"]["body"])], ["type=outhook.test\0"; 2]);
    assert_eq!([request.header("content-type"), request.header("x-count")], ["text/plain", "7"]);
    assert!(request.is_signed_with(hook.secret()) && !request.headers.contains_key("x-none"));
    assert_eq!(first_attempt(&team, "1").await["request"]["body"], "type=order.paid\0");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_payload_keeps_its_bytes_or_at_least_its_integers() {
    const DATA: &str =
        r#"{"z": 2.50, "2": 9007199254740993, "1": "\u00e9\ud800", "e": 1E400, "n": -123456789012345678901}"#;
    let (app, team) = start(Engine::Sqlite).await;
    let hook = scripted(&team, "/hook", "webhook.headers.id = webhook.payload[2]").await;
    let large = format!("[{}0]", r#"{"id": 1.0, "name": "abcdefghijklmnopqrstuvwxyz"}, "#.repeat(20_000));
    for data in [DATA, "null", r#""text""#, &large] {
        if data != DATA {
            set_script(&team, &hook, &script("")).await;
        }
        let attempt = first_attempt(&team, data).await;
        assert_eq!(attempt["error"], Value::Null);
        assert!(
            app.receiver.requests("/hook").pop().unwrap().body == data && attempt["request"]["body"] == data
        );
    }
    assert_eq!(app.receiver.first("/hook").await.header("id"), "9007199254740993");
    assert_eq!(app.sql().await.count("outhook.transformed_requests").await, 0);

    set_script(
        &team,
        &hook,
        &script("const { z, n, 2: id } = webhook.payload; webhook.payload = { z, n, id }"),
    )
    .await;
    let changed = r#"{"z":2.5,"n":-123456789012345678901,"id":9007199254740993}"#;
    assert_eq!(first_attempt(&team, DATA).await["request"]["body"], changed);
}

async fn an_attempt_shows_what_was_really_sent(engine: Engine) {
    let (mut app, team) = start(engine).await;
    let hook =
        scripted(&team, "/hook?token=private", "webhook.payload.by = 'first'; webhook.url += '&by=first'")
            .await;
    app.receiver.answer("/hook", Answer::status(500));
    let event = team.publish("order.paid", json!({})).await;
    let later_scripts = [
        hook.created["transformation"].clone(),
        json!(script("webhook.payload = Math.random()")),
        Value::Null,
    ];
    for (count, next) in (1..).zip(later_scripts) {
        let waiting = team.delivery_with(&event, "attempts", count).await;
        app.api.patch(&hook.path, json!({"transformation": next})).await.expect(200);
        app.advance_to(time(&waiting["next_attempt_at"]));
    }
    let delivery = team.delivery_with(&event, "attempts", 4).await;

    app.set("PREVIOUS_SECRET_KEY", SECRET_KEY);
    app.set("SECRET_KEY", "ICEiIyQlJicoKSorLC0uLzAxMjM0NTY3ODk6Ozw9Pj8=");
    app.run(&["rekey"]).await.success();
    app.set("PREVIOUS_SECRET_KEY", "");
    app.restart().await;
    let shown = team
        .attempts(&delivery)
        .await
        .into_iter()
        .rev()
        .map(|it| [text(&it["url"]), text(&it["request"]["body"])]);
    let sent = app.receiver.requests("/hook").into_iter().map(|it| [app.receiver.url(&it.path), it.body]);
    assert_eq!(Vec::from_iter(shown), Vec::from_iter(sent));

    // The first two attempts sent the same, and the last had no script.
    let sql = app.sql().await;
    assert_eq!(sql.count("outhook.transformed_requests").await, 2);
    app.api.delete(&team.path(&format!("/events/{event}"))).await.expect(204);
    assert_eq!(sql.count("outhook.transformed_requests").await, 0);
}

async fn cancelling_ends_one_delivery_and_frees_its_key(engine: Engine) {
    let (app, team) = start(engine).await;
    let even_only = script("webhook.cancel = webhook.payload.data?.order % 2 !== 0");
    let hook = team.webhook_with("/plain", json!({"transformation": even_only})).await;
    team.webhook_with("/ordered", json!({"transformation": even_only, "ordered": true})).await;
    let events = team.publish_many(6).await;
    team.settled().await;

    let even: Vec<_> = events.iter().step_by(2).cloned().collect();
    for path in ["/plain", "/ordered"] {
        assert_eq!(app.receiver.event_ids(path), sorted(even.clone()));
    }
    let cancelled = team.deliveries("status=cancelled").await;
    assert!(
        cancelled.len() == 6 && cancelled.iter().all(|delivery| delivery["attempts"] == 0),
        "{cancelled:?}"
    );
    let tested = app.api.send("POST", &format!("{}/test", hook.path), "").await.expect(200);
    assert_eq!(
        (&tested["error_code"], app.receiver.count("/plain")),
        (&json!("transformation_cancelled"), 3)
    );

    set_script(&team, &hook, &script("")).await;
    let (owner, path) = (app.member(&team.id, "owner", true).await, format!("{}/recover", hook.path));
    let cancelled = json!({"since": "2020-01-01T00:00:00Z", "statuses": ["cancelled"]});
    assert_eq!(owner.post(&path, cancelled).await.expect(202)["recovered"], 3);
    team.settled().await;
    assert_eq!(app.receiver.event_ids("/plain"), sorted(events));
}

async fn a_key_goes_on_after_a_cancel_without_waiting_for_a_write(engine: Engine) {
    let app = Site::new(engine).await.without_timeouts().with("TRANSFORMATIONS", "true").start().await;
    let (team, sql) = (app.team("acme").await, app.sql().await);
    let one_in_ten = script("webhook.cancel = webhook.payload.data.order % 10 !== 0");
    let hook = team
        .webhook_with("/hook", json!({"transformation": one_in_ten, "ordered": true, "disabled": true}))
        .await;
    team.publish_many(31).await;
    until("their filing", async || sql.count("outhook.queue").await == 31).await;
    app.receiver.answer("/hook", Answer::Hang);
    app.api.patch(&hook.path, json!({"disabled": false})).await.expect(200);
    app.receiver.first("/hook").await;
    app.catch_up().await;

    sql.begin().await;
    if let Engine::Postgres = engine {
        sql.execute("LOCK outhook.queue IN SHARE MODE").await;
    }
    app.receiver.answer("/hook", Answer::status(200));
    let requests = app.receiver.wait_for("/hook", 4).await;
    assert_eq!(
        Vec::from_iter(requests.iter().map(|request| request.json()["data"]["order"].clone())),
        [0, 10, 20, 30]
    );
    sql.execute("COMMIT").await;
    team.settled().await;
    assert_eq!((team.deliveries("status=cancelled").await.len(), app.receiver.count("/hook")), (27, 4));
}

async fn a_stored_script_is_never_skipped_when_the_setting_is_off(engine: Engine) {
    let (mut app, team) = start(engine).await;
    let hook = scripted(&team, "/hook", "delete webhook.payload.private").await;
    app.set("TRANSFORMATIONS", "false");
    app.restart().await;

    let attempt = first_attempt(&team, r#"{"private":1}"#).await;
    assert_eq!((&attempt["error_code"], app.receiver.count("/hook")), (&json!("transformations_off"), 0));
    let refusal = app.api.patch(&hook.path, json!({"transformation": script("")})).await.expect(422);
    assert_contains(&text(&refusal["error"]["message"]), "OUTHOOK_TRANSFORMATIONS");
    app.api
        .patch(&hook.path, json!({"name": "Kept", "transformation": hook.created["transformation"]}))
        .await
        .expect(200);

    app.api.patch(&hook.path, json!({"transformation": null})).await.expect(200);
    app.advance(2 * MINUTE);
    assert_eq!(app.receiver.first("/hook").await.body, r#"{"private":1}"#);
}
