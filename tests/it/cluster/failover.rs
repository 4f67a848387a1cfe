//! Finding the server that takes writes.
use crate::harness::*;
use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;

fn url_of(addresses: &[String]) -> String {
    format!("postgres://postgres@{}/postgres", addresses.join(","))
}

fn address_of(link: &Link) -> String {
    url::Url::parse(&link.url).unwrap().authority().rsplit('@').next().unwrap().into()
}

async fn until_readiness(app: &App, status: u16) {
    until(&format!("{status} from /readyz"), async || app.api.get("/readyz").await.status == status).await;
}

async fn try_publish(team: &Team, data: &str) -> u16 {
    team.api.post(&team.path("/events"), json!({"type": "a", "data": data})).await.status
}

/// Sessions keep the default that they started with, so the reset reaches none of them.
async fn outlasts_a_read_only_default(site: Site) {
    let name = site.database.url.rsplit('/').next().unwrap().to_owned();
    let app = site.with("LEASE", "10s").start().await;
    let (team, sql) = (app.team("acme").await, app.sql().await);
    team.webhook("/hook").await;

    sql.execute(&format!("ALTER DATABASE {name} SET default_transaction_read_only = on")).await;
    let others = "pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()";
    sql.execute(&format!("SELECT pg_terminate_backend(pid, 60000) FROM {others}")).await;
    until("a read", async || app.api.get(&team.path("/webhooks")).await.status == 200).await;
    assert_eq!(try_publish(&team, "refused").await, 503);
    app.api.get("/readyz").await.expect(503);

    sql.execute(&format!("ALTER DATABASE {name} RESET default_transaction_read_only")).await;
    until_readiness(&app, 200).await;
    until("a publish", async || try_publish(&team, "taken").await == 202).await;
    assert_contains(&app.receiver.first("/hook").await.body, "taken");
}

#[tokio::test]
async fn a_read_only_default_is_outlasted() {
    outlasts_a_read_only_default(Site::new(Engine::Postgres).await).await;
}

#[tokio::test]
async fn a_read_only_default_is_outlasted_through_pgbouncer() {
    let site = Site::new(Engine::Postgres).await;
    let bouncer = PgBouncer::to(&site.database.url).await;
    outlasts_a_read_only_default(site.with("DATABASE_URL", &bouncer.url)).await;
}

#[tokio::test]
async fn all_pools_leave_a_server_that_turns_read_only() {
    let old = Cluster::start().await;
    let new = old.start_standby().await;
    let app = Site::on(&url_of(&[old.address(), new.address()])).await.start().await;
    let team = app.team("acme").await;
    team.webhook("/hook").await;
    futures_util::future::join_all((0..20).map(|_| team.deliveries(""))).await;
    let (on_old, on_new) = (Sql::connect(&old.url).await, Sql::connect(&new.url).await);
    on_old.execute("ALTER SYSTEM SET default_transaction_read_only = on").await;
    on_old.execute("SELECT pg_reload_conf()").await;
    until_readiness(&app, 503).await;
    let written = &on_old.rows("SELECT pg_current_wal_flush_lsn()").await[0][0];
    let caught_up = format!("SELECT pg_last_wal_replay_lsn() >= '{written}'");
    until("the standby to catch up", async || on_new.rows(&caught_up).await == [["t"]]).await;

    new.promote().await;
    until("a publish", async || try_publish(&team, "taken").await == 202).await;
    // History is read through a pool that never writes, and the old server has not got this event.
    for events in futures_util::future::join_all((0..20).map(|_| team.deliveries(""))).await {
        assert_eq!(events.len(), 1);
    }
}

#[tokio::test]
async fn a_leader_takes_no_work_from_a_standby_that_is_behind() {
    let mut primary = Cluster::start().await;
    let standby = primary.start_standby().await;
    let site = Site::on(&url_of(&[primary.address(), standby.address()])).await;
    let mut app = site.with("LEASE", "1m").start().await;
    let team = app.team("acme").await;
    team.webhook("/hook").await;
    app.server.terminate().await.success();
    let on_standby = Sql::connect(&standby.url).await;
    Sql::connect(&primary.url).await.publish("ext:acme", "ping", "{}").await;
    until("the standby to catch up", async || on_standby.count("outhook.events").await == 1).await;
    on_standby.execute("SELECT pg_wal_replay_pause()").await;
    app.restart().await;
    team.settled().await;

    primary.crash();
    let has_noticed = async || app.api.get("/metrics").await.body.contains("outhook_recording 0");
    until("the leader to miss its primary", has_noticed).await;
    primary.resume().await;
    until_readiness(&app, 200).await;
    assert_eq!(app.receiver.count("/hook"), 1);
}

