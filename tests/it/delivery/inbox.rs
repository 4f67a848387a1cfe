//! Events that are accepted, and that no leader has filed yet.
use crate::harness::*;

on_both_engines!(
    unfiled_events_read_as_they_will_once_filed,
    an_unfiled_event_can_be_erased,
    a_healthy_delivery_never_enters_the_queue,
    an_edit_on_another_process_holds_for_the_next_publish,
);

/// A process that serves the API while the leader is frozen.
async fn follower_of_a_frozen_leader(engine: Engine) -> (App, Server, Team) {
    let mut app = Site::new(engine).await.with("LEASE", "10m").start().await;
    until("a leader", async || app.server.status().await["leaders"] != json!([])).await;
    let follower = app.serve().await;
    app.server.freeze();
    let team = Team::create(&follower.api, &app.receiver, "acme").await;
    (app, follower, team)
}

/// Each list a few items at a time, and each item by its own route.
async fn read_everything(team: &Team, filters: &[String]) -> Vec<Vec<Value>> {
    let mut lists = Vec::new();
    for filter in filters {
        let (mut items, mut cursor) = (Vec::new(), Some(String::new()));
        while let Some(next) = cursor {
            let page = team.api.get(&team.path(&format!("/{filter}&limit=7{next}"))).await.expect(200);
            items.extend(page["items"].as_array().unwrap().clone());
            cursor = page["next_cursor"].as_str().map(|cursor| format!("&cursor={cursor}"));
        }
        for item in items.iter().step_by(5) {
            let route = format!("/{}/{}", filter.split_once('?').unwrap().0, text(&item["id"]));
            assert_eq!(team.api.get(&team.path(&route)).await.expect(200), *item);
        }
        lists.push(items);
    }
    lists
}

async fn unfiled_events_read_as_they_will_once_filed(engine: Engine) {
    let (mut app, follower, team) = follower_of_a_frozen_leader(engine).await;
    team.publish("to.nobody", json!({})).await;
    team.webhook_with("/all", json!({"disabled": true})).await;
    let some = team.webhook_with("/some", json!({"disabled": true, "event_types": ["rare"]})).await;
    let (mut rare, mut middle) = (Vec::new(), app.now());
    for round in 0..3 {
        team.publish_many(12).await;
        rare.push(team.publish("rare", json!({})).await);
        app.advance(SECOND);
        middle = if round == 0 { app.now() } else { middle };
    }
    let filters = [
        "events?".to_owned(),
        "events?type=rare".into(),
        format!("events?since={middle}"),
        "deliveries?".into(),
        "deliveries?status=pending".into(),
        "deliveries?status=delivered".into(),
        format!("deliveries?webhook_id={}", some.id),
        format!("deliveries?event_id={}", rare[1]),
        format!("deliveries?since={middle}"),
        format!("deliveries?until={middle}"),
    ];
    let unfiled = read_everything(&team, &filters).await;
    assert_eq!(Vec::from_iter(unfiled.iter().map(Vec::len)), [40, 3, 26, 42, 42, 0, 3, 2, 28, 14]);
    let sql = app.sql().await;
    assert_eq!((sql.count("outhook.deliveries").await, &follower.status().await["pending"]), (0, &json!(42)));

    app.server.thaw();
    until("their filing", async || sql.count("outhook.inbox").await == 0).await;
    assert_eq!(read_everything(&team, &filters).await, unfiled);
    assert_eq!(follower.status().await["pending"], 42);
}

async fn an_unfiled_event_can_be_erased(engine: Engine) {
    let (mut app, _follower, team) = follower_of_a_frozen_leader(engine).await;
    team.webhook("/hook").await;
    let (erased, kept) = (team.publish("erased", json!({})).await, team.publish("kept", json!({})).await);
    team.api.delete(&team.path(&format!("/events/{erased}"))).await.expect(204);

    app.server.thaw();
    team.settled().await;
    assert_eq!((app.receiver.event_ids("/hook"), team.deliveries("").await.len()), (vec![kept], 1));
}

async fn a_healthy_delivery_never_enters_the_queue(engine: Engine) {
    let app = App::start(engine).await;
    let (team, sql) = (app.team("acme").await, app.sql().await);
    team.webhook("/hook").await;
    sql.execute(match engine {
        Engine::Sqlite => {
            "CREATE TABLE queued (id TEXT);
             CREATE TRIGGER queued AFTER INSERT ON outhook.queue BEGIN INSERT INTO queued VALUES (NEW.id); END"
        }
        Engine::Postgres => {
            "CREATE TABLE queued (id TEXT);
             CREATE FUNCTION queued() RETURNS trigger LANGUAGE plpgsql
             AS 'BEGIN INSERT INTO public.queued VALUES (NEW.id); RETURN NULL; END';
             CREATE TRIGGER queued AFTER INSERT ON outhook.queue FOR EACH ROW EXECUTE FUNCTION queued()"
        }
    })
    .await;

    // An entry waits half a second for its outcome, so only one that was answered well within that is healthy.
    let healthy = eventually("a prompt answer", async || {
        let in_time = app.now() + SECOND / 4;
        let delivery =
            team.delivery_with(&team.publish("ping", json!({})).await, "status", "delivered").await;
        let attempt = &team.attempts(&delivery).await[0];
        let took = Duration::from_millis(attempt["duration_ms"].as_u64().unwrap());
        (time(&attempt["started_at"]) + took < in_time).then(|| text(&delivery["id"]))
    })
    .await;
    assert_eq!(sql.count(&format!("queued WHERE id = '{healthy}'")).await, 0);
}

async fn an_edit_on_another_process_holds_for_the_next_publish(engine: Engine) {
    let app = App::start(engine).await;
    let team = app.team("acme").await;
    let hook = team.webhook("/0").await;
    team.delivery_with(&team.publish("ping", json!({})).await, "status", "delivered").await;
    let follower = app.serve().await;

    for n in 1..10 {
        let path = format!("/{n}");
        follower.api.patch(&hook.path, json!({"url": app.receiver.url(&path)})).await.expect(200);
        let id = team.publish("ping", json!({})).await;
        assert_eq!(app.receiver.wait_for("/", n + 1).await[n].path, path, "{id}");
    }
}
