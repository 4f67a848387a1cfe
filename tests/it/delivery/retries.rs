use crate::harness::*;

on_both_engines!(
    exponential_waits_double_up_to_an_hour,
    stepped_makes_six_tries_and_then_fails,
    own_waits_are_used_as_steps_are,
    own_waits_are_checked_when_given_and_end_at_a_later_expiry,
    a_delivery_is_abandoned_72_hours_after_its_event,
    an_untried_delivery_is_abandoned_too,
    retry_after_replaces_the_wait_within_bounds,
    a_429_holds_the_whole_destination_across_a_restart,
);

/// Fails one attempt after another, and checks that each is followed by its wait and no attempt comes early.
/// The next request is left hanging meanwhile, so that even a one-second wait can be read at leisure.
async fn expect_waits(app: &App, team: &Team, event_id: &str, waits: &[(Answer, u64)]) {
    let mut due = jiff::Timestamp::MIN;
    for (n, (answer, seconds)) in (1..).zip(waits) {
        app.receiver.wait_for("/hook", n).await;
        let answered = app.now();
        app.receiver.answer_in_turn("/hook", [answer.clone(), Answer::Hang]);
        let delivery = team.delivery_with(event_id, "attempts", n).await;
        assert!(time(&delivery["last_attempt_at"]) >= due, "attempt {n} came before {due}: {delivery}");

        due = time(&delivery["next_attempt_at"]);
        let counted_from = (due - SECOND * *seconds as u32).as_millisecond();
        let expected = answered.as_millisecond()..=app.now().as_millisecond();
        assert!(expected.contains(&counted_from), "wait {n} is not {seconds} s: {delivery}");
        app.advance_to(due - Duration::from_millis(100));
    }
}

async fn one_hanging_delivery(engine: Engine, fields: Value) -> (App, Team, String) {
    let app = Site::new(engine).await.without_timeouts().start().await;
    let team = app.team("acme").await;
    team.webhook_with("/hook", fields).await;
    app.receiver.answer("/hook", Answer::Hang);
    let id = team.publish("order.paid", json!({"order": 7})).await;
    (app, team, id)
}

fn too_many(retry_after: &str) -> Answer {
    Answer::reply(429, &[("retry-after", retry_after)], "")
}

async fn exponential_waits_double_up_to_an_hour(engine: Engine) {
    let (app, team, id) = one_hanging_delivery(engine, json!({})).await;
    let waits = [60, 120, 240, 480, 960, 1920, 3600, 3600].map(|seconds| (Answer::status(500), seconds));
    expect_waits(&app, &team, &id, &waits).await;
    app.receiver.answer("/hook", Answer::status(200));

    let delivery = team.delivery_with(&id, "status", "delivered").await;
    assert_eq!((&delivery["attempts"], &delivery["next_attempt_at"]), (&json!(9), &Value::Null));
    let requests = app.receiver.requests("/hook");
    assert!(
        requests.iter().all(|request| request.header("webhook-id") == id && request.body == requests[0].body)
    );
    let stamp = |n: usize| requests[n].header("webhook-timestamp").parse::<u64>().unwrap();
    assert!(stamp(8) - stamp(7) >= 3600, "each attempt is signed with its own time");
}

async fn own_waits_are_used_as_steps_are(engine: Engine) {
    let (app, team, id) = one_hanging_delivery(engine, json!({"retry": ["90s", "4h", "1m"]})).await;
    let waits = [(Answer::status(500), 90), (too_many("5"), 4 * 3600), (too_many("600"), 600)];
    expect_waits(&app, &team, &id, &waits).await;
    app.receiver.answer("/hook", Answer::status(500));
    assert_eq!(team.delivery_with(&id, "status", "failed").await["attempts"], 4);
}

async fn own_waits_are_checked_when_given_and_end_at_a_later_expiry(engine: Engine) {
    let mut app = App::start(engine).await;
    let team = app.team("acme").await;
    let hook = team.webhook_with("/hook", json!({"retry": ["1h 30m", "60s"]})).await;
    for (retry, cause) in [
        (json!([]), "1 to 20"),
        (json!(vec!["1s"; 21]), "1 to 20"),
        (json!(["999ms"]), "at least 1s"),
        (json!(["48h", "25h"]), "3days"),
        (json!(["500000000000y", "500000000000y"]), "3days"),
        (json!(["soon"]), "such as 5s"),
        (json!("1m"), "a list of waits"),
    ] {
        let refusal = app.api.patch(&hook.path, json!({"retry": retry})).await.expect(422).to_string();
        assert!(refusal.contains(cause) && refusal.contains("retry"), "{retry}: {refusal}");
    }

    app.set("EXPIRE_AFTER", "1h");
    app.restart().await;
    let kept =
        app.api.patch(&hook.path, json!({"name": "New", "retry": ["1h 30m", "60s"]})).await.expect(200);
    assert_eq!(kept["retry"], json!(["1h 30m", "60s"]));
    app.receiver.answer("/hook", Answer::status(500));
    let id = team.publish("ping", json!({})).await;
    team.delivery_with(&id, "attempts", 1).await;
    app.advance(HOUR);
    assert_contains(&team.delivery_with(&id, "status", "failed").await.to_string(), "expired");
}

