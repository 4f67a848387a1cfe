//! Destinations that get the events of one key one at a time.
use crate::harness::*;
use futures_util::future::join_all;
use rand::prelude::*;
use std::collections::BTreeMap;

on_both_engines!(
    a_failure_holds_back_the_rest_of_its_key,
    one_batch_or_transaction_arrives_in_order,
    a_stuck_key_holds_back_no_other,
    more_hanging_keys_than_the_window_is_wide_hold_back_no_other,
    the_end_of_a_head_frees_its_key_however_it_comes,
    recovered_deliveries_arrive_in_order,
    replayed_and_retried_ones_go_before_later_ones_that_were_never_tried,
    a_replay_waits_for_the_request_in_flight_and_for_no_other,
    switching_order_with_a_backlog_loses_nothing,
    writers_that_lock_a_row_arrive_in_the_order_of_that_lock,
);

async fn ordered(site: Site, fields: Value) -> (App, Team, Hook) {
    let app = site.without_timeouts().start().await;
    let team = app.team("acme").await;
    let hook = team.webhook_with("/hook", json!({"ordered": true})).await;
    app.api.patch(&hook.path, fields).await.expect(200);
    (app, team, hook)
}

/// One batch, whose `data` are the key and these numbers.
async fn publish(team: &Team, key: Option<&str>, numbers: std::ops::Range<u64>) -> Vec<String> {
    let event =
        |n| json!({"team_id": team.id, "type": "step", "ordering_key": key, "data": [key.unwrap_or(""), n]});
    let reply =
        team.api.post("/v1/events/batch", json!({"events": Value::from_iter(numbers.map(event))})).await;
    reply.expect(202)["items"].as_array().unwrap().iter().map(|item| text(&item["id"])).collect()
}

/// The numbers of each key's requests, as they came.
fn arrivals(app: &App) -> BTreeMap<String, Vec<u64>> {
    let mut by_key = BTreeMap::<_, Vec<_>>::new();
    for data in app.receiver.requests("/hook").iter().map(|request| request.json()["data"].clone()) {
        by_key.entry(text(&data[0])).or_default().push(data[1].as_u64().unwrap());
    }
    by_key
}

async fn a_failure_holds_back_the_rest_of_its_key(engine: Engine) {
    let (app, team, _) = ordered(Site::new(engine).await, json!({})).await;
    app.receiver.answer_in_turn("/hook", [200, 500, 200].map(Answer::status));
    let ids = publish(&team, None, 0..4).await;
    team.delivery_with(&ids[1], "attempts", 1).await;

    let behind = team.delivery_with(&ids[2], "waiting_for", "order").await;
    assert_eq!(behind["next_attempt_at"], Value::Null);
    let retry = team.path(&format!("/deliveries/{}/retry", text(&behind["id"])));
    assert_eq!(app.api.send("POST", &retry, "").await.expect(202)["waiting_for"], "order");
    app.catch_up().await;
    assert_eq!(arrivals(&app)[""], [0, 1]);
    assert_eq!(app.server.status().await["oldest_due_seconds"], 0.0);

    app.advance(MINUTE);
    team.settled().await;
    assert_eq!(arrivals(&app)[""], [0, 1, 1, 2, 3]);
}

async fn one_batch_or_transaction_arrives_in_order(engine: Engine) {
    let (app, team, _) = ordered(Site::new(engine).await, json!({})).await;
    let sql = app.sql().await;
    publish(&team, Some("a"), 0..700).await;
    sql.begin().await;
    for n in 700..720 {
        let data = json!(["a", n]).to_string();
        let arguments =
            [("team", "ext:acme"), ("event_type", "step"), ("data", &data), ("ordering_key", "a")];
        sql.try_publish(&arguments).await.unwrap();
    }
    sql.execute("COMMIT").await;
    // The leader hears of these at once, and has to find the ones before them.
    publish(&team, Some("a"), 720..740).await;

    team.settled().await;
    assert_eq!(arrivals(&app)["a"], Vec::from_iter(0..740));
}

async fn a_stuck_key_holds_back_no_other(engine: Engine) {
    let (app, team, _) = ordered(Site::new(engine).await.with("RETRY_BASE", "1h"), json!({})).await;
    app.receiver.answer_in_turn("/hook", [Answer::status(500), Answer::Hang, Answer::status(200)]);
    for (key, requests) in [("failing", 1), ("hanging", 2)] {
        publish(&team, Some(key), 0..1000).await;
        app.receiver.wait_for("/hook", requests).await;
    }
    publish(&team, Some("free"), 0..20).await;
    app.receiver.wait_for("/hook", 22).await;

    app.catch_up().await;
    let expected = [("failing", vec![0]), ("free", Vec::from_iter(0..20)), ("hanging", vec![0])];
    assert_eq!(arrivals(&app), expected.map(|(key, numbers)| (key.to_owned(), numbers)).into());
}

