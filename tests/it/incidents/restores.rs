//! A database that came from a backup is held.
use super::{budgeted_team, metric, overspend};
use crate::harness::*;
use std::process::Command;

on_both_engines!(
    a_dump_of_the_schema_alone_is_served_and_not_held,
    a_restored_database_sends_nothing_until_a_person_resumes,
    time_held_counts_for_neither_expiry_nor_disabling_nor_retention,
    a_move_can_be_made_without_a_hold,
    the_platform_hears_each_pausing_teams_state_again,
    any_other_copy_is_held_by_a_command,
    a_staging_copy_is_detached_beside_its_running_original,
    upkeep_of_the_original_never_holds_it
);

/// A place that holds what the manual's backup and restore make of the database at `url`.
async fn restore_of(site: &Site, url: &str) -> Site {
    let copy = Site::new(site.engine).await;
    match site.engine {
        Engine::Sqlite => {
            let file = copy.path("outhook.db");
            site.run(&["backup", file.to_str().unwrap(), "--database-url", url]).await.success();
        }
        Engine::Postgres => {
            let dump = copy.path("outhook.dump");
            let mut back_up = Command::new("pg_dump");
            Process::run(back_up.args(["--schema=outhook", "--format=custom", url, "--file"]).arg(&dump))
                .await
                .success();
            Process::run(Command::new("pg_restore").args(["--dbname", &copy.database.url]).arg(&dump))
                .await
                .success();
        }
    }
    copy
}

async fn switch_to(app: &mut App, copy: &Site) {
    app.set("DATABASE_URL", &copy.database.url);
    app.restart().await;
}

async fn is_held(app: &App) -> bool {
    app.server.status().await["suspension"]["restored"].is_object()
}

async fn set_disabled(app: &App, hook: &Hook, disabled: bool) {
    app.api.patch(&hook.path, json!({"disabled": disabled})).await.expect(200);
}

async fn pull(app: &App, hook: &Hook) -> usize {
    let page = app.api.post(&format!("{}/pull", hook.path), json!({})).await.expect(200);
    page["items"].as_array().unwrap().len()
}

/// Waits until the chores have been round since the clock was last moved. A deleted destination is their work.
async fn chores_have_run(team: &Team, copy: &Site) {
    let sql = copy.sql().await;
    for _ in 0..2 {
        team.api
            .delete(&team.webhook_with("/brief", json!({"event_types": ["none"]})).await.path)
            .await
            .expect(204);
        until("a round of chores", async || sql.count("outhook.deleted_destinations").await == 0).await;
    }
}

