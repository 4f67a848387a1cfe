//! Ways to reach PostgreSQL.
use super::until_it_leads;
use crate::harness::*;

#[tokio::test]
async fn everything_works_through_pgbouncer_in_transaction_mode() {
    let site = Site::new(Engine::Postgres).await;
    let bouncer = PgBouncer::to(&site.database.url).await;
    let mut app = site.with("DATABASE_URL", &bouncer.url).start().await;
    let team = app.team("acme").await;
    team.webhook_with("/hook", json!({"retry": "stepped"})).await;
    app.receiver.answer_in_turn("/hook", [Answer::status(500), Answer::status(200)]);
    Sql::connect(&bouncer.url).await.publish("ext:acme", "by.sql", "{}").await;
    app.receiver.wait_for("/hook", 2).await;

    let follower = app.serve().await;
    let teams = [team.clone(), team.through(&follower.api)];
    futures_util::future::join_all(
        teams.iter().cycle().take(100).map(|team| team.publish("by.http", json!({}))),
    )
    .await;
    app.server.terminate().await.success();
    until_it_leads(&follower).await;
    teams[1].publish_many(100).await;

    teams[1].settled().await;
    assert_eq!(teams[1].deliveries("status=delivered").await.len(), 201);
    assert_eq!(app.receiver.count("/hook"), 202);
}

#[tokio::test]
async fn postgres_is_reached_over_tls() {
    let cluster = Cluster::start_with_tls().await;
    let app = Site::on(&format!("{}?sslmode=require", cluster.url)).await.start().await;
    app.catch_up().await;

    let plain = Site::on(&format!("{}?sslmode=disable", cluster.url)).await;
    assert_contains(&plain.run(&["migrate"]).await.failure(), "no encryption");
    let verified = Site::on(&format!("{}?sslmode=verify-full", cluster.url)).await;
    verified.run(&["migrate"]).await.success();
    assert_contains(&verified.without("CA_FILE").run(&["migrate"]).await.failure(), "certificate");
}

#[tokio::test]
async fn a_failure_to_connect_shows_no_password() {
    let site = Site::new(Engine::Postgres).await;
    let link = Link::to(&site.database.url).await;
    link.cut();
    let mut url = url::Url::parse(&link.url).unwrap();
    url.set_password(Some("hunter2")).unwrap();
    let error = site.with("DATABASE_URL", url.as_str()).run(&["migrate"]).await.failure();
    assert_contains(&error, "the database is unavailable");
    assert!(!error.contains("hunter2"), "{error}");
}

#[tokio::test]
async fn the_applications_default_isolation_level_does_no_harm() {
    let site = Site::new(Engine::Postgres).await.with("PARTITIONS", "2");
    let name = site.database.url.rsplit('/').next().unwrap();
    site.sql()
        .await
        .execute(&format!("ALTER DATABASE {name} SET default_transaction_isolation = serializable"))
        .await;
    let servers: [Server; 2] = tokio::join!(site.serve(), site.serve()).into();
    let team = Team::create(&servers[0].api, &site.receiver, "acme").await;
    team.webhook("/hook").await;

    let teams = servers.each_ref().map(|server| team.through(&server.api));
    let publishes = teams.iter().cycle().take(200).enumerate();
    let publishes = publishes
        .map(|(n, team)| team.publish_event(json!({"type": "a", "data": n, "dedupe_key": n.to_string()})));
    let ids = futures_util::future::join_all(publishes).await;
    team.settled().await;
    assert_eq!(site.receiver.event_ids("/hook"), sorted(ids));
}

#[tokio::test]
async fn a_statement_that_times_out_does_not_stay_on_the_server() {
    let app = App::start(Engine::Postgres).await;
    let (application, observer) = (app.sql().await, app.sql().await);
    application.begin().await;
    application.execute("LOCK TABLE outhook.event_types").await;

    app.api.get("/v1/event-types").await.expect(503);
    let waiting = "pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";
    until("no wait for a lock", async || observer.count(waiting).await == 0).await;
}

