//! What the operator's own team hears.
use crate::harness::*;

on_both_engines!(
    an_outage_is_reported_once_and_one_call_recovers_it,
    a_passing_failure_is_not_reported,
    the_operators_own_trouble_is_not_reported,
    a_deleted_destination_leaves_no_trouble_behind,
    late_replies_do_not_report_a_disabling_again,
    what_an_old_url_answers_does_not_stop_the_new_one,
    an_outcome_marks_only_the_url_that_it_went_to,
    the_operator_may_disable_on_410,
    a_disabled_destination_is_failing_only_once_it_fails_again,
    the_operator_may_disable_after_unbroken_failure,
);

async fn watched(site: Site) -> (App, Team) {
    let app = site.start().await;
    Team::find(&app.api, &app.receiver, "outhook").await.webhook("/operator").await;
    let team = app.team("acme").await;
    (app, team)
}

/// The data of the events of one type that the operator has received.
fn heard(app: &App, event_type: &str) -> Vec<Value> {
    let events = app.receiver.requests("/operator").into_iter().map(|request| request.json());
    events.filter(|event| event["type"] == event_type).map(|event| event["data"].clone()).collect()
}

async fn hear(app: &App, event_type: &str, team: &Team, hook: &Hook) -> Value {
    let data = eventually(event_type, async || heard(app, event_type).pop()).await;
    assert_eq!((&data["team_id"], &data["external_id"]), (&json!(team.id), &json!("acme")), "{data}");
    assert_eq!(data["webhook_id"], hook.id);
    data
}

async fn an_outage_is_reported_once_and_one_call_recovers_it(engine: Engine) {
    let (app, team) = watched(Site::new(engine).await).await;
    let (hook, since) = (team.webhook("/hook").await, app.now() - SECOND);
    app.receiver.answer("/hook", Answer::status(503));
    let ids = sorted(team.publish_many(50).await);
    until("first attempts", async || team.deliveries("").await.iter().all(|d| d["attempts"] == 1)).await;
    app.advance(6 * MINUTE);
    hear(&app, "outhook.destination.failing", &team, &hook).await;

    app.advance(72 * HOUR);
    team.settled().await;
    assert_eq!(team.deliveries("status=failed").await.len(), 50);
    app.advance(6 * MINUTE);
    hear(&app, "outhook.delivery.failed", &team, &hook).await;

    app.receiver.answer("/hook", Answer::status(200));
    let refused = app.receiver.count("/hook");
    let recovery = app.api.post(&format!("{}/recover", hook.path), json!({"since": since.to_string()})).await;
    assert!(recovery.status < 300, "{recovery:?}");
    let requests = app.receiver.wait_for("/hook", refused + 50).await;
    assert_eq!(sorted(requests[refused..].iter().map(|request| request.header("webhook-id"))), ids);
    team.settled().await;
    app.advance(6 * MINUTE);
    hear(&app, "outhook.destination.recovered", &team, &hook).await;

    app.catch_up().await;
    assert_eq!(app.receiver.count("/operator"), 3, "{:#?}", app.receiver.requests("/operator"));
}

/// Has a new team's destination fail for long enough to be reported, and counts all reports so far.
async fn reports_up_to_a_real_outage(app: &App, team: &str) -> usize {
    let team = app.team(team).await;
    team.webhook("/down").await;
    app.receiver.answer("/down", Answer::status(500));
    team.delivery_with(&team.publish("ping", json!({})).await, "attempts", 1).await;
    app.advance(6 * MINUTE);
    let is_reported = |report: &Value| report["team_id"] == team.id;
    until("a report", async || heard(app, "outhook.destination.failing").iter().any(is_reported)).await;
    app.api.list("/v1/teams/ext:outhook/events").await.len()
}

