//! Erasing every event that has a tag.
use super::{CARD, assert_gone, tables_with};
use crate::console::guest::{Guest, assert_lacks, href};
use crate::harness::*;

const PERSON: &str = "user:kim-42";

on_both_engines!(
    only_the_whole_tag_in_one_team_is_erased,
    what_is_in_flight_scripted_or_pulled_goes_with_the_tag,
    what_no_leader_has_seen_is_erased,
    a_replay_meanwhile_brings_nothing_back,
    a_person_sees_the_count_before_erasing,
);

async fn publish(team: &Team, tags: &[&str]) -> String {
    team.publish_event(json!({"type": "order.paid", "data": {"card": CARD}, "tags": tags})).await
}

async fn erase(team: &Team, tag: &str, dry_run: bool) -> Value {
    let body = json!({"tag": tag, "dry_run": dry_run});
    team.api.post(&team.path("/events/erase"), body).await.expect(200)["erased"].take()
}

async fn assert_forgotten(site: &Site) {
    assert_gone(site).await;
    assert_eq!(tables_with(site, PERSON).await, [""; 0]);
}

async fn only_the_whole_tag_in_one_team_is_erased(engine: Engine) {
    let app = App::start(engine).await;
    let (team, other) = (app.team("acme").await, app.team("other").await);
    let tags =
        ["user:42", "user:4", "user:420", "USER:42", " user:42", "user:4_", "user:%", "*", "\",\"", "김"];
    for tag in tags {
        publish(&team, &["eu", tag, tag]).await;
        publish(&other, &[tag]).await;
    }
    for (done, tag) in tags.into_iter().enumerate() {
        assert_eq!(erase(&team, tag, true).await, 1, "{tag}");
        assert_eq!(erase(&team, "eu", true).await, tags.len() - done);
        assert_eq!(erase(&team, tag, false).await, 1, "{tag}");
        assert_eq!(erase(&team, tag, false).await, 0, "{tag}");
    }
    assert_eq!(app.api.list(&other.path("/events")).await.len(), tags.len());
    let entries = app.api.list("/v1/audit?action=events.erased").await;
    assert_eq!((entries.len(), &entries[0]["details"]), (tags.len(), &json!({"count": 1})));

    for tag in [json!(""), json!("x".repeat(129)), json!("a\0b"), json!(null)] {
        app.api.post(&team.path("/events/erase"), json!({"tag": tag})).await.expect(422);
    }
}

async fn what_is_in_flight_scripted_or_pulled_goes_with_the_tag(engine: Engine) {
    let site = Site::new(engine).await.with("TRANSFORMATIONS", "true").with("SVIX_API", "true");
    let app = site.with("LOG", "debug").without_timeouts().start().await;
    let team = app.team("acme").await;
    let script = "function handler(webhook) { webhook.url += '?' + webhook.payload.card; return webhook }";
    team.webhook_with("/echo", json!({"format": "svix", "transformation": script, "ordered": true})).await;
    app.receiver.answer("/echo", Answer::Hang);
    let pulled = team.pulled(json!({"ordered": true})).await;
    let pull = async || {
        let wait = json!({"wait": "10s", "hide_for": "1h"});
        app.api.post(&format!("{}/pull", pulled.path), wait).await.expect(200)["items"].take()
    };
    publish(&team, &[PERSON]).await;
    app.receiver.first("/echo").await;
    let held = pull().await;
    let message = json!({"eventType": "order.paid", "payload": {"card": CARD}, "tags": [PERSON]});
    app.api.post("/api/v1/app/acme/msg", message).await.expect(202);
    let next = team.publish("order.paid", json!({})).await;

    assert_eq!(erase(&team, PERSON, false).await, 2);
    assert_forgotten(&app).await;
    app.api.post(&format!("{}/ack", pulled.path), json!({"ids": [held[0]["id"]]})).await.expect(200);
    assert_contains(&pull().await.to_string(), &next);
    app.receiver.answer("/echo", Answer::status(200));
    team.delivery_with(&next, "status", "delivered").await;
    app.catch_up().await;
    assert_forgotten(&app).await;
    assert_eq!(app.receiver.count("/echo"), 2);
    assert_lacks(&app.server.logs(), "kim-42");
}

