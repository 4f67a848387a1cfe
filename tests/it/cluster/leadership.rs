use super::{leaders, node, until_it_leads};
use crate::harness::*;

on_both_engines!(
    three_processes_send_each_delivery_once,
    a_stopping_leader_hands_over_before_its_lease_ends,
    a_request_that_hangs_at_sigterm_holds_up_only_its_own_key,
    a_large_event_that_is_unread_at_sigterm_goes_to_the_successor,
    a_killed_leaders_requests_are_sent_again,
    a_change_on_one_process_holds_on_all,
);

/// Publishes through every server to many teams, and checks that each event arrives exactly once.
async fn expect_each_once(site: &Site, servers: &[Server], round: &str) {
    let (mut ids, sql) = (Vec::new(), site.sql().await);
    for (n, server) in servers.iter().cycle().take(24).enumerate() {
        let team = Team::create(&server.api, &site.receiver, &format!("{round}-{n}")).await;
        team.webhook(&format!("/{round}")).await;
        for server in servers {
            ids.extend(team.through(&server.api).publish_many(5).await);
        }
    }
    until("no backlog", async || sql.backlog().await == 0).await;
    assert_eq!(site.receiver.event_ids(&format!("/{round}")), sorted(ids));
}

#[tokio::test]
async fn a_link_to_the_sqlite_file_leads_to_the_same_lock() {
    let mut site = Site::new(Engine::Sqlite).await.with("SECRET_KEY", &format!("{}=", "A".repeat(43)));
    let direct = site.serve().await;
    until_it_leads(&direct).await;
    let link = site.path("link.db");
    std::os::unix::fs::symlink(site.database.url.strip_prefix("sqlite://").unwrap(), &link).unwrap();
    site.set("DATABASE_URL", &format!("sqlite://{}", link.display()));
    assert_eq!(leaders(&site.serve().await).await, [node(&direct).await]);
}

async fn three_processes_send_each_delivery_once(engine: Engine) {
    let site = Site::new(engine).await.with("LEASE", "1m");
    let servers: [Server; 3] = tokio::join!(site.serve(), site.serve(), site.serve()).into();
    expect_each_once(&site, &servers, "all").await;

    let leader = leaders(&servers[0]).await;
    assert_eq!(leader.len(), 1);
    for server in &servers {
        assert_eq!(leaders(server).await, leader);
        server.api.get("/readyz").await.expect(200);
    }
}

async fn a_stopping_leader_hands_over_before_its_lease_ends(engine: Engine) {
    let mut app = Site::new(engine).await.with("LEASE", "10m").start().await;
    until_it_leads(&app.server).await;
    let follower = app.serve().await;
    let team = app.team("acme").await.through(&follower.api);
    team.webhook("/hook").await;

    app.server.terminate().await.success();
    team.delivery_with(&team.publish("ping", json!({})).await, "status", "delivered").await;
    until_it_leads(&follower).await;
}

async fn a_request_that_hangs_at_sigterm_holds_up_only_its_own_key(engine: Engine) {
    let mut app = Site::new(engine).await.without_timeouts().with("LEASE", "10m").start().await;
    until_it_leads(&app.server).await;
    let follower = app.serve().await;
    let (slow, other) =
        (app.team("slow").await.through(&follower.api), app.team("other").await.through(&follower.api));
    slow.webhook("/slow/plain").await;
    slow.webhook_with("/slow/ordered", json!({"ordered": true})).await;
    other.webhook("/other").await;
    app.receiver.answer("/slow", Answer::Hang);
    let first = slow.publish("first", json!({})).await;
    app.receiver.wait_for("/slow", 2).await;

    app.server.signal(rustix::process::Signal::TERM);
    until_it_leads(&follower).await;
    let second = slow.publish("second", json!({})).await;
    app.receiver.wait_for("/slow/plain", 2).await;
    other.delivery_with(&other.publish("ping", json!({})).await, "status", "delivered").await;
    assert!(app.server.is_running() && app.receiver.count("/slow/ordered") == 1);

    app.receiver.answer("/slow", Answer::status(200));
    app.server.wait().await.success();
    slow.settled().await;
    for path in ["/slow/plain", "/slow/ordered"] {
        assert_eq!(app.receiver.event_ids(path), sorted([first.clone(), second.clone()]));
    }
    assert!(slow.deliveries("").await.iter().all(|it| it["status"] == "delivered" && it["attempts"] == 1));
}