async fn a_restored_database_sends_nothing_until_a_person_resumes(engine: Engine) {
    let mut app = Site::new(engine).await.with("LEASE", "5m").start().await;
    let (team, operator) = (app.team("acme").await, Team::find(&app.api, &app.receiver, "outhook").await);
    let (kept, deleted) = (team.webhook("/kept").await, team.webhook("/deleted").await);
    let (alerts, pulled) = (operator.webhook("/alerts").await, team.pulled(json!({})).await);
    set_disabled(&app, &alerts, true).await;
    let before = app.now();
    app.api.put("/v1/suspension", json!({"until": (before + MINUTE).to_string()})).await.expect(201);
    let event = team.publish("order.paid", json!({})).await;
    let copy = restore_of(&app, &app.database.url).await;
    let after = app.now();

    app.server.terminate().await;
    app.advance(HOUR);
    switch_to(&mut app, &copy).await;
    let as_of = time(&app.server.status().await["suspension"]["restored"]["data_as_of"]);
    assert!((before - SECOND..after).contains(&as_of), "{as_of}");
    until("the log says why, as it leads at once", async || app.server.logs().contains("data_age=\"1h"))
        .await;
    assert_eq!(metric(&app, "held").await, 1.0);
    assert!((3600.0..4000.0).contains(&metric(&app, "held_data_age_seconds").await));
    app.api.get("/readyz").await.expect(200);

    set_disabled(&app, &alerts, false).await;
    overspend(&budgeted_team(&app, "spender", true).await).await;
    app.api.put("/v1/suspension", json!({"until": (app.now() + MINUTE).to_string()})).await.expect(409);
    app.api.put("/v1/suspension", json!({})).await.expect(200);
    app.api.delete(&team.path("/suspension")).await.expect(204);
    app.set("HOLD_RESTORED", "false");
    app.advance(HOUR);
    app.restart().await;
    chores_have_run(&team, &copy).await;
    let own = eventually("a pause", async || operator.deliveries("status=pending").await.pop()).await;
    assert_eq!(own["waiting_for"], "suspended");
    team.delivery_with(&event, "waiting_for", "suspended").await;
    for hook in [&kept, &alerts] {
        app.api.post(&format!("{}/test", hook.path), json!({})).await.expect(409);
    }
    assert_eq!(pull(&app, &pulled).await, 0);
    assert_eq!(app.server.status().await["oldest_due_seconds"], 0.0);
    assert_eq!(["/kept", "/deleted", "/alerts"].map(|path| app.receiver.count(path)), [0; 3]);

    app.api.delete(&deleted.path).await.expect(204);
    app.api.delete("/v1/suspension").await.expect(204);
    app.receiver.first("/kept").await;
    app.receiver.first("/alerts").await;
    assert_eq!(pull(&app, &pulled).await, 1);
    app.unset("HOLD_RESTORED");
    app.restart().await;
    app.catch_up().await;
    assert_eq!((app.receiver.count("/deleted"), metric(&app, "held").await), (0, 0.0));

    let second = restore_of(&app, &copy.database.url).await;
    switch_to(&mut app, &second).await;
    assert!(is_held(&app).await);
}

async fn time_held_counts_for_neither_expiry_nor_disabling_nor_retention(engine: Engine) {
    let mut app = Site::new(engine).await.with("DISABLE_AFTER", "5d").start().await;
    let (team, past) = (app.team("acme").await, app.team("past").await);
    let old = past.publish("order.paid", json!({})).await;
    let (_, pulled) = (team.webhook("/failing").await, team.pulled(json!({})).await);
    app.receiver.answer("/failing", Answer::status(500));
    let event = team.publish("order.paid", json!({})).await;
    team.delivery_with(&event, "attempts", 1).await;
    let copy = restore_of(&app, &app.database.url).await;
    switch_to(&mut app, &copy).await;

    app.advance(400 * 24 * HOUR);
    chores_have_run(&team, &copy).await;
    app.api.get(&past.path(&format!("/events/{old}"))).await.expect(200);
    assert_eq!(team.deliveries("status=pending").await.len(), 2);

    app.api.delete("/v1/suspension").await.expect(204);
    let retried = team.delivery_with(&event, "attempts", 2).await;
    assert!(time(&retried["next_attempt_at"]) > app.now(), "{retried}");
    assert_eq!(retried["waiting_for"], "backoff");
    app.advance(71 * HOUR);
    chores_have_run(&team, &copy).await;
    assert_eq!(pull(&app, &pulled).await, 1);
    assert_eq!(team.deliveries("status=pending").await.len(), 2);
    app.advance(HOUR);
    team.settled().await;
}

async fn a_move_can_be_made_without_a_hold(engine: Engine) {
    let mut app = App::start(engine).await;
    app.team("acme").await;
    let copy = restore_of(&app, &app.database.url).await;
    app.set("HOLD_RESTORED", "false");
    switch_to(&mut app, &copy).await;
    app.catch_up().await;
    app.unset("HOLD_RESTORED");
    app.restart().await;
    app.catch_up().await;
}

