use crate::harness::*;
use std::process::Command;

/// Runs an example twice: the second run is a duplicate.
async fn publishes_one_order(engine: Engine, example: &mut Command) {
    let app = App::start(engine).await;
    let team = app.team("acme").await;
    let hook = team.webhook("/hook").await;
    for _ in 0..2 {
        // With no time limit, since the Rust example is compiled first.
        let output = example.env("DATABASE_URL", &app.database.url).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }

    let request = app.receiver.first("/hook").await;
    assert!(request.is_signed_with(hook.secret()));
    assert_eq!(
        (&request.json()["type"], &request.json()["data"]),
        (&json!("order.paid"), &json!({"order": 7}))
    );
    assert_eq!(team.deliveries("").await.len(), 1);
    assert_eq!(app.sql().await.count("orders").await, 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn python_with_sqlite3() {
    publishes_one_order(Engine::Sqlite, Command::new("python3").arg("examples/python/publish_sqlite.py"))
        .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn python_with_psycopg() {
    publishes_one_order(Engine::Postgres, Command::new("python3").arg("examples/python/publish_postgres.py"))
        .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn node_with_pg() {
    publishes_one_order(Engine::Postgres, Command::new("node").arg("examples/node/publish.mjs")).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn rust_with_sqlx() {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["run", "--locked", "--example", "publish"]).current_dir("examples/rust");
    publishes_one_order(
        Engine::Postgres,
        cargo.env("CARGO_TARGET_DIR", concat!(env!("CARGO_TARGET_TMPDIR"), "/sqlx")),
    )
    .await;
}
