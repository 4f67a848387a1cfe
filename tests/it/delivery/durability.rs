use crate::harness::*;
use futures_util::future::join_all;
use std::collections::BTreeSet;
use std::sync::Mutex;

on_both_engines!(
    every_acknowledged_event_arrives_after_kill_9,
    sigterm_lets_requests_finish_and_records_them,
    sigterm_waits_no_longer_than_the_deadline,
);

async fn every_acknowledged_event_arrives_after_kill_9(engine: Engine) {
    let mut app = Site::new(engine).await.with("LEASE", "3s").start().await;
    let team = app.team("acme").await;
    team.webhook("/one").await;
    team.webhook("/two").await;

    let acknowledged = Mutex::new(BTreeSet::new());
    let publish_until_it_dies = async |_| {
        while let Ok(reply) =
            team.api.try_send("POST", &team.path("/events"), r#"{"type":"a","data":1}"#).await
        {
            acknowledged.lock().unwrap().insert(text(&reply.expect(202)["id"]));
        }
    };
    for round in 1..=2 {
        tokio::join!(join_all((0..8).map(publish_until_it_dies)), async {
            until("load", async || acknowledged.lock().unwrap().len() >= 150 * round).await;
            app.server.kill();
        });
        app.restart().await;
    }

    team.settled().await;
    for path in ["/one", "/two"] {
        let arrived = BTreeSet::from_iter(app.receiver.event_ids(path));
        assert_eq!(acknowledged.lock().unwrap().difference(&arrived).next(), None);
    }
}

async fn sigterm_lets_requests_finish_and_records_them(engine: Engine) {
    let mut app = Site::new(engine).await.without_timeouts().start().await;
    let team = app.team("acme").await;
    team.webhook("/hook").await;
    app.receiver.answer("/hook", Answer::Hang);
    let id = team.publish("ping", json!({})).await;
    app.receiver.first("/hook").await;

    app.server.signal(rustix::process::Signal::TERM);
    until("intake to stop", async || app.api.try_send("GET", "/readyz", "").await.is_err()).await;
    assert_eq!(app.receiver.hanging("/hook"), 1);
    app.receiver.answer("/hook", Answer::status(200));
    app.server.wait().await.success();

    assert_eq!(app.sql().await.backlog().await, 0);
    app.restart().await;
    assert_eq!(team.delivery_with(&id, "status", "delivered").await["attempts"], 1);
    assert_eq!(app.receiver.count("/hook"), 1);
}

async fn sigterm_waits_no_longer_than_the_deadline(engine: Engine) {
    let mut app = Site::new(engine).await.without_timeouts().with("DELIVERY_DEADLINE", "3s").start().await;
    let team = app.team("acme").await;
    team.webhook("/hook").await;
    app.receiver.answer("/hook", Answer::Hang);
    team.publish_many(100).await;
    app.receiver.first("/hook").await;

    app.server.terminate().await.success();
    let sql = app.sql().await;
    assert_eq!(sql.backlog().await - sql.count("outhook.inbox WHERE event_id IS NULL").await, 100);
    assert!(
        sql.count("outhook.attempts WHERE error LIKE '%timed out%'").await >= app.receiver.count("/hook")
    );
}