async fn more_hanging_keys_than_the_window_is_wide_hold_back_no_other(engine: Engine) {
    let (app, team, _) = ordered(Site::new(engine).await, json!({})).await;
    app.receiver.answer_in_turn("/hook", vec![Answer::Hang; 24].into_iter().chain([Answer::status(200)]));
    for key in 0..24 {
        publish(&team, Some(&key.to_string()), 0..2).await;
    }
    app.receiver.wait_for("/hook", 24).await;
    publish(&team, Some("free"), 0..100).await;
    app.receiver.wait_for("/hook", 124).await;

    let mut arrivals = arrivals(&app);
    assert_eq!(arrivals.remove("free").unwrap(), Vec::from_iter(0..100));
    assert!(arrivals.values().all(|numbers| numbers == &[0]), "{arrivals:?}");
}

async fn the_end_of_a_head_frees_its_key_however_it_comes(engine: Engine) {
    let site = Site::new(engine).await.with("RETRY_STEPS", "1h").with("EXPIRE_AFTER", "5h");
    let (app, team, hook) = ordered(site, json!({"retry": "stepped"})).await;
    app.receiver.answer("/hook", Answer::status(500));
    let ids = publish(&team, Some("a"), 0..3).await;
    team.delivery_with(&ids[0], "attempts", 1).await;

    app.api.delete(&team.path(&format!("/events/{}", ids[0]))).await.expect(204);
    team.delivery_with(&ids[1], "attempts", 1).await;

    app.advance(HOUR);
    team.delivery_with(&ids[1], "status", "failed").await;
    team.delivery_with(&ids[2], "attempts", 1).await;

    // While the destination is disabled, only a chore can see that the head has expired.
    app.api.patch(&hook.path, json!({"disabled": true})).await.expect(200);
    app.advance(3 * HOUR);
    let last = publish(&team, Some("a"), 3..5).await;
    app.receiver.answer("/hook", Answer::status(200));
    app.advance(2 * HOUR);
    assert_contains(&text(&team.delivery_with(&ids[2], "status", "failed").await["last_error"]), "expired");
    app.api.patch(&hook.path, json!({"disabled": false})).await.expect(200);
    team.delivery_with(&last[1], "status", "delivered").await;
    assert_eq!(arrivals(&app)["a"], [0, 1, 1, 2, 3, 4]);
}

async fn recovered_deliveries_arrive_in_order(engine: Engine) {
    let (app, team, hook) = ordered(Site::new(engine).await, json!({"disabled": true})).await;
    let since = app.now().to_string();
    publish(&team, Some("a"), 0..600).await;
    app.advance(73 * HOUR);
    team.settled().await;

    app.api.patch(&hook.path, json!({"disabled": false})).await.expect(200);
    app.api.post(&format!("{}/recover", hook.path), json!({"since": since})).await.expect(202);
    team.settled().await;
    assert_eq!(arrivals(&app)["a"], Vec::from_iter(0..600));
}

async fn replayed_and_retried_ones_go_before_later_ones_that_were_never_tried(engine: Engine) {
    let (app, team, hook) = ordered(Site::new(engine).await, json!({"event_types": ["other"]})).await;
    let since = app.now().to_string();
    let missed = publish(&team, Some("a"), 0..3).await;
    app.api.patch(&hook.path, json!({"event_types": null, "disabled": true})).await.expect(200);
    publish(&team, Some("a"), 3..5).await;
    app.api.post(&format!("{}/replay", hook.path), json!({"since": since})).await.expect(202);

    let first = team.delivery_with(&missed[0], "status", "pending").await;
    for (action, status) in [("cancel", 200), ("retry", 202)] {
        let path = team.path(&format!("/deliveries/{}/{action}", text(&first["id"])));
        app.api.send("POST", &path, "").await.expect(status);
    }
    app.api.patch(&hook.path, json!({"disabled": false})).await.expect(200);
    team.settled().await;
    assert_eq!(arrivals(&app)["a"], [0, 1, 2, 3, 4]);
}

async fn a_replay_waits_for_the_request_in_flight_and_for_no_other(engine: Engine) {
    let (app, team, hook) = ordered(Site::new(engine).await, json!({})).await;
    let (sql, since) = (app.sql().await, app.now().to_string());
    for (key, status, expected) in
        [("accepted", 200, &[2, 0, 1, 3, 4][..]), ("refused", 500, &[2, 0, 1, 2, 3, 4])]
    {
        app.api.patch(&hook.path, json!({"event_types": ["other"]})).await.expect(200);
        publish(&team, Some(key), 0..2).await;
        app.api.patch(&hook.path, json!({"event_types": null})).await.expect(200);
        app.catch_up().await;
        app.receiver.answer("/hook", Answer::Hang);
        publish(&team, Some(key), 2..5).await;
        until("a request in flight", async || app.receiver.hanging("/hook") == 1).await;

        app.api.post(&format!("{}/replay", hook.path), json!({"since": since})).await.expect(202);
        until("the leader to hear of it", async || sql.count("outhook.inbox").await == 0).await;
        app.catch_up().await;
        assert_eq!(arrivals(&app)[key], [2]);
        app.receiver.answer_in_turn("/hook", [status, 200].map(Answer::status));
        team.settled().await;
        assert_eq!(arrivals(&app)[key], expected);
    }
}

