//! Stopping and resuming sending.
use super::{LONG_AGO, stats};
use crate::harness::*;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

on_both_engines!(
    a_bad_deploy_is_stopped_on_three_processes,
    a_teams_suspension_stops_no_other_and_ends_by_itself
);

async fn a_bad_deploy_is_stopped_on_three_processes(engine: Engine) {
    let partitions = if engine == Engine::Postgres { "3" } else { "1" };
    let app = Site::new(engine).await.with("PARTITIONS", partitions).start().await;
    let others = [app.serve().await, app.serve().await];
    let (servers, mut teams) = ([&app.api, &others[0].api, &others[1].api], Vec::new());
    for number in 0..6 {
        let team = app.team(&number.to_string()).await.through(servers[number % 3]);
        teams.push((team.webhook("/orders").await, team));
    }
    let alerts = Team::find(&app.api, &app.receiver, "outhook").await.webhook("/alerts").await;

    let is_deployed = AtomicBool::new(true);
    let deploy = async {
        let mut good = Vec::new();
        while is_deployed.load(Relaxed) {
            for (_, team) in &teams {
                team.publish("order.wrong", json!({})).await;
                good.push(team.publish("order.paid", json!({})).await);
            }
        }
        good
    };
    let respond = async {
        app.receiver.wait_for("/orders", 30).await;
        servers[1].put("/v1/suspension", json!({})).await.expect(201);
        let deadline = app.now() + SECOND;
        until("it has run on for a while", async || app.now() > deadline + SECOND).await;
        is_deployed.store(false, Relaxed);
        deadline
    };
    let (good, deadline) = tokio::join!(deploy, respond);
    teams[5].1.delivery_with(good.last().unwrap(), "waiting_for", "suspended").await;
    app.api.post(&format!("{}/test", alerts.path), json!({})).await.expect(200);
    app.api.post(&format!("{}/test", teams[0].0.path), json!({})).await.expect(409);

    let bad = json!({"since": LONG_AGO, "types": ["order.wrong"]});
    let cancelled = servers[2].post("/v1/deliveries/cancel", bad).await.expect(200)["cancelled"].take();
    assert!(cancelled.as_u64() > Some(0));
    app.api.delete("/v1/suspension").await.expect(204);

    for (hook, team) in &teams {
        team.settled().await;
        for delivery in team.deliveries("type=order.wrong").await {
            assert!(delivery["last_attempt_at"].is_null() || time(&delivery["last_attempt_at"]) < deadline);
        }
        let [pending, delivered, failed, cancelled] = stats(&app, hook).await;
        assert_eq!((pending, failed, delivered + cancelled), (0, 0, good.len() as u64 / 3));
    }
    let arrived = app.receiver.event_ids("/orders");
    assert!(good.iter().all(|id| arrived.contains(id)));
}

async fn a_teams_suspension_stops_no_other_and_ends_by_itself(engine: Engine) {
    let mut app = App::start(engine).await;
    let team = app.team("acme").await;
    let (_, pulled) = (team.webhook("/orders").await, team.pulled(json!({})).await);
    let (path, until) = (team.path("/suspension"), (app.now() + HOUR).to_string());
    app.api.get(&path).await.expect(404);
    app.api.put(&path, json!({"until": LONG_AGO})).await.expect(422);
    app.api.put("/v1/teams/ext:outhook/suspension", json!({})).await.expect(409);
    app.api.put(&path, json!({})).await.expect(201);
    app.api.put(&path, json!({"until": until})).await.expect(200);

    let event = team.publish("order.paid", json!({})).await;
    app.restart().await;
    app.catch_up().await;
    let pull =
        async || app.api.post(&format!("{}/pull", pulled.path), json!({})).await.expect(200)["items"].take();
    assert_eq!((app.receiver.count("/orders"), pull().await), (0, json!([])));
    team.delivery_with(&event, "waiting_for", "suspended").await;

    app.advance(HOUR + SECOND);
    app.receiver.first("/orders").await;
    assert_eq!(pull().await.as_array().unwrap().len(), 1);
    app.api.get(&path).await.expect(404);
}
