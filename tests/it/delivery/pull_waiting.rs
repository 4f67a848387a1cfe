//! Pulls that wait, and each way in which the wait ends.
use super::consumer::{Consumer, event_id, with_a_consumer};
use crate::harness::*;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::task::{JoinHandle, JoinSet};

on_both_engines!(
    a_follower_wakes_its_waiters,
    a_disabled_destination_gives_nothing_until_it_is_enabled,
    waiters_are_bounded_for_each_team_and_end_at_shutdown,
    a_wait_ends_with_its_token_or_its_destination,
);

/// Returns once the pull has had time to begin its wait.
async fn waiting(app: &App, consumer: &Consumer) -> JoinHandle<Reply> {
    let consumer = consumer.clone();
    let pull = json!({"wait": "30s", "hide_for": "1h", "limit": 1});
    let pull = tokio::spawn(async move { consumer.ask("pull", pull).await });
    app.catch_up().await;
    assert!(!pull.is_finished());
    pull
}

async fn given_to(pull: JoinHandle<Reply>) -> String {
    event_id(&pull.await.unwrap().expect(200)["items"][0])
}

async fn a_follower_wakes_its_waiters(engine: Engine) {
    let app = App::start(engine).await;
    let team = app.team("acme").await;
    app.catch_up().await;
    let follower = app.serve().await;
    let consumer = Consumer::of(&team.pulled(json!({})).await, &follower.api);
    assert!(consumer.pull(json!({"wait": "10ms"})).await.is_empty());

    let (first, second) = (waiting(&app, &consumer).await, waiting(&app, &consumer).await);
    let published = sorted(team.publish_many(2).await);
    assert_eq!(sorted([given_to(first).await, given_to(second).await]), published);

    let third = waiting(&app, &consumer).await;
    app.advance(HOUR);
    assert!(published.contains(&given_to(third).await));
}

async fn a_disabled_destination_gives_nothing_until_it_is_enabled(engine: Engine) {
    let (app, team, consumer) = with_a_consumer(engine).await;
    team.publish("order.paid", json!({})).await;
    let held = consumer.next().await;
    app.api.patch(&consumer.path, json!({"disabled": true})).await.expect(200);
    let event = team.publish("order.paid", json!({})).await;
    let pull = waiting(&app, &consumer).await;
    let sql = app.sql().await;
    until("both to be queued", async || sql.count("outhook.queue").await == 2).await;
    assert!(consumer.has_nothing().await);
    assert_eq!(consumer.ack(&[&held]).await, 1);
    team.delivery_with(&event, "waiting_for", "disabled").await;

    app.api.patch(&consumer.path, json!({"disabled": false})).await.expect(200);
    assert_eq!(given_to(pull).await, event);
}

async fn waiters_are_bounded_for_each_team_and_end_at_shutdown(engine: Engine) {
    // Of 128 connections 64 may wait, and a team alone gets half of those: far more than the database has.
    let site = Site::new(engine).await;
    let mut command = site.command_under(&["prlimit", "--nofile=256"], &["serve"]);
    let mut server = Server::listening(Process::spawn(&mut command)).await;
    let team = Team::create(&server.api, &site.receiver, "greedy").await;
    let greedy = Consumer::of(&team.pulled(json!({})).await, &server.api);
    let mut pulls = JoinSet::new();
    for consumer in vec![greedy; 40] {
        pulls.spawn(async move { consumer.ask("pull", json!({"wait": "30s"})).await });
    }
    for _ in 0..8 {
        let refusal = pulls.join_next().await.unwrap().unwrap();
        assert_eq!((refusal.status, refusal.header("retry-after")), (429, Some("1")));
    }

    let team = Team::create(&server.api, &site.receiver, "other").await;
    let other = Consumer::of(&team.pulled(json!({})).await, &server.api);
    assert!(other.pull(json!({"wait": "10ms"})).await.is_empty());
    team.publish("order.paid", json!({})).await;
    assert_eq!(other.ack(&[&other.next().await]).await, 1);

    assert!(pulls.try_join_next().is_none());
    let ended = server.terminate().await;
    assert!(!ended.stderr.contains("unanswered") && ended.code == Some(0), "{ended:?}");
    for reply in pulls.join_all().await {
        assert_eq!(reply.expect(200), json!({"items": []}));
    }
}

async fn a_wait_ends_with_its_token_or_its_destination(engine: Engine) {
    let (app, team, consumer) = with_a_consumer(engine).await;
    let pull = waiting(&app, &consumer).await;
    app.api.post(&format!("{}/rotate-token", consumer.path), json!({})).await.expect(200);
    team.publish("order.paid", json!({})).await;
    pull.await.unwrap().expect(401);

    let operator = Consumer { api: app.api.clone(), ..consumer };
    operator.next().await;
    let pull = waiting(&app, &operator).await;
    app.api.delete(&operator.path).await.expect(204);
    pull.await.unwrap().expect(404);
    team.settled().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_consumer_that_hung_up_is_given_nothing() {
    let (app, team, consumer) = with_a_consumer(Engine::Sqlite).await;
    let (path, body) = (&consumer.path, r#"{"wait":"30s"}"#);
    let request = format!(
        "POST {path}/pull HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {OPERATOR_TOKEN}\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    );
    let mut socket = tokio::net::TcpStream::connect(app.api.address()).await.unwrap();
    socket.write_all(request.as_bytes()).await.unwrap();
    app.catch_up().await;
    // To the server this looks like any hang-up, but its answer can still be read.
    socket.shutdown().await.unwrap();
    let event = team.publish("order.paid", json!({})).await;
    let mut reply = String::new();
    socket.read_to_string(&mut reply).await.unwrap();
    assert_contains(&reply, r#"{"items":[]}"#);
    assert_eq!(event_id(&consumer.next().await), event);
}

#[tokio::test(flavor = "multi_thread")]
async fn waiting_writes_nothing() {
    let (app, _, consumer) = with_a_consumer(Engine::Sqlite).await;
    let sql = app.sql().await;
    until("an empty inbox", async || sql.backlog().await == 0).await;
    let before = sql.rows("PRAGMA data_version").await;
    assert!(consumer.pull(json!({"wait": "700ms"})).await.is_empty());
    assert_eq!(sql.rows("PRAGMA data_version").await, before);
}