async fn a_passing_failure_is_not_reported(engine: Engine) {
    let (app, team) = watched(Site::new(engine).await).await;
    team.webhook("/hook").await;
    app.receiver.answer_in_turn("/hook", [Answer::status(500), Answer::status(200)]);
    team.delivery_with(&team.publish("ping", json!({})).await, "attempts", 1).await;
    app.advance(MINUTE);
    team.settled().await;

    assert_eq!(reports_up_to_a_real_outage(&app, "first").await, 1);
}

async fn the_operators_own_trouble_is_not_reported(engine: Engine) {
    let (app, _) = watched(Site::new(engine).await.with("EXPIRE_AFTER", "1h")).await;
    app.receiver.answer("/operator", Answer::status(500));
    assert_eq!(reports_up_to_a_real_outage(&app, "first").await, 1);

    let operator = Team::find(&app.api, &app.receiver, "outhook").await;
    // The outage's delivery expires and is reported, and then both reports expire.
    app.advance(2 * HOUR);
    until("the second report", async || !heard(&app, "outhook.delivery.failed").is_empty()).await;
    app.advance(2 * HOUR);
    operator.settled().await;
    assert_eq!(operator.deliveries("status=failed").await.len(), 2);
    assert_eq!(reports_up_to_a_real_outage(&app, "second").await, 3);
}

async fn a_deleted_destination_leaves_no_trouble_behind(engine: Engine) {
    let (app, _) = watched(Site::new(engine).await).await;
    reports_up_to_a_real_outage(&app, "first").await;
    app.api.delete("/v1/teams/ext:first").await.expect(204);
    let sql = app.sql().await;
    until("no troubles", async || sql.count("outhook.troubles").await == 0).await;
}

async fn late_replies_do_not_report_a_disabling_again(engine: Engine) {
    let (app, team) =
        watched(Site::new(engine).await.without_timeouts().with("DISABLE_ON_GONE", "true")).await;
    let hook = team.webhook("/slow").await;
    app.receiver.answer("/slow", Answer::Hang);
    let late = team.publish("ping", json!({})).await;
    app.receiver.first("/slow").await;
    app.receiver.answer("/gone", Answer::status(410));
    app.api.patch(&hook.path, json!({"url": app.receiver.url("/gone")})).await.expect(200);
    team.publish("ping", json!({})).await;
    hear(&app, "outhook.destination.disabled", &team, &hook).await;

    app.receiver.answer("/slow", Answer::status(410));
    team.delivery_with(&late, "attempts", 1).await;
    reports_up_to_a_real_outage(&app, "other").await;
    assert_eq!(app.api.list("/v1/teams/ext:outhook/events?type=outhook.destination.disabled").await.len(), 1);
}

async fn what_an_old_url_answers_does_not_stop_the_new_one(engine: Engine) {
    let app = Site::new(engine).await.without_timeouts().with("DISABLE_ON_GONE", "true").start().await;
    for (name, late_answer) in
        [("gone", Answer::status(410)), ("busy", Answer::reply(429, &[("retry-after", "3600")], ""))]
    {
        let (team, old) = (app.team(name).await, format!("/{name}"));
        let hook = team.webhook(&old).await;
        app.receiver.answer(&old, Answer::Hang);
        let late = team.publish("ping", json!({})).await;
        app.receiver.first(&old).await;
        app.api.patch(&hook.path, json!({"url": app.receiver.url("/mended")})).await.expect(200);

        app.receiver.answer(&old, late_answer);
        team.delivery_with(&late, "attempts", 1).await;
        team.delivery_with(&team.publish("ping", json!({})).await, "status", "delivered").await;
    }
}

