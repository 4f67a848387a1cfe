//! Work on any number of rows: its order, the size of its steps, and its locks.
use super::LONG_AGO;
use crate::harness::*;

on_both_engines!(
    what_one_statement_published_is_replayed_and_recovered_in_order,
    expired_tokens_go_by_themselves_and_an_accounts_go_without_a_trace,
);

/// Names `numbers`, whose `n` runs from 1.
fn numbers(count: usize) -> String {
    format!("WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {count})")
}

/// In one statement. Each event's data is its number `n`, from which `key` makes its ordering key.
async fn publish_by_sql(app: &App, count: usize, key: &str) {
    let (sql, values) = (app.sql().await, "'ext:acme', 'ping', CAST(n AS TEXT)");
    let publish = match app.engine {
        Engine::Sqlite => {
            format!(
                "INSERT INTO outhook.publish (team, event_type, data, ordering_key) SELECT {values}, {key}"
            )
        }
        Engine::Postgres => format!("SELECT outhook.publish({values}::json, ordering_key => {key})"),
    };
    sql.execute(&format!("{} {publish} FROM numbers", numbers(count))).await;
    until("their filing", async || sql.count("outhook.inbox").await == 0).await;
}

/// Runs `body` after each statement that makes this change to PostgreSQL's `table`, whose rows it finds in `changed`.
async fn after_each(sql: &Sql, change: &str, table: &str, body: &str) {
    let rows = if change == "DELETE" { "OLD" } else { "NEW" };
    sql.execute(&format!(
        "CREATE FUNCTION watch_{table}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {body}; RETURN NULL; END $$;
         CREATE TRIGGER watch AFTER {change} ON outhook.{table} REFERENCING {rows} TABLE AS changed
         FOR EACH STATEMENT EXECUTE FUNCTION watch_{table}()"
    ))
    .await;
}

async fn distant_app(by: Duration) -> (App, Link) {
    let site = Site::new(Engine::Postgres).await;
    let link = Link::to(&site.database.url).await;
    link.delay(by);
    (site.with("DATABASE_URL", &link.url).start().await, link)
}

async fn what_one_statement_published_is_replayed_and_recovered_in_order(engine: Engine) {
    const EVENTS: usize = 10_000;
    let app = App::start(engine).await;
    let (team, sql) = (app.team("acme").await, app.sql().await);
    let recovered = team.webhook_with("/recover", json!({"ordered": true, "disabled": true})).await;
    publish_by_sql(&app, EVENTS, "'key'").await;
    sql.execute("DELETE FROM outhook.queue; UPDATE outhook.deliveries SET failed_at = 1").await;
    app.api.patch(&recovered.path, json!({"disabled": false})).await.expect(200);
    let replayed = team.webhook_with("/replay", json!({"ordered": true})).await;

    for (hook, action) in [(replayed, "/replay"), (recovered, "/recover")] {
        // The last of these holds up the rest.
        app.receiver
            .answer_in_turn(action, [[200; 20].as_slice(), &[500]].concat().into_iter().map(Answer::status));
        app.api.post(&format!("{}{action}", hook.path), json!({"since": LONG_AGO})).await.expect(202);
        let arrived = app.receiver.wait_for(action, 20).await;
        let arrived = Vec::from_iter(arrived[..20].iter().map(|it| it.json()["data"].as_u64().unwrap()));
        assert_eq!(arrived, Vec::from_iter(1..=20), "{action}");
        let queued = format!("outhook.queue WHERE destination_id = '{}'", hook.id);
        until("all others to wait", async || sql.count(&queued).await == EVENTS - 20).await;
    }
}