async fn a_large_event_that_is_unread_at_sigterm_goes_to_the_successor(engine: Engine) {
    let mut app = Site::new(engine).await.without_timeouts().with("LEASE", "10m").start().await;
    until_it_leads(&app.server).await;
    let follower = app.serve().await;
    let team = app.team("acme").await.through(&follower.api);
    let token_url = app.receiver.url("/token");
    let auth = json!({"type": "oauth2", "token_url": token_url, "client_id": "a", "client_secret": "b"});
    team.webhook_with("/hook", json!({"auth": auth})).await;
    app.receiver.answer("/token", Answer::Hang);
    let id = team.publish("large", json!({"text": "a".repeat(40_000)})).await;
    app.receiver.first("/token").await;

    app.server.signal(rustix::process::Signal::TERM);
    until_it_leads(&follower).await;
    app.receiver.answer("/token", Answer::reply(200, &[], r#"{"access_token": "granted"}"#));
    app.server.wait().await.success();
    team.delivery_with(&id, "status", "delivered").await;
    assert_eq!(app.receiver.event_ids("/hook"), [id]);
}

async fn a_killed_leaders_requests_are_sent_again(engine: Engine) {
    let mut app = Site::new(engine).await.without_timeouts().with("LEASE", "4s").start().await;
    let team = app.team("acme").await;
    team.webhook("/hook").await;
    app.receiver.answer_in_turn("/hook", [Answer::Hang, Answer::status(200)]);
    let id = team.publish("ping", json!({})).await;
    app.receiver.first("/hook").await;
    let follower = app.serve().await;

    app.server.kill();
    let delivery = team.through(&follower.api).delivery_with(&id, "status", "delivered").await;
    assert_eq!(delivery["attempts"], 1);
    assert_eq!(app.receiver.event_ids("/hook"), [id.clone(), id]);
}

async fn a_change_on_one_process_holds_on_all(engine: Engine) {
    let app = App::start(engine).await;
    until_it_leads(&app.server).await;
    let follower = app.serve().await;
    let team = app.team("acme").await;
    let hook = team.webhook("/old").await;
    let key = follower.api.post("/v1/keys", json!({"name": "shop", "scope": "publish"})).await.expect(201);
    let publisher = team.through(&app.api.with_token(&text(&key["token"])));
    publisher.publish("first", json!({})).await;
    team.settled().await;

    follower.api.patch(&hook.path, json!({"url": app.receiver.url("/new")})).await.expect(200);
    follower.api.delete(&format!("/v1/keys/{}", text(&key["id"]))).await.expect(204);
    // The promise is one second, whatever a process may remember for less.
    app.advance(SECOND);
    tokio::time::sleep(SECOND).await;
    publisher.api.post(&team.path("/events"), json!({"type": "second", "data": {}})).await.expect(401);
    team.publish("second", json!({})).await;
    team.settled().await;
    assert_eq!((app.receiver.count("/old"), app.receiver.count("/new")), (1, 1));
}

async fn until_spread_evenly(servers: &[Server], each: usize) {
    let mut expected = Vec::new();
    for server in servers {
        expected.extend(vec![node(server).await; each]);
    }
    expected.sort();
    until(&format!("{each} partitions each"), async || sorted(leaders(&servers[0]).await) == expected).await;
}

#[tokio::test]
async fn partitions_are_spread_evenly_and_survivors_take_over() {
    let site = Site::new(Engine::Postgres).await.with("PARTITIONS", "6").with("LEASE", "6s");
    let mut servers = vec![site.serve().await];
    until_spread_evenly(&servers, 6).await;
    servers.extend([site.serve().await, site.serve().await]);
    expect_each_once(&site, &servers, "while-moving").await;
    until_spread_evenly(&servers, 2).await;

    servers.remove(0).kill();
    expect_each_once(&site, &servers, "after").await;
    until_spread_evenly(&servers, 3).await;
}

#[tokio::test]
async fn the_partition_count_changes_only_while_no_lease_is_live() {
    let mut app = Site::new(Engine::Postgres).await.with("PARTITIONS", "2").start().await;
    until_spread_evenly(std::slice::from_ref(&app.server), 2).await;
    app.set("PARTITIONS", "3");
    let mut early = app.serve().await;
    until("a warning", async || early.logs().contains("PARTITIONS")).await;
    assert_eq!(leaders(&early).await.len(), 2);
    early.terminate().await.success();

    app.restart().await;
    until_spread_evenly(std::slice::from_ref(&app.server), 3).await;
    expect_each_once(&app, std::slice::from_ref(&app.server), "after").await;
}