async fn what_no_leader_has_seen_is_erased(engine: Engine) {
    let mut app = Site::new(engine).await.with("LEASE", "10m").start().await;
    until("a leader", async || app.server.status().await["leaders"] != json!([])).await;
    let follower = app.serve().await;
    app.server.freeze();
    let team = Team::create(&follower.api, &app.receiver, "acme").await;
    team.webhook("/all").await;
    team.webhook_with("/filtered", json!({"filter": {"data": {"card": {"$gte": "card"}}}})).await;
    publish(&team, &[PERSON]).await;
    publish(&team, &[PERSON]).await;
    let kept = team.publish("order.paid", json!({})).await;
    assert_eq!(app.sql().await.count("outhook.inbox WHERE candidates IS NOT NULL").await, 3);

    assert_eq!(erase(&team, PERSON, false).await, 2);
    assert_forgotten(&app).await;
    app.server.thaw();
    team.delivery_with(&kept, "status", "delivered").await;
    app.catch_up().await;
    assert_eq!((app.receiver.count("/all"), app.receiver.count("/filtered")), (1, 0));
}

async fn a_replay_meanwhile_brings_nothing_back(engine: Engine) {
    let app = App::start(engine).await;
    let team = app.team("acme").await;
    let event = |n| match n % 10 {
        0 => json!({"team_id": team.id, "type": "order.paid", "data": {}}),
        _ => json!({"team_id": team.id, "type": "order.paid", "data": CARD, "tags": [PERSON]}),
    };
    for _ in 0..3 {
        let batch = json!({"events": Vec::from_iter((0..1000).map(event))});
        app.api.post("/v1/events/batch", batch).await.expect(202);
    }
    assert_eq!(erase(&team, PERSON, true).await, 2700);
    let hook = team.webhook_with("/late", json!({"disabled": true, "ordered": true})).await;
    let replay = format!("{}/replay", hook.path);
    let replay = app.api.post(&replay, json!({"since": "2020-01-01T00:00:00Z"}));
    let (replayed, erased) = tokio::join!(replay, erase(&team, PERSON, false));
    replayed.expect(202);
    assert_eq!(erased, 2700);

    assert_forgotten(&app).await;
    let sql = app.sql().await;
    assert_eq!((sql.count("outhook.deliveries").await, sql.count("outhook.queue").await), (300, 300));
    assert_eq!(app.api.get(&format!("{}/stats", hook.path)).await.expect(200)["pending"], 300);
    assert_eq!(app.api.list("/v1/audit?action=events.erased").await[0]["details"]["count"], 2700);
}

async fn a_person_sees_the_count_before_erasing(engine: Engine) {
    let mut app = Site::new(engine).await.with("TOKEN", OPERATOR_TOKEN).start().await;
    let (team, url) = (app.team("acme").await, app.api.url(""));
    app.set("URL", &url);
    publish(&team, &[PERSON]).await;
    let command = ["events", "erase", "ext:acme", "--tag", PERSON];
    assert_contains(&app.run(&command).await.failure(), "Events to erase: 1");
    assert_contains(&app.run(&[&command[..], &["--yes"]].concat()).await.success(), "Erased: 1");

    publish(&team, &[PERSON]).await;
    let mut operator = Guest::with_token(&app, OPERATOR_TOKEN).await;
    let list = operator.read(&format!("/console/teams/{}/events?tag={PERSON}", team.id)).await;
    let question = operator.read(&href(&list, "Erase by tag")).await;
    assert_contains(&question, "Erase 1 event with this tag");
    assert_contains(&operator.confirm(&question).await, "Erased 1 event.");
    assert_forgotten(&app).await;
}