#[tokio::test]
async fn a_silent_host_is_passed_over_and_not_asked_again() {
    let cluster = Cluster::start().await;
    let silent = Link::to(&cluster.url).await;
    silent.stall();
    // With time to spare, the live host alone can tell that the silent one need not be waited for.
    let url = url_of(&[address_of(&silent), cluster.address()]) + "?connect_timeout=600";
    let app = Site::on(&url).await.start().await;
    futures_util::future::join_all((0..8).map(|_| app.catch_up())).await;
    let sessions =
        Sql::connect(&cluster.url).await.count("pg_stat_activity WHERE application_name = 'outhook'").await;
    // A busy machine may give it another try.
    assert!(silent.connections() < sessions, "{} tries for {sessions} sessions", silent.connections());
}

#[tokio::test]
async fn a_host_that_goes_silent_is_left_for_the_next() {
    let cluster = Cluster::start().await;
    let link = Link::to(&cluster.url).await;
    let hosts = [address_of(&link), cluster.address()].map(|address| address.replace(':', "&port="));
    let url = format!("postgres://postgres@/postgres?host={}&host={}", hosts[0], hosts[1]);
    let app = Site::on(&url).await.with("LEASE", "4s").start().await;
    let team = app.team("acme").await;
    team.webhook("/hook").await;
    assert!(link.connections() > 0);

    link.stall();
    until("a publish", async || try_publish(&team, "taken").await == 202).await;
    assert_contains(&app.receiver.first("/hook").await.body, "taken");
}

#[tokio::test]
async fn each_host_has_its_own_timeout_and_its_own_error() {
    let site = Site::new(Engine::Postgres).await;
    let (silent, closed) = (Link::to(&site.database.url).await, format!("{}:15432", own_loopback_address()));
    silent.stall();
    let url = url_of(&[address_of(&silent), closed]) + "?connect_timeout=1";
    let error = site.with("DATABASE_URL", &url).run(&["migrate"]).await.failure();
    assert_contains(&error, "did not answer in time");
    assert_contains(&error, "port 15432: error connecting to server");
}

/// Publishes by HTTP and by SQL without a pause, and remembers what was acknowledged.
#[derive(Default)]
struct Load {
    acknowledged: RefCell<[BTreeSet<String>; 2]>,
    is_over: Cell<bool>,
}

impl Load {
    async fn by_http(&self, team: &Team) {
        while !self.is_over.get() {
            let data = format!("http-{:016x}", rand::random::<u64>());
            match try_publish(team, &data).await {
                202 => _ = self.acknowledged.borrow_mut()[0].insert(data),
                status => assert_eq!(status, 503),
            }
        }
    }

    async fn by_sql(&self, url: &str) {
        let url = format!("{url}?target_session_attrs=read-write");
        while !self.is_over.get() {
            let sql = eventually("a primary", async || Sql::try_connect(&url).await.ok()).await;
            while !self.is_over.get() {
                let data = format!("sql-{:016x}", rand::random::<u64>());
                let arguments = [("team", "ext:acme"), ("event_type", "a"), ("data", &format!("{data:?}"))];
                if sql.try_publish(&arguments).await.is_err() {
                    break;
                }
                self.acknowledged.borrow_mut()[1].insert(data);
            }
        }
    }

    async fn until_both_advance(&self) {
        let counts = || self.acknowledged.borrow().each_ref().map(BTreeSet::len);
        let before = counts();
        until("more publishes", async || (0..2).all(|way| counts()[way] >= before[way] + 100)).await;
    }
}

#[tokio::test]
async fn a_switchover_under_load_loses_nothing() {
    let mut first = Cluster::start().await;
    let mut second = first.start_standby().await;
    let url = url_of(&[first.address(), second.address()]);
    let app = Site::on(&url).await.with("LEASE", "10s").start().await;
    let other = app.serve().await;
    let team = app.team("acme").await;
    team.webhook("/hook").await;
    let (load, through_other) = (Load::default(), team.through(&other.api));

    let there_and_back = async {
        for _ in 0..2 {
            load.until_both_advance().await;
            first.stop().await;
            until("a read from the standby", async || app.api.get(&team.path("")).await.status == 200).await;
            app.api.get("/readyz").await.expect(503);
            // The old primary is back, and listed first, before there is a new one.
            first.follow(&second);
            first.resume().await;
            second.promote().await;
            std::mem::swap(&mut first, &mut second);
            load.until_both_advance().await;
            let (primary, streaming) =
                (Sql::connect(&first.url).await, "pg_stat_replication WHERE state = 'streaming'");
            until("streaming", async || primary.count(streaming).await == 1).await;
        }
        load.is_over.set(true);
    };
    tokio::join!(there_and_back, load.by_http(&team), load.by_http(&through_other), load.by_sql(&url));

    until_readiness(&app, 200).await;
    team.settled().await;
    let received: BTreeSet<_> =
        app.receiver.requests("/hook").iter().map(|request| text(&request.json()["data"])).collect();
    let acknowledged = load.acknowledged.take();
    let lost: Vec<_> = acknowledged.iter().flat_map(|way| way.difference(&received)).collect();
    assert!(lost.is_empty(), "{lost:?}");
    assert_eq!(team.deliveries("status=delivered").await.len(), received.len());
}
