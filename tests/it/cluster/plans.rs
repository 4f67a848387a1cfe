//! PostgreSQL's choice of index, when its statistics mislead it.
use crate::harness::*;

#[tokio::test]
async fn tables_that_were_vacuumed_while_empty_are_still_read_by_key() {
    let app = App::start(Engine::Postgres).await;
    let team = app.team("acme").await;
    team.webhook_with("/hook", json!({"disabled": true})).await;
    team.publish_many(100).await;
    let sql = app.sql().await;
    sql.execute("SET enable_seqscan = off; SET enable_bitmapscan = off").await;

    for table in ["queue", "deliveries", "events"] {
        sql.execute(&format!("DELETE FROM outhook.{table}")).await;
        sql.execute(&format!("VACUUM (ANALYZE, TRUNCATE off) outhook.{table}")).await;
        let plan = sql.rows(&format!("EXPLAIN SELECT * FROM outhook.{table} WHERE id = 'any'")).await;
        assert_contains(&plan[0][0], &format!("using {table}_pkey"));
    }
}

/// Such a table as the outer side of a join costs its rows times the batch's, which has taken seconds.
#[tokio::test(flavor = "multi_thread")]
async fn the_leader_never_walks_a_table_that_was_vacuumed_while_empty() {
    let mut cluster = Cluster::start().await;
    let settings =
        "autovacuum = off\nshared_preload_libraries = auto_explain\nauto_explain.log_min_duration = 0";
    cluster.restart_with(&[("postgresql.auto.conf", settings)]).await;
    let app = Site::on(&cluster.url).await.with("RETRY_BASE", "10ms").start().await;
    let (team, sql) = (app.team("acme").await, app.sql().await);
    team.webhook_with("/hook", json!({"ordered": true})).await;
    team.webhook_with("/other", json!({})).await;
    let deliver = async || {
        team.publish_many(50).await;
        until("the backlog to go", async || sql.backlog().await == 0).await;
    };
    deliver().await;
    sql.execute("VACUUM (ANALYZE, TRUNCATE off) outhook.inbox, outhook.queue").await;
    let before = cluster.logs().len();
    app.receiver.answer_in_turn("/hook", [500, 500, 200].map(Answer::status));
    deliver().await;

    let logs = cluster.logs().split_off(before);
    let changes = logs.split("Query Text: ").filter(|plan| plan.contains("Function Scan on given"));
    let changes = Vec::from_iter(changes.filter(|plan| !plan.starts_with("/* outhook */ SELECT")));
    for kind in ["DELETE FROM outhook.inbox", "DELETE FROM outhook.queue", "= retry_at", "= freed_at"] {
        assert!(changes.iter().any(|plan| plan.contains(kind)), "{kind} did not run");
    }
    for plan in changes {
        let first_read = plan.lines().find(|line| line.contains("->") && line.contains(" Scan "));
        assert!(first_read.unwrap().contains("Function Scan on given"), "{plan}");
    }
}
