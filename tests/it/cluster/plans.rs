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
