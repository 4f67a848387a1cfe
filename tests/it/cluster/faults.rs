//! On PostgreSQL, where a leader can lose its lease and live on.
use super::until_it_leads;
use crate::harness::*;

/// A leader with one request in flight. Gives the team and the event's ID.
async fn mid_request(app: &App) -> (Team, String) {
    let team = app.team("acme").await;
    team.webhook("/hook").await;
    app.receiver.answer("/hook", Answer::Hang);
    let id = team.publish("ping", json!({})).await;
    app.receiver.first("/hook").await;
    (team, id)
}

fn short_lease(site: Site) -> Site {
    site.without_timeouts().with("LEASE", "4s")
}

/// A leader whose way to the database is `Link`; later processes go directly.
async fn linked_leader() -> (App, Link) {
    let site = short_lease(Site::new(Engine::Postgres).await);
    let (direct, link) = (site.database.url.clone(), Link::to(&site.database.url).await);
    let mut app = site.with("DATABASE_URL", &link.url).start().await;
    app.set("DATABASE_URL", &direct);
    (app, link)
}

async fn expect_unavailable(team: &Team) {
    let reply = team.api.post(&team.path("/events"), json!({"type": "refused", "data": {}})).await;
    assert!(reply.expect(503)["error"]["message"].is_string());
    assert!(reply.header("retry-after").is_some());
    assert_eq!(team.api.get("/readyz").await.status, 503);
    assert_eq!(team.api.get("/healthz").await.status, 200);
}

/// The same process leads again and delivers.
async fn expect_recovery(app: &App, team: &Team) {
    app.receiver.answer("/hook", Answer::status(200));
    until("the API", async || app.api.get(&team.path("")).await.status == 200).await;
    team.delivery_with(&team.publish("again", json!({})).await, "status", "delivered").await;
    until_it_leads(&app.server).await;
    until("readiness", async || app.api.get("/readyz").await.status == 200).await;
}

#[tokio::test]
async fn a_frozen_leader_is_replaced_and_changes_nothing_when_it_wakes() {
    let mut app = short_lease(Site::new(Engine::Postgres).await).start().await;
    let (team, id) = mid_request(&app).await;
    let mut follower = app.serve().await;
    app.server.freeze();
    // The frozen leader's answer waits in its socket, while its successor's request hangs.
    app.receiver.answer_in_turn("/hook", [Answer::status(500), Answer::Hang]);
    app.receiver.wait_for("/hook", 2).await;

    app.server.thaw();
    app.catch_up().await;
    app.receiver.answer("/hook", Answer::status(200));
    assert_eq!(team.delivery_with(&id, "status", "delivered").await["attempts"], 1);
    assert_eq!(app.receiver.count("/hook"), 2);
    follower.terminate().await.success();
    expect_recovery(&app, &team).await;
}

#[tokio::test]
async fn a_leader_that_is_cut_off_cancels_its_requests() {
    for break_link in [Link::cut, Link::stall] {
        let (app, link) = linked_leader().await;
        let (team, id) = mid_request(&app).await;
        break_link(&link);
        until("the request to be cancelled", async || app.receiver.hanging("/hook") == 0).await;
        expect_unavailable(&team).await;
        let sql = app.sql().await;
        assert_eq!((sql.backlog().await, sql.count("outhook.queue WHERE tries > 0").await), (1, 0));
        assert_eq!(sql.count("outhook.attempts").await, 0);

        link.mend();
        expect_recovery(&app, &team).await;
        assert_eq!(team.delivery_with(&id, "status", "delivered").await["attempts"], 1);
    }
}

#[tokio::test]
async fn a_deposed_leaders_late_write_is_refused() {
    let (app, link) = linked_leader().await;
    let (team, id) = mid_request(&app).await;
    let mut follower = app.serve().await;
    link.stall();
    // The leader's record of this answer is held up in the link until its successor has sent again.
    app.receiver.answer_in_turn("/hook", [Answer::status(200), Answer::Hang]);
    app.receiver.wait_for("/hook", 2).await;

    link.mend();
    until("the API", async || app.api.get("/readyz").await.status == 200).await;
    app.catch_up().await;
    assert_eq!(team.delivery_with(&id, "status", "pending").await["attempts"], 0);
    app.receiver.answer("/hook", Answer::status(204));
    let delivery = team.delivery_with(&id, "status", "delivered").await;
    assert_eq!((&delivery["attempts"], &delivery["last_status"]), (&json!(1), &json!(204)));
    follower.terminate().await.success();
    expect_recovery(&app, &team).await;
}

#[tokio::test]
async fn a_short_break_repeats_the_write_and_not_the_request() {
    let site = Site::new(Engine::Postgres).await.without_timeouts().with("LEASE", "10m");
    let link = Link::to(&site.database.url).await;
    let app = site.with("DATABASE_URL", &link.url).start().await;
    let (team, id) = mid_request(&app).await;
    link.cut();
    app.receiver.answer("/hook", Answer::status(200));
    expect_unavailable(&team).await;

    link.mend();
    expect_recovery(&app, &team).await;
    assert_eq!(team.delivery_with(&id, "status", "delivered").await["attempts"], 1);
    assert_eq!(app.receiver.event_ids("/hook").iter().filter(|sent| **sent == id).count(), 1);
}

#[tokio::test]
async fn nothing_is_lost_when_postgres_crashes_and_returns() {
    let mut cluster = Cluster::start().await;
    let app = short_lease(Site::on(&cluster.url).await).start().await;
    let (team, _) = mid_request(&app).await;
    team.publish_many(200).await;

    cluster.crash();
    expect_unavailable(&team).await;
    until("requests to be cancelled", async || app.receiver.hanging("/hook") == 0).await;
    cluster.resume().await;

    expect_recovery(&app, &team).await;
    team.settled().await;
    let delivered = team.deliveries("status=delivered").await;
    assert_eq!(delivered.iter().filter(|delivery| delivery["attempts"] == 1).count(), 202);
}

#[tokio::test]
async fn sigterm_ends_a_process_whose_database_is_away() {
    let (mut app, link) = linked_leader().await;
    mid_request(&app).await;
    link.stall();
    app.receiver.answer("/hook", Answer::status(200));
    app.server.terminate().await.success();
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_slow_write_of_outcomes_does_not_cost_the_lease() {
    let app = App::start(Engine::Postgres).await;
    let team = app.team("acme").await;
    team.webhook("/orders").await;
    let (blocker, sql) = (app.sql().await, app.sql().await);
    blocker.execute("BEGIN; LOCK TABLE outhook.attempts IN SHARE MODE").await;
    team.publish("order.paid", json!({})).await;
    let waiting = "pg_locks WHERE relation = 'outhook.attempts'::regclass AND NOT granted";
    until("the outcome's write to wait", async || sql.count(waiting).await > 0).await;

    let lease = async || sql.rows("SELECT term, expires_at FROM outhook.leases").await.remove(0);
    let before = lease().await;
    let renewed = eventually("a renewal", async || Some(lease().await).filter(|now| *now != before)).await;
    assert_eq!(renewed[0], before[0], "the term has changed");
}
