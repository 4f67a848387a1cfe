//! `token`, `backup` and `rekey`.
use crate::harness::*;
use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};

on_both_engines!(
    a_lost_token_can_be_replaced,
    a_database_that_outhook_never_used_is_refused,
    old_destinations_still_sign_after_a_rekey
);

const OLD_KEY: &str = "b2xkb2xkb2xkb2xkb2xkb2xkb2xkb2xkb2xkb2xkb2w=";
const NEW_KEY: &str = "bmV3bmV3bmV3bmV3bmV3bmV3bmV3bmV3bmV3bmV3bmU=";

async fn a_lost_token_can_be_replaced(engine: Engine) {
    let app = App::start(engine).await;
    let token = app.run(&["token"]).await.success();
    let keys = app.api.with_token(token.strip_suffix('\n').unwrap()).list("/v1/keys").await;
    assert_eq!(keys[0]["scope"], "operator");
}

async fn a_database_that_outhook_never_used_is_refused(engine: Engine) {
    let site = Site::new(engine).await;
    site.sql().await.execute("CREATE TABLE orders (id BIGINT)").await;
    for command in ["token", "rekey"] {
        assert_contains(&site.run(&[command]).await.failure(), "OUTHOOK_DATABASE_URL");
    }
}

async fn old_destinations_still_sign_after_a_rekey(engine: Engine) {
    let mut app = Site::new(engine).await.with("SECRET_KEY", OLD_KEY).start().await;
    let team = app.team("acme").await;
    let old = team.webhook_with("/old", json!({"headers": {"x-api-key": "kept"}})).await;
    team.slack("token").await;
    let mut secrets = vec![old.secret().to_owned()];
    for _ in 0..3 {
        secrets.push(text(
            &app.api.post(&format!("{}/rotate-secret", old.path), json!({})).await.expect(200)["secret"],
        ));
    }

    app.set("SECRET_KEY", NEW_KEY);
    assert!(app.run(&["rekey"]).await.failure().contains("OUTHOOK_PREVIOUS_SECRET_KEY"));
    app.set("PREVIOUS_SECRET_KEY", OLD_KEY);
    app.restart().await;
    let new = team.webhook("/new").await;
    assert!(app.run(&["rekey"]).await.success().contains(": 3\n"));
    app.set("PREVIOUS_SECRET_KEY", "");
    app.restart().await;

    team.publish("order.paid", json!({})).await;
    let request = app.receiver.first("/old").await;
    assert!(
        secrets.iter().all(|secret| request.is_signed_with(secret)) && request.header("x-api-key") == "kept"
    );
    assert!(app.receiver.first("/new").await.is_signed_with(new.secret()));
    app.receiver.first("/services/T1/B1/token").await;
    app.set("SECRET_KEY", OLD_KEY);
    assert!(app.run(&["serve"]).await.failure().contains("OUTHOOK_SECRET_KEY"));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_backup_taken_under_load_restores_and_delivers_what_was_pending() {
    let mut app = App::start(Engine::Sqlite).await;
    let (team, busy) = (app.team("acme").await, app.team("busy").await);
    let hook = team.webhook("/pending").await;
    busy.webhook("/busy").await;
    app.receiver.answer("/pending", Answer::Hang);
    let pending = BTreeSet::from_iter(team.publish_many(100).await);

    let done = AtomicBool::new(false);
    let load = async {
        while !done.load(Ordering::Relaxed) {
            busy.publish_many(20).await;
        }
    };
    let backup = async {
        app.receiver.wait_for("/busy", 40).await;
        app.run(&["backup", "copy.db"]).await.success();
        done.store(true, Ordering::Relaxed);
    };
    tokio::join!(load, backup);
    assert!(app.run(&["backup", "copy.db"]).await.failure().contains("exists already"));

    app.server.kill();
    app.receiver.answer("/pending", Answer::status(200));
    let (before, copy) =
        (app.receiver.count("/pending"), format!("sqlite://{}", app.path("copy.db").display()));
    let sql = Sql::connect(&copy).await;
    assert_eq!(sql.rows("PRAGMA integrity_check").await, [["ok"]]);
    assert_eq!(sql.count("outhook.events").await % 20, 0, "a batch is in the copy whole or not at all");
    drop(sql);
    app.set("DATABASE_URL", &copy);
    // Past the backoff of any attempt that timed out while it hung.
    app.advance(2 * MINUTE);
    app.restart().await;
    app.api.delete("/v1/suspension").await.expect(204);

    team.settled().await;
    let arrived = app.receiver.requests("/pending").split_off(before);
    assert!(arrived.iter().all(|request| request.is_signed_with(hook.secret())));
    assert_eq!(BTreeSet::from_iter(arrived.iter().map(|request| text(&request.json()["id"]))), pending);
}

#[tokio::test]
async fn a_mistyped_path_makes_no_new_database() {
    let site = Site::new(Engine::Sqlite).await;
    std::fs::write(site.path("old.csv"), "team,webhook_url,webhook_secret").unwrap();
    for command in
        [&["token"][..], &["rekey"], &["backup", "copy.db"], &["import", "spend-webhooks", "old.csv"]]
    {
        assert!(site.run(command).await.failure().contains("OUTHOOK_DATABASE_URL"));
    }
    assert!(!site.path("outhook.db").exists());
}

#[tokio::test]
async fn a_backup_of_postgres_points_to_pg_dump() {
    let site = Site::new(Engine::Postgres).await;
    assert!(site.run(&["backup", "copy.db"]).await.failure().contains("pg_dump"));
}
