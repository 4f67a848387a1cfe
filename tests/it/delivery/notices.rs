//! What a team hears of its own destinations.
use crate::harness::*;

on_both_engines!(
    only_another_destination_that_names_a_notice_gets_it,
    notices_that_fail_raise_no_notices,
    a_notice_keeps_to_the_channels_of_its_subject,
);

const FAILING: &str = "outhook.destination.failing";
const RECOVERED: &str = "outhook.destination.recovered";
const DISABLED: &str = "outhook.destination.disabled";

async fn events(team: &Team, event_type: &str) -> Vec<Value> {
    team.api.list(&team.path(&format!("/events?type={event_type}"))).await
}

/// A team's notice commits with the operator's, so after this it is there or was not raised.
async fn until_the_operator_hears(app: &App, event_type: &str, count: usize) {
    let operator = Team::find(&app.api, &app.receiver, "outhook").await;
    until(event_type, async || events(&operator, event_type).await.len() == count).await;
}

async fn fail_for_six_minutes(app: &App, hooks: &[&Hook]) {
    for hook in hooks {
        let stats = format!("{}/stats", hook.path);
        until("a failure", async || !app.api.get(&stats).await.expect(200)["failing_since"].is_null()).await;
    }
    app.advance(6 * MINUTE);
}

async fn only_another_destination_that_names_a_notice_gets_it(engine: Engine) {
    let app = Site::new(engine).await.with("DISABLE_ON_GONE", "true").start().await;
    let (team, deaf, since) = (app.team("acme").await, app.team("deaf").await, app.now() - MINUTE);
    let types = json!({"name": "Orders", "event_types": ["ping", FAILING, RECOVERED, DISABLED]});
    let (down, unheard) = (team.webhook_with("/down?key=hunter2", types).await, deaf.webhook("/down").await);
    let all = team.webhook("/all").await;
    let pattern = team.webhook_with("/pattern", json!({"event_types": ["outhook.*"]})).await;
    deaf.webhook_with("/pattern", json!({"event_types": ["outhook.destination.*"]})).await;
    team.webhook_with("/ears", json!({"event_types": ["outhook.*", FAILING, RECOVERED, DISABLED]})).await;
    let slack = team.slack("ops").await;
    app.api.patch(&slack.path, json!({"event_types": [FAILING]})).await.expect(200);
    app.receiver.answer("/down", Answer::status(503));
    team.publish("ping", json!({})).await;
    deaf.publish("ping", json!({})).await;
    fail_for_six_minutes(&app, &[&down, &unheard]).await;

    let notice = app.receiver.first("/ears").await.json();
    assert_eq!((&notice["type"], &notice["data"]["webhook_id"]), (&json!(FAILING), &json!(down.id)));
    let message = app.receiver.first("/services/T1/B1/ops").await.json().to_string();
    for words in ["A destination is failing", "Orders", "503"] {
        assert_contains(&message, words);
    }
    assert!(!format!("{notice}{message}").contains("hunter2"));
    until_the_operator_hears(&app, FAILING, 2).await;
    assert_eq!(events(&deaf, FAILING).await.len(), 0);

    app.receiver.answer("/down", Answer::status(200));
    team.publish("ping", json!({})).await;
    assert_eq!(app.receiver.wait_for("/ears", 2).await[1].json()["type"], RECOVERED);
    app.receiver.answer("/down", Answer::status(410));
    team.publish("ping", json!({})).await;
    assert_eq!(app.receiver.wait_for("/ears", 3).await[2].json()["type"], DISABLED);

    let late = team.webhook_with("/late", json!({"event_types": [FAILING]})).await;
    for hook in [&down, &all, &pattern, &late] {
        let reply = app.api.post(&format!("{}/replay", hook.path), json!({"since": since.to_string()})).await;
        assert!(reply.status < 300, "{reply:?}");
    }
    for (event_type, deliveries) in [(FAILING, 3), (RECOVERED, 1), (DISABLED, 1)] {
        let [event] = &events(&team, event_type).await[..] else { panic!("{event_type} is not raised once") };
        let made = team.deliveries(&format!("event_id={}", text(&event["id"]))).await;
        assert_eq!(made.len(), deliveries, "{made:#?}");
        app.api.post(&team.path("/events"), json!({"type": event_type, "data": {}})).await.expect(422);
    }
    app.receiver.first("/late").await;
}

async fn notices_that_fail_raise_no_notices(engine: Engine) {
    let app = Site::new(engine).await.with("DISABLE_ON_GONE", "true").start().await;
    let team = app.team("acme").await;
    let watcher = async |path, own: &str| {
        team.webhook_with(path, json!({"event_types": [own, FAILING, RECOVERED, DISABLED]})).await
    };
    let (first, second, third) =
        (watcher("/a", "a").await, watcher("/b", "b").await, watcher("/c", "c").await);
    let counts = async || {
        [events(&team, FAILING).await, events(&team, RECOVERED).await, events(&team, DISABLED).await]
            .map(|all| all.len())
    };
    ["/a", "/b", "/c"].into_iter().for_each(|path| app.receiver.answer(path, Answer::status(500)));
    team.publish("a", json!({})).await;
    fail_for_six_minutes(&app, &[&first]).await;
    fail_for_six_minutes(&app, &[&second, &third]).await;
    until_the_operator_hears(&app, FAILING, 3).await;
    assert_eq!(counts().await, [1, 0, 0]);

    // Now an event of the platform's fails there too.
    team.publish("b", json!({})).await;
    until("the second notice", async || counts().await == [2, 0, 0]).await;

    app.receiver.answer("/c", Answer::status(200));
    app.advance(HOUR);
    until_the_operator_hears(&app, RECOVERED, 1).await;
    app.receiver.answer("/c", Answer::status(410));
    app.receiver.answer("/a", Answer::status(200));
    app.advance(2 * HOUR);
    until_the_operator_hears(&app, DISABLED, 1).await;
    assert_eq!(counts().await, [2, 1, 0]);
}

async fn a_notice_keeps_to_the_channels_of_its_subject(engine: Engine) {
    let app = App::start(engine).await;
    let team = app.team("acme").await;
    let down = team.webhook_with("/down", json!({"channels": ["eu"]})).await;
    for channel in ["eu", "us"] {
        team.webhook_with(&format!("/{channel}"), json!({"channels": [channel], "event_types": [FAILING]}))
            .await;
    }
    app.receiver.answer("/down", Answer::status(500));
    team.publish_event(json!({"type": "ping", "data": {}, "channels": ["eu"]})).await;
    fail_for_six_minutes(&app, &[&down]).await;

    let id = text(&app.receiver.first("/eu").await.json()["id"]);
    assert_eq!(team.deliveries(&format!("event_id={id}")).await.len(), 1);
}
