use crate::harness::*;

on_both_engines!(
    processes_that_start_at_once_migrate_safely,
    printed_sql_makes_a_schema_that_needs_no_migration,
    the_applications_own_tables_are_left_alone,
    a_newer_schema_is_used_only_if_it_allows_that,
    a_wrong_key_stops_start_up,
    attempts_of_the_first_format_get_their_codes,
    events_from_before_an_upgrade_come_first_and_are_found_like_any,
    an_upgrade_refuses_while_the_first_release_runs,
);

async fn processes_that_start_at_once_migrate_safely(engine: Engine) {
    let site = Site::new(engine).await;
    for output in futures_util::future::join_all((0..6).map(|_| site.run(&["migrate"]))).await {
        output.success();
    }
    assert_eq!(site.sql().await.count("outhook.teams").await, 1);
    site.with("MIGRATE", "false").start().await.catch_up().await;
}

async fn printed_sql_makes_a_schema_that_needs_no_migration(engine: Engine) {
    let site = Site::new(engine).await.with("MIGRATE", "false");
    let printed = site.run(&["migrate", "--print-sql"]).await.success();
    assert_contains(&site.run(&["serve"]).await.failure(), "outhook migrate");

    // As a migration tool would run it.
    let sql = site.sql().await;
    sql.begin().await;
    sql.execute_verbatim(&printed).await.unwrap();
    sql.execute("COMMIT").await;
    sql.publish("ext:acme", "before.the.first.start", "{}").await;
    site.start().await.catch_up().await;
}

async fn the_applications_own_tables_are_left_alone(engine: Engine) {
    let site = Site::new(engine).await;
    let sql = site.sql().await;
    sql.execute("CREATE TABLE events (id integer); CREATE TABLE migrations (version integer); INSERT INTO events VALUES (7)").await;
    site.run(&["migrate"]).await.success();

    let outside = match engine {
        Engine::Sqlite => {
            "SELECT name FROM sqlite_schema WHERE name NOT GLOB 'outhook_*' AND name NOT GLOB 'sqlite_*'"
        }
        Engine::Postgres => {
            "SELECT relname FROM pg_class WHERE relnamespace = 'public'::regnamespace
             UNION SELECT proname FROM pg_proc WHERE pronamespace = 'public'::regnamespace"
        }
    };
    assert_eq!(sorted(sql.rows(outside).await.concat()), ["events", "migrations"]);
    assert_eq!(sql.rows("SELECT id FROM events").await, [["7"]]);
}

async fn a_newer_schema_is_used_only_if_it_allows_that(engine: Engine) {
    let mut app = App::start(engine).await;
    let sql = app.sql().await;
    sql.execute(
        "INSERT INTO outhook.migrations SELECT max(version) + 1, max(version) FROM outhook.migrations",
    )
    .await;
    app.restart().await;
    app.catch_up().await;

    sql.execute(
        "INSERT INTO outhook.migrations SELECT max(version) + 1, max(version) FROM outhook.migrations",
    )
    .await;
    assert_contains(&app.run(&["serve"]).await.failure(), "upgrade Outhook");
}

async fn a_wrong_key_stops_start_up(engine: Engine) {
    let mut app = App::start(engine).await;
    app.server.terminate().await.success();
    let wrong = "/".repeat(42) + "8=";
    app.set("SECRET_KEY", &wrong);
    let error = app.run(&["serve"]).await.failure();
    assert_contains(&error, "SECRET_KEY");
    assert!(!error.contains(&wrong));
}

#[tokio::test]
async fn postgres_needs_a_key_from_outside() {
    let site = Site::new(Engine::Postgres).await.without("SECRET_KEY");
    assert_contains(&site.run(&["serve"]).await.failure(), "SECRET_KEY");
}

