//! When the database takes some writes and refuses others.
use super::{leaders, node, until_it_leads};
use crate::harness::*;
use rand::distr::{Alphanumeric, SampleString};
use rand::prelude::*;
use rustix::process::Resource;

on_both_engines!(
    a_refused_entry_is_retried_and_its_key_alone_waits,
    an_outcome_that_cannot_be_written_fails_alone,
    a_row_that_cannot_be_read_fails_alone
);

/// Has the database refuse each new row of `table` that meets `condition`.
async fn refuse(app: &App, table: &str, condition: &str) {
    let statement = match app.engine {
        Engine::Sqlite => format!(
            "CREATE TRIGGER refuse_{table} BEFORE INSERT ON outhook.{table} WHEN NEW.{condition}
             BEGIN SELECT RAISE(ABORT, 'refused'); END"
        ),
        Engine::Postgres => format!("ALTER TABLE outhook.{table} ADD CHECK (({condition}) IS NOT TRUE)"),
    };
    app.sql().await.execute(&statement).await;
}

async fn until_metric(server: &Server, line: &str) {
    until(line, async || server.api.get("/metrics").await.body.lines().any(|other| other == line)).await;
}

async fn an_outcome_that_cannot_be_written_fails_alone(engine: Engine) {
    let app = App::start(engine).await;
    let team = app.team("acme").await;
    team.webhook("/odd").await;
    team.webhook("/plain").await;
    app.receiver.answer_in_turn("/odd", [Answer::reply(200, &[], "unwritable"), Answer::status(200)]);
    refuse(&app, "attempts", "response = 'unwritable'").await;
    let first = team.publish_many(20).await;
    team.settled().await;

    let attempts =
        sorted(team.deliveries("status=delivered").await.iter().map(|d| d["attempts"].as_u64().unwrap()));
    assert_eq!(attempts, [vec![0], vec![1; 39]].concat(), "one outcome is kept without its attempt");
    assert_eq!(app.receiver.event_ids("/odd"), sorted(first));
    assert_contains(&app.server.logs(), "cannot store an attempt");
    until_metric(&app.server, "outhook_refused_writes_total 1").await;
    app.api.get("/readyz").await.expect(200);
}

#[tokio::test]
async fn an_entry_that_cannot_be_filed_is_sent_once_and_holds_up_no_other() {
    let mut app = App::start(Engine::Postgres).await;
    let (team, sql) = (app.team("acme").await, app.sql().await);
    team.webhook("/hook").await;
    app.server.terminate().await.success();
    let mut ids = Vec::new();
    for _ in 0..5 {
        ids.extend(sql.rows("SELECT outhook.publish('ext:acme', 'ping', '1')").await.concat());
    }
    refuse(&app, "deliveries", &format!("event_id = '{}'", ids[1])).await;

    app.restart().await;
    until("the others", async || team.deliveries("status=delivered").await.len() == 4).await;
    app.catch_up().await;
    assert_eq!(team.deliveries("status=pending").await[0]["event_id"], ids[1]);
    assert_eq!(app.receiver.event_ids("/hook"), sorted(ids));
    assert_contains(&app.server.logs(), "it is tried again");
}

async fn a_refused_entry_is_retried_and_its_key_alone_waits(engine: Engine) {
    let mut app = App::start(engine).await;
    let (team, sql) = (app.team("acme").await, app.sql().await);
    team.webhook_with("/ordered", json!({"ordered": true})).await;
    team.webhook("/plain").await;
    app.server.terminate().await.success();
    let publish = async |data: &str, key| {
        sql.try_publish(&[("team", "ext:acme"), ("event_type", "a"), ("data", data), ("ordering_key", key)])
            .await
            .unwrap();
    };
    for (data, key) in [("1", "a"), ("2", "a"), ("3", "a"), ("4", "b")] {
        publish(data, key).await;
    }
    let ids = sql.rows("SELECT id FROM outhook.published ORDER BY position").await.concat();
    refuse(&app, "deliveries", &format!("event_id = '{}'", ids[1])).await;

    app.restart().await;
    let arrived = |path| {
        Vec::from_iter(app.receiver.requests(path).iter().map(|it| it.json()["data"].as_u64().unwrap()))
    };
    app.receiver.wait_for("/ordered", 2).await;
    publish("5", "a").await;
    publish("6", "b").await;
    until("the other key", async || arrived("/ordered").contains(&6)).await;
    assert_eq!(sorted(arrived("/ordered")), [1, 4, 6]);

    sql.execute(match engine {
        Engine::Sqlite => "DROP TRIGGER refuse_deliveries",
        Engine::Postgres => "ALTER TABLE outhook.deliveries DROP CONSTRAINT deliveries_event_id_check",
    })
    .await;
    team.settled().await;
    assert_eq!(arrived("/ordered")[3..], [2, 3, 5]);
    assert_eq!(sorted(arrived("/plain")), [1, 2, 3, 4, 5, 6]);
}