async fn an_outcome_marks_only_the_url_that_it_went_to(engine: Engine) {
    let (app, team) = watched(Site::new(engine).await.without_timeouts().with("RETRY_BASE", "1h")).await;
    let hook = team.webhook("/old").await;
    app.receiver.answer_in_turn("/old", [Answer::status(500), Answer::Hang]);
    team.delivery_with(&team.publish("ping", json!({})).await, "attempts", 1).await;
    app.advance(6 * MINUTE);
    hear(&app, "outhook.destination.failing", &team, &hook).await;
    let late = team.publish("ping", json!({})).await;
    app.receiver.wait_for("/old", 2).await;
    app.api.patch(&hook.path, json!({"url": app.receiver.url("/new")})).await.expect(200);

    app.receiver.answer("/old", Answer::BytesThenClose(Vec::new()));
    team.delivery_with(&late, "attempts", 1).await;
    let stats = app.api.get(&format!("{}/stats", hook.path)).await.expect(200);
    assert_eq!([&stats["failing_since"], &stats["last_error"]], [&Value::Null; 2]);
    assert_eq!(heard(&app, "outhook.destination.recovered"), [Value::Null; 0]);

    team.publish("ping", json!({})).await;
    hear(&app, "outhook.destination.recovered", &team, &hook).await;
}

async fn the_operator_may_disable_on_410(engine: Engine) {
    let (app, team) = watched(Site::new(engine).await.with("DISABLE_ON_GONE", "true")).await;
    let hook = team.webhook("/hook").await;
    app.receiver.answer_in_turn("/hook", [Answer::status(410), Answer::status(200)]);
    let id = team.publish("ping", json!({})).await;

    assert_contains(&hear(&app, "outhook.destination.disabled", &team, &hook).await.to_string(), "410");
    app.advance(HOUR);
    app.catch_up().await;
    team.delivery_with(&id, "waiting_for", "disabled").await;
    assert_eq!(app.receiver.count("/hook"), 1);

    app.api.patch(&hook.path, json!({"disabled": false})).await.expect(200);
    team.delivery_with(&id, "status", "delivered").await;
}

async fn a_disabled_destination_is_failing_only_once_it_fails_again(engine: Engine) {
    let (app, team) = watched(Site::new(engine).await.with("DISABLE_ON_GONE", "true")).await;
    let hook = team.webhook("/hook").await;
    app.receiver.answer_in_turn("/hook", [Answer::status(410), Answer::status(500)]);
    let delivery = team.delivery_with(&team.publish("ping", json!({})).await, "attempts", 1).await;
    hear(&app, "outhook.destination.disabled", &team, &hook).await;
    assert_eq!(reports_up_to_a_real_outage(&app, "first").await, 2);

    let cancel = team.path(&format!("/deliveries/{}/cancel", text(&delivery["id"])));
    app.api.post(&cancel, json!({})).await.expect(200);
    app.api.patch(&hook.path, json!({"disabled": false})).await.expect(200);
    assert_eq!(reports_up_to_a_real_outage(&app, "second").await, 3);

    team.delivery_with(&team.publish("ping", json!({})).await, "last_status", 500).await;
    app.advance(6 * MINUTE);
    let is_reported = |report: &Value| report["webhook_id"] == hook.id;
    until("its report", async || heard(&app, "outhook.destination.failing").iter().any(is_reported)).await;
}

async fn the_operator_may_disable_after_unbroken_failure(engine: Engine) {
    let (app, team) = watched(Site::new(engine).await.with("DISABLE_AFTER", "24h")).await;
    let hook = team.webhook("/hook").await;
    let is_disabled = async || app.api.get(&hook.path).await.expect(200)["disabled"] == true;
    let fail_for_20_hours = async || {
        app.receiver.answer("/hook", Answer::status(500));
        let id = team.publish("ping", json!({})).await;
        team.delivery_with(&id, "attempts", 1).await;
        app.advance(20 * HOUR);
        team.delivery_with(&id, "attempts", 2).await;
    };

    fail_for_20_hours().await;
    app.receiver.answer("/hook", Answer::status(200));
    app.advance(HOUR);
    team.settled().await;
    fail_for_20_hours().await;
    app.catch_up().await;
    assert!(!is_disabled().await, "a success broke the run");

    app.advance(5 * HOUR);
    hear(&app, "outhook.destination.disabled", &team, &hook).await;
    assert!(is_disabled().await);
}