async fn the_platform_hears_each_pausing_teams_state_again(engine: Engine) {
    let mut app = App::start(engine).await;
    let operator = Team::find(&app.api, &app.receiver, "outhook").await;
    operator.webhook_with("/platform", json!({"event_types": ["outhook.team.*"]})).await;
    let (over, under) = (budgeted_team(&app, "over", true).await, budgeted_team(&app, "under", true).await);
    budgeted_team(&app, "unlimited", false).await;
    overspend(&over).await;
    app.receiver.first("/platform").await;
    operator.settled().await;
    let (held, moved) =
        (restore_of(&app, &app.database.url).await, restore_of(&app, &app.database.url).await);
    overspend(&under).await;
    app.receiver.wait_for("/platform", 2).await;

    for (copy, holds) in [(&held, "true"), (&moved, "false")] {
        let heard = app.receiver.count("/platform");
        app.set("HOLD_RESTORED", holds);
        switch_to(&mut app, copy).await;
        app.api.delete("/v1/suspension").await.expect(204);
        app.receiver.wait_for("/platform", heard + 2).await;
        operator.settled().await;
        let events = Vec::from_iter(app.receiver.requests("/platform").iter().map(Request::json));
        let (earlier, later) = events.split_at(heard);
        let state =
            |event: &Value| format!("{} {}", text(&event["data"]["external_id"]), text(&event["type"]));
        assert_eq!(
            sorted(later.iter().map(state)),
            ["over outhook.team.paused", "under outhook.team.resumed"]
        );
        let sequence = |event: &Value| event["data"]["sequence"].as_i64().unwrap();
        assert!(later.iter().map(sequence).min() > earlier.iter().map(sequence).max(), "{events:?}");
    }
}

async fn any_other_copy_is_held_by_a_command(engine: Engine) {
    let site = Site::new(engine).await;
    site.sql().await.execute("CREATE TABLE orders (id BIGINT)").await;
    assert_contains(&site.run(&["restored"]).await.failure(), "OUTHOOK_DATABASE_URL");
    let mut app = site.start().await;
    let team = app.team("acme").await;
    team.webhook("/orders").await;
    app.server.terminate().await;

    let said = app.run(&["restored"]).await.success();
    assert_contains(&said, "outhook resume");
    assert_eq!(app.run(&["restored"]).await.success(), said);
    app.restart().await;
    team.delivery_with(&team.publish("order.paid", json!({})).await, "waiting_for", "suspended").await;
    let url = app.api.url("");
    let remote =
        async |command| app.run(&[command, "--url", &url, "--token", OPERATOR_TOKEN]).await.success();
    assert_contains(&remote("status").await, "the database was restored");
    remote("resume").await;
    app.receiver.first("/orders").await;
}

async fn upkeep_of_the_original_never_holds_it(engine: Engine) {
    let mut app = App::start(engine).await;
    app.team("acme").await;
    restore_of(&app, &app.database.url).await;
    app.server.terminate().await;
    if engine == Engine::Sqlite {
        app.sql().await.execute("VACUUM").await;
        let moved = app.path("moved.db");
        std::fs::rename(app.path("outhook.db"), &moved).unwrap();
        app.set("DATABASE_URL", &format!("sqlite://{}", moved.display()));
    } else {
        app.sql()
            .await
            .execute("VACUUM (FULL, FREEZE) outhook.origin, outhook.installation, outhook.teams")
            .await;
    }
    app.restart().await;
    assert_eq!(app.api.list("/v1/teams").await.len(), 2);
    app.catch_up().await;
}