#[tokio::test]
async fn a_write_that_times_out_is_halved() {
    let mut app = Site::new(Engine::Postgres).await.with("LEASE", "10m").start().await;
    let (team, sql) = (app.team("acme").await, app.sql().await);
    team.webhook("/hook").await;
    app.server.terminate().await.success();
    // What a statement_timeout raises, at a size that does not depend on the machine.
    sql.execute(
        "SELECT outhook.publish('ext:acme', 'a', '1') FROM generate_series(1, 500);
        CREATE FUNCTION time_out() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            IF (SELECT count(*) FROM added) > 20 THEN RAISE query_canceled; END IF;
            RETURN NULL;
        END $$;
        CREATE TRIGGER time_out AFTER INSERT ON outhook.deliveries REFERENCING NEW TABLE AS added
            FOR EACH STATEMENT EXECUTE FUNCTION time_out()",
    )
    .await;
    app.restart().await;
    team.settled().await;
    assert_eq!(app.receiver.count("/hook"), 500);
}

#[tokio::test]
async fn a_team_whose_outcomes_go_unrecorded_waits_and_another_does_not() {
    let site = Site::new(Engine::Postgres).await.with("LEASE", "10m");
    let link = Link::to(&site.database.url).await;
    let (sql, app) = (site.sql().await, site.with("DATABASE_URL", &link.url).start().await);
    let (busy, calm) = (app.team("busy").await, app.team("calm").await);
    busy.webhook("/busy").await;
    calm.webhook("/calm").await;
    // The leader's write hangs for ten seconds, while publishing goes on.
    link.silence(|bytes| {
        String::from_utf8_lossy(bytes).contains("INSERT INTO outhook.attempts").then_some(0)
    });
    let mut published = Vec::new();
    until("the busy team to wait", async || {
        published.push(busy.publish("a", json!({})).await);
        published.len() >= app.receiver.count("/busy") + 5
    })
    .await;
    calm.publish("a", json!({})).await;
    app.receiver.first("/calm").await;
    assert_eq!(sql.count("outhook.attempts").await, 0);
    assert!(app.receiver.count("/busy") < published.len());

    link.mend();
    busy.settled().await;
    assert_eq!(app.receiver.event_ids("/busy"), sorted(published));
}

async fn a_row_that_cannot_be_read_fails_alone(engine: Engine) {
    let mut app = App::start(engine).await;
    let (team, sql) = (app.team("acme").await, app.sql().await);
    let (newer, plain) = (team.webhook("/newer").await, team.webhook("/plain").await);
    app.server.terminate().await.success();
    for event_type in ["before", "damaged", "after"] {
        sql.publish("ext:acme", event_type, "{}").await;
    }
    sql.execute(&format!(
        "UPDATE outhook.destinations SET kind = 'of-a-later-release' WHERE id = '{}'",
        newer.id
    ))
    .await;
    sql.execute("UPDATE outhook.events SET team_id = 'nobody' WHERE type = 'damaged'").await;

    app.restart().await;
    let to_plain =
        async |status: &str| team.deliveries(&format!("webhook_id={}&status={status}", plain.id)).await;
    until("the sound ones", async || to_plain("delivered").await.len() == 2).await;
    let failed = eventually("the damaged one", async || to_plain("failed").await.pop()).await;
    assert_contains(&text(&failed["last_error"]), "cannot be read");
    app.api.get(&team.path("/webhooks")).await.expect(500);
    assert_eq!(app.receiver.count("/newer"), 0);

    sql.execute(&format!("UPDATE outhook.destinations SET kind = 'webhook' WHERE id = '{}'", newer.id)).await;
    app.advance(MINUTE);
    app.receiver.wait_for("/newer", 2).await;
}