async fn switching_order_with_a_backlog_loses_nothing(engine: Engine) {
    let site = Site::new(engine).await.with("RETRY_BASE", "1h");
    let (app, team, hook) = ordered(site, json!({"ordered": false, "disabled": true})).await;
    let sql = app.sql().await;
    for key in ["a", "b"] {
        publish(&team, Some(key), 0..300).await;
    }
    until("their filing", async || sql.count("outhook.queue").await == 600).await;
    app.api.patch(&hook.path, json!({"ordered": true, "disabled": false})).await.expect(200);
    publish(&team, Some("a"), 300..310).await;
    team.settled().await;
    assert_eq!(
        (&arrivals(&app)["a"], &arrivals(&app)["b"]),
        (&Vec::from_iter(0..310), &Vec::from_iter(0..300))
    );

    app.receiver.answer_in_turn("/hook", [500, 200].map(Answer::status));
    let ids = publish(&team, Some("c"), 0..300).await;
    team.delivery_with(&ids[0], "attempts", 1).await;
    app.api.patch(&hook.path, json!({"ordered": false})).await.expect(200);
    until("all but the head", async || team.deliveries("status=pending").await.len() == 1).await;
    app.advance(HOUR);
    team.settled().await;
    assert_eq!(sorted(arrivals(&app)["c"].clone()), [vec![0], Vec::from_iter(0..300)].concat());
}

/// Each writer bumps the counters of rows that it picks at random, and publishes under their locks.
async fn writers_that_lock_a_row_arrive_in_the_order_of_that_lock(engine: Engine) {
    const KEYS: u64 = 6;
    let site =
        Site::new(engine).await.with("LEASE", "3s").with("RETRY_BASE", "20ms").with("RETRY_CAP", "50ms");
    let (mut app, team, _) = ordered(site, json!({})).await;
    let mut rng = StdRng::seed_from_u64(13);
    let statuses: Vec<u16> = (0..5000).map(|_| if rng.random_bool(0.1) { 500 } else { 200 }).collect();
    app.receiver.answer_in_turn("/hook", statuses.iter().map(|status| Answer::status(*status)));
    let (sql, rows) =
        (app.sql().await, Vec::from_iter((0..KEYS).map(|key| format!("('{key}', 0)"))).join(", "));
    sql.execute(&format!(
        "CREATE TABLE counters (name text PRIMARY KEY, count integer); INSERT INTO counters VALUES {rows}"
    ))
    .await;

    let url = app.database.url.clone();
    let write = |seed: u64| {
        let url = url.clone();
        // A thread each, as a wait for SQLite's lock blocks.
        tokio::task::spawn_blocking(move || {
            tokio::runtime::Handle::current().block_on(bump_counters(&url, seed, KEYS))
        })
    };
    for round in 0..2 {
        let (writers, sent) =
            (join_all((0..8).map(|writer| write(8 * round + writer))), app.receiver.count("/hook"));
        app.receiver.wait_for("/hook", sent + 60).await;
        app.server.kill();
        app.restart().await;
        writers.await.into_iter().for_each(Result::unwrap);
    }

    team.settled().await;
    let mut accepted = BTreeMap::<String, u64>::new();
    for (request, status) in app.receiver.requests("/hook").iter().zip(statuses) {
        let data = &request.json()["data"];
        let (so_far, number) = (accepted.entry(text(&data[0])).or_default(), data[1].as_u64().unwrap());
        assert!(number <= *so_far + 1, "{data} came when {so_far} was the last accepted");
        *so_far += u64::from(status == 200 && number > *so_far);
    }
    let counters = sql.rows("SELECT name, count FROM counters").await;
    assert_eq!(accepted, counters.iter().map(|row| (row[0].clone(), row[1].parse().unwrap())).collect());
}

async fn bump_counters(url: &str, seed: u64, keys: u64) {
    let (sql, mut rng) = (Sql::connect(url).await, StdRng::seed_from_u64(seed));
    for _ in 0..40 {
        let key = rng.random_range(0..keys).to_string();
        sql.begin().await;
        let count = sql
            .rows(&format!("UPDATE counters SET count = count + 1 WHERE name = '{key}' RETURNING count"))
            .await;
        let data = format!(r#"["{key}", {}]"#, count[0][0]);
        let arguments =
            [("team", "ext:acme"), ("event_type", "step"), ("data", &data), ("ordering_key", &key)];
        sql.try_publish(&arguments).await.unwrap();
        sql.execute(if rng.random_bool(0.1) { "ROLLBACK" } else { "COMMIT" }).await;
    }
}
