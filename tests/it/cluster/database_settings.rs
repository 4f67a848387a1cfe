//! A database whose defaults, rights or encoding were chosen for the application.
use crate::harness::*;

/// Makes each row that is written to a table of Outhook's note its transaction's isolation level.
const WATCH_WRITES: &str = "CREATE TABLE levels (level text);
    CREATE FUNCTION note_level() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        INSERT INTO public.levels VALUES (current_setting('transaction_isolation')); RETURN NULL; END $$;
    DO $$ DECLARE name text; BEGIN
        FOR name IN SELECT tablename FROM pg_tables WHERE schemaname = 'outhook' LOOP
            EXECUTE format('CREATE TRIGGER watch AFTER INSERT OR UPDATE OR DELETE ON outhook.%I
                FOR EACH ROW EXECUTE FUNCTION note_level()', name);
        END LOOP; END $$";

#[tokio::test]
async fn every_statement_runs_at_read_committed() {
    for (default, through_pgbouncer) in [("serializable", false), ("repeatable read", true)] {
        let site = Site::new(Engine::Postgres).await;
        site.run(&["migrate"]).await.success();
        let (sql, name) = (site.sql().await, site.database.url.rsplit('/').next().unwrap());
        sql.execute(WATCH_WRITES).await;
        sql.execute(&format!("ALTER DATABASE {name} SET default_transaction_isolation = '{default}'")).await;
        let bouncer = PgBouncer::to(&site.database.url).await;
        let site = if through_pgbouncer { site.with("DATABASE_URL", &bouncer.url) } else { site };

        let mut app = site.start().await;
        let team = app.team("acme").await;
        team.webhook("/hook").await;
        let ids = futures_util::future::join_all((0..50).map(|n| team.publish("a", json!(n)))).await;
        team.settled().await;
        app.server.terminate().await.success();
        assert_eq!(app.receiver.event_ids("/hook"), sorted(ids));
        assert_eq!(sql.rows("SELECT DISTINCT level FROM levels").await, [["read committed"]], "{default}");
    }
}

#[tokio::test]
async fn a_default_that_changes_under_open_connections_is_noticed() {
    let cluster = Cluster::start().await;
    let site = Site::on(&cluster.url).await;
    site.run(&["migrate"]).await.success();
    let sql = site.sql().await;
    let with_default = "current_setting('default_transaction_isolation') || ': ' || current_setting(";
    sql.execute(&WATCH_WRITES.replace("current_setting(", with_default)).await;
    let app = site.start().await;
    let team = app.team("acme").await;
    team.publish("a", json!({})).await;

    sql.execute("ALTER SYSTEM SET default_transaction_isolation = serializable").await;
    sql.execute("SELECT pg_reload_conf()").await;
    until("a publish at READ COMMITTED", async || {
        sql.execute("DELETE FROM levels").await;
        team.publish("a", json!({})).await;
        sql.rows("SELECT DISTINCT level FROM levels").await == [["serializable: read committed"]]
    })
    .await;
}

#[tokio::test]
async fn a_missing_right_is_logged_and_not_shown() {
    let cluster = Cluster::start().await;
    let sql = Sql::connect(&cluster.url).await;
    sql.execute("CREATE ROLE hooks LOGIN; GRANT CREATE ON DATABASE postgres TO hooks").await;
    let app = Site::on(&cluster.url.replace("postgres@", "hooks@")).await.start().await;
    sql.execute("REVOKE INSERT ON outhook.teams FROM hooks").await;

    let reply = app.api.post("/v1/teams", json!({"name": "Acme"})).await;
    reply.expect(500);
    assert!(!reply.body.contains("permission"), "{reply:?}");
    until("the cause in the log", async || app.server.logs().contains("permission denied for table")).await;
}

async fn site_with_encoding(cluster: &Cluster, encoding: &str) -> Site {
    let create = format!("CREATE DATABASE shop ENCODING '{encoding}' TEMPLATE template0");
    Sql::connect(&cluster.url).await.execute(&create).await;
    Site::on(&format!("postgres://postgres@{}/shop", cluster.address())).await
}

#[tokio::test]
async fn an_encoding_that_cannot_hold_all_text_is_refused_at_start() {
    let cluster = Cluster::start().await;
    let site = site_with_encoding(&cluster, "LATIN1").await;
    for command in ["migrate", "serve"] {
        let error = site.run(&[command]).await.failure();
        assert_contains(&error, "encoding is LATIN1");
        assert_contains(&error, "ENCODING 'UTF8'");
    }
    assert_eq!(site.sql().await.count("pg_namespace WHERE nspname = 'outhook'").await, 0);
}

#[tokio::test]
async fn sql_ascii_holds_any_text() {
    let cluster = Cluster::start().await;
    let app = site_with_encoding(&cluster, "SQL_ASCII").await.start().await;
    let team = app.team("acme").await;
    team.webhook_with("/hook", json!({"name": "주문 😀"})).await;
    app.receiver.answer("/hook", Answer::reply(200, &[], "ok 😀"));

    let event = team.publish_event(json!({"type": "a", "data": "é😀", "dedupe_key": "😀".repeat(255)})).await;
    let delivery = team.delivery_with(&event, "status", "delivered").await;
    assert_contains(&team.attempts(&delivery).await[0].to_string(), "ok 😀");
    app.sql().await.publish("ext:acme", "a", r#"{"text": "é😀 \u00e9"}"#).await;
    for request in app.receiver.wait_for("/hook", 2).await {
        assert_contains(&request.body, "é😀");
    }
}