/// PgBouncer 1.18 crashes if the sender of a cancel request hangs up before PostgreSQL has.
async fn cancel_through_pgbouncer(at_shutdown: bool) {
    let site = Site::new(Engine::Postgres).await;
    let to_postgres = Link::to(&site.database.url).await;
    let mut bouncer = PgBouncer::to(&to_postgres.url).await;
    let to_bouncer = Link::to(&bouncer.url).await;
    let mut app = site.with("DATABASE_URL", &to_bouncer.url).start().await;
    let (application, observer) = (app.sql().await, app.sql().await);
    application.begin().await;
    application.execute("LOCK TABLE outhook.event_types").await;
    let api = app.api.clone();
    let blocked = api.get("/v1/event-types");
    let meanwhile = async {
        app.until_a_lock_is_awaited().await;
        to_postgres.lengthen();
        to_bouncer.lengthen();
        if at_shutdown {
            app.server.terminate().await.success();
        }
    };
    tokio::join!(blocked, meanwhile).0.expect(503);

    let waiting = "pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";
    until("no wait for a lock", async || {
        assert!(bouncer.process.is_running());
        observer.count(waiting).await == 0
    })
    .await;
    assert_eq!(Sql::connect(&bouncer.url).await.rows("SELECT 1").await, [["1"]]);
}

#[tokio::test]
async fn a_cancel_request_does_not_crash_pgbouncer() {
    cancel_through_pgbouncer(false).await;
}

#[tokio::test]
async fn a_cancel_request_at_shutdown_is_seen_through() {
    cancel_through_pgbouncer(true).await;
}

#[tokio::test]
async fn an_applications_own_parameters_are_ignored_aloud() {
    let site = Site::new(Engine::Postgres).await;
    let url = format!("{}?schema=public&pgbouncer=true&password=hunter2&api_key=hunter3", site.database.url);
    let app = site.with("DATABASE_URL", &url).start().await;
    app.catch_up().await;
    let logs = app.server.logs();
    assert_contains(&logs, r#"["api_key", "pgbouncer", "schema"]"#);
    assert!(!logs.contains("hunter"), "{logs}");
}

#[tokio::test]
async fn no_slip_in_a_security_parameter_weakens_the_connection() {
    let mut site = Site::new(Engine::Postgres).await;
    for (query, cause) in [
        ("sslrootcert=system", "does not support TLS"),
        ("ssl_mode=require", "ssl_mode"),
        ("sslmode=require&ssl=false", "does not support TLS"),
        ("sslMode=require", "sslMode"),
        ("slmode=verify_full", "slmode"),
        ("mode=verify-full", "\"mode\""),
        ("sslmode=verify_full", "has to be one of"),
        ("sslmode=", "has to be one of"),
        ("sslmode", "has no ="),
        ("schema=public?sslmode=require", "schema"),
        ("sslrootcrt=ca.pem", "sslrootcrt"),
        ("sslrootcert=missing.pem", "missing.pem"),
        ("sslaccept=strict", "sslaccept"),
        ("sslcrl=revoked.pem", "sslcrl"),
        ("gssencmode=require", "gssencmode"),
        ("chanel_bindng=required", "chanel_bindng"),
        ("channel_binding=require", "channel binding"),
        ("sslnegotiation=direct", "sslmode=require"),
        ("ssl=true", "does not support TLS"),
        ("requiressl=1", "does not support TLS"),
        ("sslrootcert=system&sslmode=prefer", "does not support TLS"),
        ("sslrootcert=system&sslmode=disable", "sslmode=verify-full"),
    ] {
        site.set("DATABASE_URL", &format!("{}?password=hunter2&{query}", site.database.url));
        let error = site.run(&["migrate"]).await.failure();
        assert!(error.contains(cause) && !error.contains("hunter2"), "{query}: {error}");
    }
}