/// Replaces the schema through `psql`, with what `pg_dump` writes by default.
async fn restore_in_place(site: &Site) {
    let (dump, url) = (site.path("outhook.sql"), &site.database.url);
    let mut back_up = Command::new("pg_dump");
    Process::run(back_up.args(["--schema=outhook", url, "--file"]).arg(&dump)).await.success();
    site.sql().await.execute("DROP SCHEMA outhook CASCADE").await;
    Process::run(Command::new("psql").args(["--no-psqlrc", url, "--file"]).arg(&dump)).await.success();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_dump_with_no_teams_is_not_held_and_one_beneath_a_running_process_is() {
    let mut app = App::start(Engine::Postgres).await;
    app.server.terminate().await;
    restore_in_place(&app).await;
    app.restart().await;
    app.catch_up().await;

    app.server.freeze();
    let end_connections = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity
        WHERE datname = current_database() AND pid != pg_backend_pid() AND backend_type = 'client backend'";
    app.sql().await.execute(end_connections).await;
    restore_in_place(&app).await;
    app.server.thaw();
    until("it notices", async || app.server.logs().contains("this database was restored")).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn order_and_search_outlast_a_move_that_leaves_the_sequence_behind() {
    let mut app = Site::new(Engine::Postgres).await.with("HOLD_RESTORED", "false").start().await;
    let team = app.team("acme").await;
    let hook = team.webhook_with("/orders", json!({"ordered": true, "disabled": true})).await;
    let (mut published, sql) = (team.publish_many(5).await, app.sql().await);
    until("their filing", async || sql.count("outhook.inbox").await == 0).await;
    app.server.terminate().await;
    restore_in_place(&app).await;
    sql.execute("ALTER SEQUENCE outhook.tickets RESTART").await;

    app.restart().await;
    let team = Team::find(&app.api, &app.receiver, "acme").await;
    published.extend(team.publish_many(5).await);
    until("their filing", async || sql.count("outhook.inbox").await == 0).await;
    set_disabled(&app, &hook, false).await;
    team.settled().await;
    let arrived = app.receiver.requests("/orders");
    assert_eq!(Vec::from_iter(arrived.iter().map(|request| request.header("webhook-id"))), published);
    assert_eq!(team.deliveries(&format!("webhook_id={}", hook.id)).await.len(), 10);
}

async fn a_dump_of_the_schema_alone_is_served_and_not_held(engine: Engine) {
    let site = Site::new(engine).await;
    site.run(&["migrate"]).await.success();
    let sql = site.sql().await;
    if engine == Engine::Sqlite {
        // It dates the usage that a migration found, and there is none.
        sql.execute("UPDATE outhook.installation SET usage_dated_at = 0").await;
    }
    let (migrated, tables) = (sql.all_rows().await, sql.tables().await);
    let emptying: String = tables.iter().map(|table| format!("DELETE FROM {table};")).collect();
    sql.execute(&emptying).await;
    site.run(&["migrate"]).await.success();
    assert_eq!(sql.all_rows().await, migrated, "bring FIRST_ROWS up to date");

    sql.execute(&emptying).await;
    let app = site.start().await;
    assert!(!is_held(&app).await);
    app.catch_up().await;
    app.api.get("/v1/teams/ext:outhook").await.expect(200);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_restore_is_noticed_when_its_tables_get_the_same_numbers() {
    let mut app = App::start(Engine::Postgres).await;
    app.team("acme").await;
    app.server.terminate().await;
    let reload = "CREATE TEMP TABLE dumped AS TABLE outhook.origin;
        TRUNCATE outhook.origin; INSERT INTO outhook.origin TABLE dumped";
    app.sql().await.execute(reload).await;
    app.restart().await;
    assert!(is_held(&app).await);
}

async fn a_staging_copy_is_detached_beside_its_running_original(engine: Engine) {
    let app = Site::new(engine).await.with("LEASE", "5m").start().await;
    let team = app.team("acme").await;
    let hook = team.webhook("/customer").await;
    app.catch_up().await;
    set_disabled(&app, &hook, true).await;
    team.publish("order.paid", json!({})).await;
    let copy = restore_of(&app, &app.database.url).await;
    let (copy, copied_at) = (copy.with("SECRET_KEY", &format!("{}=", "A".repeat(43))), app.now());

    copy.advance(HOUR);
    copy.run(&["detach", "--yes"]).await.success();
    let staging = copy.start().await;
    assert!(time(&staging.server.status().await["suspension"]["restored"]["data_as_of"]) <= copied_at);
    staging.api.delete("/v1/suspension").await.expect(204);
    let edit = json!({"url": staging.receiver.url("/test"), "disabled": false});
    staging.api.patch(&hook.path, edit).await.expect(200);
    let event = team.through(&staging.api).publish("order.tried", json!({})).await;
    assert_eq!(staging.receiver.first("/test").await.json()["id"], event);
    assert_eq!(team.through(&staging.api).deliveries("status=cancelled").await.len(), 1);
    assert_eq!(app.api.get(&hook.path).await.expect(200)["url"], hook.created["url"]);
}
