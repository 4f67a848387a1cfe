//! Requests never time out here, so a delivery that stood behind a hanging one would never arrive.
use crate::harness::*;

on_both_engines!(
    a_hanging_backlog_delays_no_other_destination,
    many_hanging_destinations_leave_room_for_a_new_one,
    a_backlog_left_by_a_dead_leader_is_drained,
);

async fn a_hanging_backlog_delays_no_other_destination(engine: Engine) {
    let app = Site::new(engine).await.without_timeouts().start().await;
    let (team, other) = (app.team("acme").await, app.team("globex").await);
    team.webhook("/hangs").await;
    app.receiver.answer("/hangs", Answer::Hang);
    let mut ids = team.publish_many(1000).await;
    app.receiver.first("/hangs").await;

    team.webhook("/same-team").await;
    other.webhook("/other-team").await;
    ids.push(team.publish("ping", json!({})).await);
    other.publish("ping", json!({})).await;
    app.receiver.first("/same-team").await;
    app.receiver.first("/other-team").await;
    assert!(app.receiver.hanging("/hangs") <= 64, "{} in flight", app.receiver.hanging("/hangs"));

    app.receiver.answer("/hangs", Answer::status(200));
    team.settled().await;
    assert_eq!(app.receiver.event_ids("/hangs"), sorted(ids));
}

async fn many_hanging_destinations_leave_room_for_a_new_one(engine: Engine) {
    let app = Site::new(engine).await.without_timeouts().start().await;
    app.receiver.answer("/hangs", Answer::Hang);
    for n in 0..4 {
        let team = app.team(&format!("team-{n}")).await;
        for _ in 0..9 {
            team.webhook("/hangs").await;
        }
        team.publish_many(100).await;
    }
    app.receiver.wait_for("/hangs", 36).await;

    app.catch_up().await;
    let crowded = Team::find(&app.api, &app.receiver, "team-0").await;
    crowded.webhook("/healthy").await;
    let ids = crowded.publish_many(20).await;
    app.receiver.wait_for("/healthy", 20).await;
    assert_eq!(app.receiver.event_ids("/healthy"), sorted(ids));
}

async fn a_backlog_left_by_a_dead_leader_is_drained(engine: Engine) {
    let mut app = Site::new(engine).await.without_timeouts().with("LEASE", "3s").start().await;
    let team = app.team("acme").await;
    team.webhook("/hook").await;
    app.receiver.answer("/hook", Answer::Hang);
    let ids = team.publish_many(300).await;
    app.catch_up().await;
    app.server.kill();

    app.receiver.answer("/hook", Answer::status(200));
    app.restart().await;
    team.settled().await;
    assert_eq!(team.deliveries("status=delivered").await.len(), ids.len());
}