/// A database with the first release's schema.
async fn released(site: Site) -> Site {
    let printed = site.run(&["migrate", "--print-sql"]).await.success();
    let first = printed.split_inclusive("migrations VALUES (1, 1);").next().unwrap();
    site.sql().await.execute_verbatim(first).await.unwrap();
    site
}

async fn an_upgrade_refuses_while_the_first_release_runs(engine: Engine) {
    let site = released(Site::new(engine).await).await;
    let (sql, lock) = (site.sql().await, std::fs::File::create(site.path("outhook.db.lock")).unwrap());
    // What its leader does.
    match engine {
        Engine::Sqlite => lock.lock().unwrap(),
        Engine::Postgres => sql.execute("SELECT outhook.stand('old', 600000, 1, '{}', '{}', TRUE)").await,
    }
    for command in ["migrate", "serve"] {
        assert_contains(&site.run(&[command]).await.failure(), "an earlier release is using this database");
    }
    sql.publish("ext:acme", "before", "{}").await;

    match engine {
        Engine::Sqlite => lock.unlock().unwrap(),
        Engine::Postgres => {
            sql.execute("DELETE FROM outhook.nodes; UPDATE outhook.leases SET expires_at = 0").await
        }
    }
    let app = site.start().await;
    app.catch_up().await;
    assert_eq!(app.api.list("/v1/teams/ext:acme/events").await.len(), 1);
}

#[tokio::test]
async fn a_publication_for_all_tables_stops_nothing() {
    for site in [Site::new(Engine::Postgres).await, released(Site::new(Engine::Postgres).await).await] {
        let sql = site.sql().await;
        sql.execute("CREATE PUBLICATION capture FOR ALL TABLES").await;
        site.run(&["migrate"]).await.success();
        let without_identity = "SELECT relname FROM pg_class AS t
            WHERE relnamespace = 'outhook'::regnamespace AND relkind = 'r' AND relreplident != 'f' AND NOT EXISTS (
                SELECT FROM pg_index WHERE indrelid = t.oid AND indimmediate
                    AND CASE relreplident WHEN 'd' THEN indisprimary ELSE indisreplident END
            )";
        assert_eq!(sql.rows(without_identity).await.concat(), [""; 0]);
        site.start().await.catch_up().await;
    }
}

#[tokio::test]
async fn an_upgrade_keeps_the_grants_and_gives_public_nothing() {
    let cluster = Cluster::start().await;
    let site = released(Site::on(&cluster.url).await).await;
    let admin = site.sql().await;
    let grants = "GRANT USAGE ON SCHEMA outhook TO ROLE; GRANT EXECUTE ON FUNCTION outhook.publish TO ROLE";
    admin.execute("CREATE ROLE earlier LOGIN; CREATE ROLE later LOGIN").await;
    admin.execute(&grants.replace("ROLE", "earlier")).await;
    let bound = "CREATE VIEW bound AS SELECT outhook.publish('ext:acme', 'a', '1'::text)";
    admin.execute(&format!("{bound}; GRANT SELECT ON outhook.published, bound TO earlier")).await;
    site.run(&["migrate"]).await.success();
    admin.execute(&grants.replace("ROLE", "later")).await;

    let connect = async |role| Sql::connect(&cluster.url.replace("postgres@", role)).await;
    let (earlier, later) = (connect("earlier@").await, connect("later@").await);
    for role in [&earlier, &later] {
        role.publish("ext:acme", "a", "1").await;
        role.execute("SELECT outhook.publish('ext:acme', 'a', '1', NULL, NULL, NULL, '{eu}', '{t}', 'key')")
            .await;
    }
    earlier.execute("SELECT * FROM bound").await;
    assert_eq!(earlier.count("outhook.published WHERE position > 0").await, 5);
    admin.execute("REVOKE EXECUTE ON FUNCTION outhook.publish FROM earlier").await;
    assert_contains(
        &format!("{:#}", earlier.try_execute("SELECT * FROM bound").await.unwrap_err()),
        "permission denied",
    );
    let open_to_all = "SELECT proname FROM pg_proc
        WHERE pronamespace = 'outhook'::regnamespace AND has_function_privilege('public', oid, 'EXECUTE')";
    assert_eq!(admin.rows(open_to_all).await.concat(), [""; 0]);
}