#[tokio::test]
async fn a_leader_that_cannot_record_says_so_and_gives_up_its_lease() {
    let cluster = Cluster::start().await;
    let mut site = Site::on(&cluster.url).await.with("LEASE", "4s");
    site.run(&["migrate"]).await.success();
    let admin = site.sql().await;
    admin
        .execute(
            "CREATE ROLE hampered LOGIN; GRANT ALL ON SCHEMA outhook TO hampered;
             GRANT ALL ON ALL TABLES IN SCHEMA outhook TO hampered; GRANT ALL ON ALL SEQUENCES IN SCHEMA outhook TO hampered;
             GRANT ALL ON ALL FUNCTIONS IN SCHEMA outhook TO hampered; REVOKE INSERT ON outhook.attempts FROM hampered",
        )
        .await;
    site.set("DATABASE_URL", &cluster.url.replace("postgres@", "hampered@"));
    let hampered = site.serve().await;
    until_it_leads(&hampered).await;
    site.set("DATABASE_URL", &cluster.url);
    let sound = site.serve().await;

    let team = Team::create(&sound.api, &site.receiver, "acme").await;
    team.webhook("/hook").await;
    let id = team.publish("ping", json!({})).await;
    until("a refusal", async || hampered.api.get("/readyz").await.status == 503).await;
    until_metric(&hampered, "outhook_recording 0.0").await;

    team.delivery_with(&id, "status", "delivered").await;
    assert_eq!(leaders(&sound).await, [node(&sound).await]);
    assert_contains(&hampered.logs(), "permission denied");
    assert_contains(&hampered.logs(), "giving up leadership");
    until("readiness", async || hampered.api.get("/readyz").await.status == 200).await;
}

#[tokio::test]
async fn a_process_whose_disk_is_full_is_not_ready_until_it_has_room() {
    let site = Site::new(Engine::Sqlite).await;
    let mut command = site.command_under(&["env", "--ignore-signal=XFSZ"], &["serve"]);
    let server = Server::listening(Process::spawn(&mut command)).await;
    let team = Team::create(&server.api, &site.receiver, "acme").await;

    server.limit(Resource::Fsize, Some(4096));
    server.api.post(&team.path("/events"), json!({"type": "refused", "data": {}})).await.expect(503);
    server.api.get("/readyz").await.expect(503);
    until_metric(&server, "outhook_database_writable 0.0").await;

    server.limit(Resource::Fsize, None);
    server.api.get("/readyz").await.expect(200);
    until_metric(&server, "outhook_database_writable 1.0").await;
}

#[tokio::test]
async fn a_table_that_postgres_cannot_extend_is_an_outage_and_no_fault_of_the_event() {
    let cluster = Cluster::start().await;
    let app = Site::on(&cluster.url).await.start().await;
    let path = app.team("acme").await.path("/events");
    // The size of a file of the log, so that only tables meet the limit.
    cluster.limit_file_size(16 << 20).await;

    let incompressible = Alphanumeric.sample_string(&mut StdRng::seed_from_u64(1), 1_000_000);
    let refusal = eventually("a refusal", async || {
        let reply = app.api.post(&path, json!({"type": "large", "data": incompressible})).await;
        (reply.status != 202).then_some(reply)
    });
    refusal.await.expect(503);
    assert_contains(&app.server.logs(), "could not extend file");
}

/// The wait alone repeats nothing. A kill during it repeats all that was sent meanwhile, however long ago.
#[tokio::test]
async fn outcomes_wait_for_an_application_that_holds_sqlites_write_lock() {
    let mut app = Site::new(Engine::Sqlite).await.without_timeouts().start().await;
    let sql = app.sql().await;
    for (name, is_killed) in [("waits", false), ("killed", true)] {
        let (team, path) = (app.team(name).await, format!("/{name}"));
        team.webhook(&path).await;
        app.receiver.answer(&path, Answer::Hang);
        let ids = team.publish_many(4).await;
        app.receiver.wait_for(&path, 4).await;
        sql.begin().await;
        app.receiver.answer(&path, Answer::status(200));
        until("a write to time out", async || app.server.api.get("/readyz").await.status == 503).await;
        if is_killed {
            app.server.kill();
        }
        sql.execute("ROLLBACK").await;
        if is_killed {
            app.restart().await;
        }
        let team = team.through(&app.api);
        team.settled().await;
        let expected = if is_killed { [ids.clone(), ids].concat() } else { ids };
        assert_eq!(app.receiver.event_ids(&path), sorted(expected));
    }
}
