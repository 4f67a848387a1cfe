//! Requests never time out here, so a delivery that stood behind a hanging one would never arrive.
use crate::harness::*;

on_both_engines!(
    a_hanging_backlog_delays_no_other_destination,
    many_hanging_destinations_leave_room_for_a_new_one,
    a_backlog_left_by_a_dead_leader_is_drained,
    teams_that_hold_all_they_can_leave_room_under_a_low_limit_on_files,
    large_events_that_hang_leave_room_for_others_as_large,
    destinations_that_hang_are_still_known_to_after_a_restart,
    a_flood_in_the_inbox_stands_in_front_of_nobody,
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

/// The pools then have a few hundred slots in all.
async fn with_1024_files(site: &Site) -> Server {
    Server::listening(Process::spawn(&mut site.command_under(&["prlimit", "--nofile=1024"], &["serve"])))
        .await
}

/// Teams of ten destinations at `path`.
async fn crowd(server: &Server, site: &Site, path: &str, teams: usize) -> Vec<Team> {
    let team = async |n| {
        let team = Team::create(&server.api, &site.receiver, &format!("{}-{n}", &path[1..])).await;
        for _ in 0..10 {
            team.webhook(path).await;
        }
        team
    };
    futures_util::future::join_all((0..teams).map(team)).await
}

async fn expect_prompt_service(team: &Team) {
    let id = team.publish("ping", json!({})).await;
    assert_eq!(team.delivery_with(&id, "status", "delivered").await["attempts"], 1);
}

/// Some teams have never answered, and others answered until a moment ago.
async fn teams_that_hold_all_they_can_leave_room_under_a_low_limit_on_files(engine: Engine) {
    let site = Site::new(engine).await.without_timeouts();
    let server = with_1024_files(&site).await;
    let (untried, proven) =
        (crowd(&server, &site, "/untried", 32).await, crowd(&server, &site, "/proven", 6).await);
    let healthy = Team::create(&server.api, &site.receiver, "healthy").await;
    healthy.webhook("/healthy").await;
    for team in proven.iter().chain([&healthy]) {
        team.publish_many(5).await;
        team.settled().await;
    }

    site.receiver.answer("/untried", Answer::Hang);
    site.receiver.answer("/proven", Answer::Hang);
    for team in untried[..10].iter().chain(&proven) {
        team.publish_many(8).await;
    }
    until("the crowd", async || {
        site.receiver.hanging("/untried") >= 80 && site.receiver.hanging("/proven") >= 25
    })
    .await;
    let newcomer = Team::create(&server.api, &site.receiver, "newcomer").await;
    newcomer.webhook("/newcomer").await;
    expect_prompt_service(&newcomer).await;

    for team in &untried[10..] {
        team.publish_many(8).await;
    }
    until("the rest of it", async || site.receiver.hanging("/untried") >= 100).await;
    expect_prompt_service(&healthy).await;
    Client::new(server.api.address()).get("/healthz").await.expect(200);
    assert_eq!(site.sql().await.count("outhook.attempts WHERE error IS NOT NULL").await, 0);
}

/// Either kind would fill the budget of bytes: those that read and hang, and those that never shake hands.
async fn large_events_that_hang_leave_room_for_others_as_large(engine: Engine) {
    let app = Site::new(engine).await.without_timeouts().with("CONNECT_TIMEOUT", "10m").start().await;
    app.receiver.answer("/large", Answer::Hang);
    let silent = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("https://{}/", silent.local_addr().unwrap());
    for n in 0..36 {
        let team = app.team(&format!("team-{n}")).await;
        team.webhook("/large").await;
        team.webhook_with("/silent", json!({"url": url})).await;
        team.publish("large", "x".repeat(1_000_000).into()).await;
    }
    app.receiver.wait_for("/large", 36).await;

    let healthy = app.team("healthy").await;
    healthy.webhook("/healthy").await;
    for bytes in [1_000_000, 140_000, 50_000] {
        let id = healthy.publish("any", "x".repeat(bytes).into()).await;
        assert_eq!(healthy.delivery_with(&id, "status", "delivered").await["attempts"], 1);
    }
}

/// There are more of them than any pool has slots, and each team holds but one.
async fn destinations_that_hang_are_still_known_to_after_a_restart(engine: Engine) {
    let site = Site::new(engine).await.with("REQUEST_TIMEOUT", "2s").with("RETRY_BASE", "1h");
    site.receiver.answer("/hangs", Answer::Hang);
    let mut server = site.serve().await;
    let mut teams = Vec::new();
    for n in 0..120 {
        teams.push(Team::create(&server.api, &site.receiver, &format!("team-{n}")).await);
        teams[n].webhook("/hangs").await;
    }
    let once_slow = Team::create(&server.api, &site.receiver, "once-slow").await;
    once_slow.webhook("/once").await;
    once_slow.publish("ping", json!({})).await;
    once_slow.settled().await;
    site.receiver.answer("/once", Answer::Hang);
    let events =
        teams.iter().chain([&once_slow]).map(|team| json!({"team_id": team.id, "type": "ping", "data": 1}));
    server.api.post("/v1/events/batch", json!({"events": Value::from_iter(events)})).await.expect(202);
    let sql = site.sql().await;
    until("the timeouts", async || sql.count("outhook.attempts WHERE error IS NOT NULL").await == 121).await;
    server.terminate().await.success();

    let site = site.without_timeouts();
    site.receiver.answer("/once", Answer::status(200));
    site.advance(HOUR + MINUTE);
    let server = with_1024_files(&site).await;
    until("the retries", async || site.receiver.hanging("/hangs") >= 30).await;
    let newcomer = Team::create(&server.api, &site.receiver, "newcomer").await;
    newcomer.webhook("/newcomer").await;
    expect_prompt_service(&newcomer).await;
    expect_prompt_service(&once_slow.through(&server.api)).await;
}

async fn a_flood_in_the_inbox_stands_in_front_of_nobody(engine: Engine) {
    let mut app = Site::new(engine).await.without_timeouts().start().await;
    app.receiver.answer("/flood", Answer::Hang);
    crowd(&app.server, &app, "/flood", 1).await;
    app.team("healthy").await.webhook("/healthy").await;
    app.server.terminate().await.success();
    let sql = app.sql().await;
    sql.execute(match engine {
        Engine::Sqlite => {
            "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 20000)
             INSERT INTO outhook.publish (team, event_type, data) SELECT 'ext:flood-0', 'flood', n FROM numbers"
        }
        Engine::Postgres => "SELECT outhook.publish('ext:flood-0', 'flood', n::text) FROM generate_series(1, 20000) AS n",
    })
    .await;
    sql.publish("ext:healthy", "ping", "{}").await;

    app.restart().await;
    app.receiver.first("/healthy").await;
    assert!(sql.count("outhook.inbox").await > 10_000, "it waited for the flood to be filed");
}

#[tokio::test]
async fn a_team_whose_recoveries_pile_up_holds_up_no_other() {
    let app = App::start(Engine::Postgres).await;
    let (since, mut hooks) = (json!({"since": app.now().to_string()}), Vec::new());
    let (greedy, other) = (app.team("greedy").await, app.team("other").await);
    for team in [&greedy, &other] {
        hooks.push(format!("{}/recover", team.webhook_with("/off", json!({"disabled": true})).await.path));
        team.publish("ping", json!({})).await;
    }
    let blocker = app.sql().await;
    until("their filing", async || blocker.count("outhook.queue").await == 2).await;
    blocker
        .execute(&format!("BEGIN; SELECT FROM outhook.queue WHERE team_id = '{}' FOR UPDATE", greedy.id))
        .await;

    let pile = futures_util::future::join_all((0..100).map(|_| app.api.post(&hooks[0], since.clone())));
    let (pile, ()) = tokio::join!(pile, async {
        app.until_a_lock_is_awaited().await;
        assert_eq!(app.api.post(&hooks[1], since.clone()).await.expect(202)["recovered"], 1);
        app.catch_up().await;
        let waiting = "pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";
        assert!(app.sql().await.count(waiting).await <= 1, "the pile holds one connection");
        blocker.execute("COMMIT").await;
    });
    pile.iter().for_each(|reply| drop(reply.expect(202)));
}