#[tokio::test]
async fn a_publish_that_began_before_an_upgrade_succeeds() {
    let site = released(Site::new(Engine::Postgres).await).await;
    let upgrade = site.run(&["migrate", "--print-sql", "--from", "1"]).await.success();
    let (migrator, waiting, open) = (site.sql().await, site.sql().await, site.sql().await);
    // It has plans from before the upgrade too.
    open.publish("ext:early", "before", "1").await;

    migrator.execute("BEGIN; LOCK outhook.teams").await;
    tokio::join!(waiting.publish("ext:early", "during", "1"), async {
        site.until_a_lock_is_awaited().await;
        migrator.execute_verbatim(&upgrade).await.unwrap();
        migrator.execute("COMMIT").await;
    });
    open.publish("ext:early", "after", "1").await;

    let app = site.start().await;
    let events = app.api.list("/v1/teams/ext:early/events").await;
    assert_eq!(sorted(events.iter().map(|event| text(&event["type"]))), ["after", "before", "during"]);
}

async fn events_from_before_an_upgrade_come_first_and_are_found_like_any(engine: Engine) {
    let site = released(Site::new(engine).await).await;
    let sql = site.sql().await;
    sql.publish("ext:early", "before", "1").await;
    // More than two blocks of older ones, with a rare type at the far end.
    sql.execute(
        "WITH RECURSIVE numbers (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers WHERE n < 4499)
         INSERT INTO outhook.events (id, team_id, type, created_at, data)
         SELECT substr(id, 1, 3) || '0' || (1000 + n) || substr(id, 9), team_id,
             CASE n WHEN 0 THEN 'rare' ELSE 'before' END, created_at, '1' FROM numbers, outhook.events",
    )
    .await;
    let upgrade = site.run(&["migrate", "--print-sql", "--from", "1"]).await.success();
    sql.execute_verbatim(&format!("BEGIN; {upgrade} COMMIT")).await.unwrap();
    // What format 2 would have made of them.
    sql.execute(
        "INSERT INTO outhook.summaries SELECT block, id, 'type:before', 7, 0, 0, 0
         FROM outhook.teams, (SELECT -1 AS block UNION SELECT -5) AS blocks",
    )
    .await;
    let site = site.with("RETAIN_FOR", "365d");
    let (app, _beside) = tokio::join!(site.serve(), site.serve());
    sql.publish("ext:early", "after", "1").await;

    let by = async |column| sql.rows(&format!("SELECT id FROM outhook.published ORDER BY {column}")).await;
    assert_eq!(by("position").await, by("id").await);
    assert_eq!(sql.count("(SELECT DISTINCT position FROM outhook.published) AS places").await, 4502);
    let summed = sql.rows("SELECT sum(count) FROM outhook.summaries WHERE subject = 'type:before'").await;
    assert_eq!(summed, [["4500"]]);
    assert_eq!(app.api.list("/v1/teams/ext:early/events?type=rare").await.len(), 1);
}

async fn attempts_of_the_first_format_get_their_codes(engine: Engine) {
    let site = crate::fixtures::restored(engine, 1).await;
    let sql = site.sql().await;
    let timed_out = "status = NULL, error = 'timed out: no reply within 15s' WHERE status = 429";
    sql.execute(&format!("UPDATE outhook.attempts SET {timed_out}")).await;
    let _app = site.start().await;
    let codes = "SELECT DISTINCT coalesce(error_code, 'none') FROM outhook.attempts WHERE error IS NOT NULL ORDER BY 1";
    assert_eq!(sql.rows(codes).await.concat(), ["http_status", "timeout"]);
}