async fn stepped_makes_six_tries_and_then_fails(engine: Engine) {
    let (app, team, id) = one_hanging_delivery(engine, json!({"format": "nn"})).await;
    expect_waits(&app, &team, &id, &[1, 5, 25, 125, 625].map(|seconds| (Answer::status(500), seconds))).await;
    app.receiver.answer("/hook", Answer::status(500));

    let delivery = team.delivery_with(&id, "status", "failed").await;
    assert_eq!((&delivery["attempts"], &delivery["last_status"]), (&json!(6), &json!(500)));
    app.advance(DAY);
    app.catch_up().await;
    assert_eq!(app.receiver.count("/hook"), 6);
}

async fn a_delivery_is_abandoned_72_hours_after_its_event(engine: Engine) {
    let app = App::start(engine).await;
    let team = app.team("acme").await;
    team.webhook("/hook").await;
    app.receiver.answer("/hook", Answer::status(500));
    let id = team.publish("order.paid", json!({})).await;
    team.delivery_with(&id, "attempts", 1).await;

    app.advance(72 * HOUR - 90 * SECOND);
    assert_eq!(team.delivery_with(&id, "attempts", 2).await["status"], "pending");
    // The third try would be due two minutes from here.
    app.advance(90 * SECOND);
    let delivery = team.delivery_with(&id, "status", "failed").await;
    assert_contains(&text(&delivery["last_error"]), "72 hours");
    app.advance(HOUR);
    app.catch_up().await;
    assert_eq!(app.receiver.count("/hook"), 2);
}

async fn an_untried_delivery_is_abandoned_too(engine: Engine) {
    let mut app = App::start(engine).await;
    let (disabled, overdue) = (app.team("disabled").await, app.team("overdue").await);
    disabled.webhook_with("/hook", json!({"disabled": true})).await;
    overdue.webhook("/hook").await;
    disabled.publish("order.paid", json!({})).await;
    app.catch_up().await;
    app.server.terminate().await.success();
    app.sql().await.publish("ext:overdue", "order.paid", "{}").await;

    app.advance(72 * HOUR + SECOND);
    app.restart().await;
    for team in [disabled, overdue] {
        team.settled().await;
        let delivery = &team.deliveries("status=failed").await[0];
        assert_eq!(delivery["attempts"], 0);
        assert_contains(&text(&delivery["last_error"]), "72 hours");
    }
    assert_eq!(app.receiver.count("/hook"), 0);
}

async fn retry_after_replaces_the_wait_within_bounds(engine: Engine) {
    let (app, team, id) = one_hanging_delivery(engine, json!({})).await;
    let waits = [
        (too_many("soon"), 60),
        (Answer::reply(503, &[("retry-after", "7")], ""), 120),
        (too_many("7"), 7),
        (too_many("0"), 1),
        (too_many("Sun, 06 Nov 1994 08:49:37 GMT"), 1),
        (too_many("99999999999999999999999"), 3600),
        (too_many("Fri, 31 Dec 9999 23:59:59 GMT"), 3600),
    ];
    expect_waits(&app, &team, &id, &waits).await;

    let (app, team, id) = one_hanging_delivery(engine, json!({"retry": "stepped"})).await;
    expect_waits(&app, &team, &id, &[(too_many("30"), 30), (too_many("2"), 5)]).await;
}

async fn a_429_holds_the_whole_destination_across_a_restart(engine: Engine) {
    let mut app = App::start(engine).await;
    let team = app.team("acme").await;
    team.webhook("/hook").await;
    app.receiver.answer_in_turn("/hook", [too_many("1800"), Answer::status(200)]);
    team.delivery_with(&team.publish("first", json!({})).await, "attempts", 1).await;
    let second = team.publish("second", json!({})).await;
    app.catch_up().await;
    app.restart().await;
    team.publish_many(100).await;

    app.advance(25 * MINUTE);
    app.catch_up().await;
    assert_eq!(app.receiver.count("/hook"), 1);
    assert_eq!(team.delivery_with(&second, "waiting_for", "retry_after").await["attempts"], 0);
    app.advance(5 * MINUTE);
    team.settled().await;
    assert_eq!(app.receiver.count("/hook"), 103);
}