async fn expired_tokens_go_by_themselves_and_an_accounts_go_without_a_trace(engine: Engine) {
    let app = App::start(engine).await;
    let (sql, mut accounts) = (app.sql().await, Vec::new());
    for (place, email) in ["leaves@example.com", "stays@example.com"].into_iter().enumerate() {
        let id = text(&app.api.post("/v1/accounts", json!({"email": email})).await.expect(201)["id"]);
        app.api.post(&format!("/v1/accounts/{id}/tokens"), json!({"name": "lasting"})).await.expect(201);
        let bytes = if engine == Engine::Sqlite { "BLOB" } else { "BYTEA" };
        sql.execute(&format!(
            "{} INSERT INTO outhook.tokens (id, hash, name, account_id, created_at, expires_at)
             SELECT id, CAST(id AS {bytes}), 'brief', '{id}', 0, {}
             FROM (SELECT '00000000000000{place}' || (1000000 + n) AS id FROM numbers) AS ids",
            numbers(3000),
            (app.now() - HOUR).as_millisecond()
        ))
        .await;
        accounts.push(id);
    }

    let (tokens, entries) = ("outhook.tokens WHERE account_id IS NOT NULL", sql.count("outhook.audit").await);
    app.api.delete(&format!("/v1/accounts/{}", accounts[0])).await.expect(204);
    assert_eq!((sql.count(tokens).await, sql.count("outhook.audit").await), (3001, entries + 2));
    app.advance(30 * DAY);
    until("the expired ones to go", async || sql.count(tokens).await == 1).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_step_of_erasing_a_team_is_bounded_in_bytes() {
    let app = App::start(Engine::Sqlite).await;
    let (team, sql) = (app.team("acme").await, app.sql().await);
    team.webhook_with("/hook", json!({"disabled": true})).await;
    publish_by_sql(&app, 50, "NULL").await;
    // A step deletes its events first, so those that are left tell it from the others.
    sql.execute(&format!(
        "{} INSERT INTO outhook.attempts (delivery_id, id, started_at, duration_ms, status, shape, signed_with, response)
         SELECT id, n, 0, 0, 500, 'standard', '', hex(zeroblob(2048)) FROM outhook.deliveries, numbers;
         CREATE TABLE erased (step);
         CREATE TRIGGER watch AFTER DELETE ON outhook.attempts
         BEGIN INSERT INTO erased SELECT count(*) FROM outhook.events; END",
        numbers(200)
    ))
    .await;

    app.api.delete(&team.path("")).await.expect(204);
    until("the erasure", async || sql.count("erased").await == 10_000).await;
    assert_eq!(
        sql.count("(SELECT 1 FROM erased GROUP BY step HAVING count(*) > 8192)").await,
        0,
        "steps over 32 MiB"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn switching_order_on_reads_each_delivery_a_few_times() {
    const EVENTS: usize = 15_000;
    let mut app = App::start(Engine::Postgres).await;
    let (team, sql) = (app.team("acme").await, app.sql().await);
    let hook = team.webhook_with("/hook", json!({"disabled": true})).await;
    publish_by_sql(&app, EVENTS, "n::text").await;
    // As after a failed attempt of each.
    app.sql().await.execute("UPDATE outhook.queue SET due_at = due_at + 3600000").await;

    app.api.patch(&hook.path, json!({"ordered": true})).await.expect(200);
    until("the switch", async || sql.count("outhook.destinations WHERE is_reordering").await == 0).await;
    // A connection reports what it has read when it ends.
    app.server.terminate().await;
    let others = "pg_stat_activity WHERE datname = current_database() AND pid != pg_backend_pid()";
    until("the connections to end", async || sql.count(others).await == 0).await;
    let read = "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_user_tables WHERE relname = 'queue'";
    let read: usize = sql.rows(read).await[0][0].parse().unwrap();
    assert!(read < 15 * EVENTS, "{read} rows were read");
    assert_eq!(sql.count("outhook.queue WHERE order_key IS NOT NULL").await, EVENTS);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_step_that_times_out_is_halved() {
    let app = App::start(Engine::Postgres).await;
    let (team, sql) = (app.team("acme").await, app.sql().await);
    team.publish_many(300).await;
    until("their filing", async || sql.backlog().await == 0).await;
    let hook = team.webhook_with("/hook", json!({"disabled": true})).await;
    let time_out = "IF (SELECT count(*) FROM changed) > 10 THEN RAISE query_canceled; END IF";
    for (change, table) in [("INSERT", "queue"), ("INSERT", "cancelled_deliveries"), ("DELETE", "events")] {
        after_each(&sql, change, table, time_out).await;
    }

    let all = json!({"since": LONG_AGO});
    assert_eq!(app.api.post(&format!("{}/replay", hook.path), all.clone()).await.expect(202)["queued"], 300);
    assert_eq!(app.api.post("/v1/deliveries/cancel", all).await.expect(200)["cancelled"], 300);
    app.advance(31 * DAY);
    until("their deletion", async || sql.count("outhook.events").await == 0).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn an_applications_analyze_leaves_no_statistics_on_outhooks_tables() {
    let app = App::start(Engine::Sqlite).await;
    let (team, sql) = (app.team("acme").await, app.sql().await);
    team.webhook_with("/hook", json!({"ordered": true, "disabled": true})).await;
    publish_by_sql(&app, 1, "'key'").await;
    let plan = async || {
        let by_id = "DELETE FROM outhook.queue WHERE id IN (SELECT value FROM json_each('[]'))";
        sql.rows(&format!("EXPLAIN QUERY PLAN {by_id}")).await[0][3].clone()
    };
    let by_key = plan().await;

    sql.execute("CREATE TABLE orders (id); INSERT INTO orders VALUES (1); ANALYZE").await;
    until("only its own", async || sql.rows("SELECT tbl FROM sqlite_stat1").await == [["orders"]]).await;
    assert_eq!(plan().await, by_key);
}

#[tokio::test(flavor = "multi_thread")]
async fn far_from_the_database_retention_takes_larger_steps() {
    let (app, _link) = distant_app(Duration::from_millis(20)).await;
    let (_team, sql) = (app.team("acme").await, app.sql().await);
    publish_by_sql(&app, 10_000, "NULL").await;
    sql.execute("CREATE TABLE steps (events bigint)").await;
    after_each(&sql, "DELETE", "events", "INSERT INTO steps SELECT count(*) FROM changed").await;

    app.advance(31 * DAY);
    until("their deletion", async || sql.count("outhook.events").await == 0).await;
    assert!(sql.count("steps").await <= 20, "{:?}", sql.rows("SELECT * FROM steps").await);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_leader_retention_and_cancelling_do_not_deadlock_on_ordered_destinations() {
    let (app, _link) = distant_app(Duration::from_millis(5)).await;
    let (team, sql) = (app.team("acme").await, app.sql().await);
    for name in ["a", "b"] {
        let fields = json!({"ordered": true, "disabled": true, "event_types": [name, "ping"]});
        team.webhook_with("/hook", fields).await;
    }
    publish_by_sql(&app, 8000, "NULL").await;
    sql.execute("DELETE FROM outhook.queue").await;
    for hook in app.api.list(&team.path("/webhooks")).await {
        app.api
            .patch(&team.path(&format!("/webhooks/{}", text(&hook["id"]))), json!({"disabled": false}))
            .await
            .expect(200);
    }

    app.advance(31 * DAY);
    let has_old_events = async || {
        team.api.get(&team.path("/events?type=ping&limit=1")).await.expect(200)["items"] != json!([])
    };
    let publish = until("retention", async || {
        for name in ["b", "a"] {
            team.publish_event(json!({"type": name, "data": {}, "ordering_key": name})).await;
        }
        !has_old_events().await
    });
    let cancel = until("retention", async || {
        app.api.post("/v1/deliveries/cancel", json!({"since": LONG_AGO})).await.expect(200);
        !has_old_events().await
    });
    tokio::join!(publish, cancel);
    team.settled().await;
    let logs = app.server.logs();
    assert!(!logs.contains("holds a lock"), "{logs}");
    assert_eq!(sql.count("pg_stat_database WHERE datname = current_database() AND deadlocks > 0").await, 0);
}
