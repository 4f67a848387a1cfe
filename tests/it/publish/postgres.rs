//! What is particular to `outhook.publish`: transactions side by side, types and grants.
use crate::harness::*;

async fn acme() -> (App, Team) {
    let app = App::start(Engine::Postgres).await;
    let team = app.team("acme").await;
    team.webhook("/hook").await;
    (app, team)
}

fn keyed(key: &str) -> String {
    format!(
        "SELECT outhook.publish(team => 'ext:acme', event_type => 'sql', data => '1', dedupe_key => '{key}')"
    )
}

#[tokio::test]
async fn a_late_commit_is_delivered_after_later_events() {
    let (app, team) = acme().await;
    let sql = app.sql().await;
    sql.begin().await;
    let late = sql.rows(&keyed("late")).await.concat().concat();
    team.publish_many(100).await;
    team.settled().await;
    assert_eq!(app.receiver.count("/hook"), 100);

    sql.execute("COMMIT").await;
    assert_eq!(app.receiver.wait_for("/hook", 101).await[100].header("webhook-id"), late);
}

#[tokio::test]
async fn recipients_are_those_that_the_transaction_sees_at_its_commit() {
    let app = App::start(Engine::Postgres).await;
    let (team, current, stale) = (app.team("acme").await, app.sql().await, app.sql().await);
    let old = team.webhook("/old").await;
    current.begin().await;
    let seen_current = current.rows(&keyed("current")).await.concat().concat();
    stale.execute("BEGIN ISOLATION LEVEL REPEATABLE READ").await;
    let seen_stale = stale.rows(&keyed("stale")).await.concat().concat();

    team.webhook("/new").await;
    app.api.delete(&old.path).await.expect(204);
    until("the deletion's end", async || current.count("outhook.deleted_destinations").await == 0).await;
    current.execute("COMMIT").await;
    stale.execute("COMMIT").await;

    team.settled().await;
    assert_eq!((app.receiver.event_ids("/new"), app.receiver.count("/old")), (vec![seen_current], 0));
    let late_arrival = team.delivery_with(&seen_stale, "status", "failed").await;
    assert_contains(&text(&late_arrival["last_error"]), "deleted");
    assert_eq!(team.deliveries("").await.len(), 2);
}

#[tokio::test]
async fn an_uncommitted_dedupe_key_delays_nothing_else() {
    let (app, team) = acme().await;
    let sql = app.sql().await;
    sql.begin().await;
    let first = sql.rows(&keyed("held")).await.concat().concat();

    // More of them than Outhook has connections.
    let (events, same_key) = (team.path("/events"), json!({"type": "http", "data": 1, "dedupe_key": "held"}));
    let rivals = futures_util::future::join_all((0..40).map(|_| app.api.post(&events, same_key.clone())));
    let (rivals, ()) = tokio::join!(rivals, async {
        app.until_a_lock_is_awaited().await;
        team.publish_event(json!({"type": "http", "data": 1, "dedupe_key": "free"})).await;
        app.sql().await.execute(&keyed("also free")).await;
        team.webhook("/new").await;
        app.receiver.wait_for("/hook", 2).await;
        sql.execute("COMMIT").await;
    });

    for rival in rivals {
        let told_to_retry = rival.status == 503 && rival.header("retry-after").is_some();
        assert!(told_to_retry || rival.expect(200)["id"] == first, "{rival:?}");
    }
    team.settled().await;
    assert_eq!(app.receiver.count("/hook"), 3);
}

#[tokio::test]
async fn uncommitted_teams_delay_nothing_else() {
    let (app, team) = acme().await;
    let sql = app.sql().await;
    sql.begin().await;
    // More of them than Outhook has connections.
    let paths: Vec<_> = (0..30).map(|n| format!("/v1/teams/ext:new-{n}")).collect();
    for path in &paths {
        sql.publish(path.trim_start_matches("/v1/teams/"), "a", "1").await;
    }

    let put = async |path: &String| app.api.put(path, json!({"name": "Named"})).await;
    let (puts, ()) = tokio::join!(futures_util::future::join_all(paths.iter().map(put)), async {
        app.until_a_lock_is_awaited().await;
        app.api.get("/readyz").await.expect(200);
        team.webhook("/new").await;
        sql.execute("COMMIT").await;
    });

    for put in &puts {
        let told_to_retry = put.status == 503 && put.header("retry-after").is_some();
        assert!(told_to_retry || put.expect(200)["name"] == "Named", "{put:?}");
    }
    assert!(puts.iter().any(|put| put.status == 200), "none outlasted the transaction");
}

#[tokio::test]
async fn a_publish_does_not_read_long_lists_of_types() {
    let (app, team) = acme().await;
    let types: Vec<_> = (0..256).map(|_| hex::encode(rand::random::<[u8; 32]>()).repeat(3)).collect();
    team.webhook_with("/typed", json!({"event_types": types})).await;
    let sql = app.sql().await;
    sql.execute("BEGIN; SET CONSTRAINTS ALL IMMEDIATE").await;
    sql.publish("ext:acme", &types[200], "1").await;
    let pages = "SELECT pg_stat_get_xact_blocks_fetched(reltoastrelid) FROM pg_class
        WHERE oid = 'outhook.destinations'::regclass";
    assert_eq!(sql.rows(pages).await, [["0"]]);
    sql.execute("COMMIT").await;
    app.receiver.first("/typed").await;
}

#[tokio::test]
async fn recipients_are_fixed_when_deferred_triggers_run() {
    let mut cluster = Cluster::start().await;
    cluster.restart_with(&[("postgresql.auto.conf", "max_prepared_transactions = 1")]).await;
    let app = Site::on(&cluster.url).await.start().await;
    let sql = app.sql().await;
    for (name, step, end, recipients) in [
        ("plain", "SELECT 1", "COMMIT", 2),
        ("immediate", "SET CONSTRAINTS ALL IMMEDIATE", "COMMIT", 1),
        ("prepared", "PREPARE TRANSACTION 'p'", "COMMIT PREPARED 'p'", 1),
    ] {
        let team = app.team(name).await;
        sql.begin().await;
        sql.publish(&team.id, "a", "1").await;
        team.webhook("/before").await;
        sql.execute(step).await;
        team.webhook("/after").await;
        sql.execute(end).await;
        team.settled().await;
        assert_eq!(team.deliveries("").await.len(), recipients, "{name}");
    }
}

#[tokio::test]
async fn racing_transactions_agree_on_one_event_and_one_new_team() {
    let app = App::start(Engine::Postgres).await;
    let (first, second) = (app.sql().await, app.sql().await);
    for key in ["the team is new", "the team exists"] {
        let publish = keyed(key);
        first.begin().await;
        let id = first.rows(&publish).await;
        let (repeat, ()) = tokio::join!(second.rows(&publish), async {
            app.until_a_lock_is_awaited().await;
            first.execute("COMMIT").await;
        });
        assert_eq!(repeat, id);
    }

    second.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1").await;
    first.execute(&keyed("unseen")).await;
    let error = second.try_execute(&keyed("unseen")).await.unwrap_err();
    assert_contains(&format!("{error:#}"), "could not serialize");
}

#[tokio::test]
async fn data_may_be_text_json_or_jsonb() {
    let (app, team) = acme().await;
    let sql = app.sql().await;
    for cast in ["", "::text", "::varchar", "::json", "::jsonb"] {
        let message = r#"'{"title":"T","text":"x"}'"#;
        for optional in [String::new(), format!(", occurred_at => now(), message => {message}")] {
            let data = format!(r#"'{{"b":1e2,"a":1}}'{cast}"#);
            sql.execute(&format!(
                "SELECT outhook.publish(team => 'ext:acme', event_type => 'a', data => {data}{optional})"
            ))
            .await;
        }
    }

    team.settled().await;
    let ending =
        |data: &str| app.receiver.requests("/hook").iter().filter(|r| r.body.ends_with(data)).count();
    assert_eq!((ending(r#"{"b":1e2,"a":1}}"#), ending(r#"{"a": 1, "b": 100}}"#)), (8, 2));
}

#[tokio::test]
async fn drivers_bind_their_usual_types() {
    let (app, team) = acme().await;
    for (program, script) in [("python3", "bind.py"), ("node", "bind.mjs")] {
        let mut command = std::process::Command::new(program);
        Process::run(command.arg(format!("tests/it/publish/{script}")).arg(&app.database.url))
            .await
            .success();
    }
    // JDBC names the type of every parameter, and sends a string as varchar.
    let jdbc = r#"PREPARE jdbc (varchar, varchar, varchar, bigint, timestamp, varchar) AS
        SELECT outhook.publish($1, $2, $3, $4::text, $5, $6::jsonb);
        SET TimeZone = 'Asia/Seoul';
        EXECUTE jdbc ('ext:acme', 'a', '{"order":7}', 9, '2026-03-01 18:30', '{"title":"T","text":"x"}')"#;
    app.sql().await.execute(jdbc).await;

    let events = app.api.list(&team.path("/events")).await;
    let keys = sorted(events.iter().map(|event| text(&event["dedupe_key"])));
    assert_eq!(keys, ["00000000-0000-0000-0000-000000000007", "7", "7.5", "8", "9"]);
    for event in events {
        let event = app.api.get(&team.path(&format!("/events/{}", text(&event["id"])))).await.expect(200);
        assert_eq!((&event["data"], &event["message"]["title"]), (&json!({"order": 7}), &json!("T")));
        assert_eq!(time(&event["occurred_at"]), "2026-03-01T09:30:00Z".parse().unwrap());
    }
}

#[tokio::test]
async fn the_callers_settings_change_no_rule() {
    let (app, _) = acme().await;
    let sql = app.sql().await;
    sql.execute("SET standard_conforming_strings = off").await;
    let spaced = sql.try_publish(&[("team", "ext:acme"), ("event_type", "a b"), ("data", "1")]).await;
    assert_contains(&format!("{:#}", spaced.unwrap_err()), "event_type");

    sql.execute("SET session_replication_role = replica").await;
    sql.publish("ext:acme", "a", &format!("[{}]", [r#""[""#; 200].join(","))).await;
    app.receiver.first("/hook").await;
}

#[tokio::test]
async fn two_grants_let_a_role_publish_and_nothing_more() {
    let cluster = Cluster::start().await;
    let admin = Sql::connect(&cluster.url).await;
    admin
        .execute(
            "CREATE ROLE service LOGIN; CREATE ROLE shop LOGIN; GRANT CREATE ON DATABASE postgres TO service",
        )
        .await;
    let as_role = |role| cluster.url.replace("postgres@", &format!("{role}@"));
    let app = Site::on(&as_role("service")).await.start().await;
    app.team("acme").await.webhook("/hook").await;
    let shop = Sql::connect(&as_role("shop")).await;
    let refuses = async |statement: &str| {
        assert_contains(
            &format!("{:#}", shop.try_execute(statement).await.unwrap_err()),
            "permission denied",
        );
    };

    admin.execute("GRANT USAGE ON SCHEMA outhook TO shop").await;
    refuses(&keyed("k")).await;
    admin.execute("GRANT EXECUTE ON FUNCTION outhook.publish TO shop").await;
    // The function runs with its owner's rights, so it must not look at what its caller can define.
    shop.execute("CREATE TEMP TABLE events (); CREATE TEMP TABLE teams (); SET search_path = pg_temp").await;
    shop.execute(&keyed("k")).await;
    shop.publish("ext:newcomer", "a", "1").await;
    app.receiver.first("/hook").await;

    shop.execute(
        "CREATE TYPE pg_temp.own AS ENUM ('1');
         CREATE FUNCTION pg_temp.who(pg_temp.own) RETURNS text LANGUAGE sql RETURN to_json(current_user)::text;
         CREATE CAST (pg_temp.own AS text) WITH FUNCTION pg_temp.who",
    ).await;
    let with_own_cast = shop.try_execute("SELECT outhook.publish('ext:acme', 'a', '1'::pg_temp.own)").await;
    assert_contains(&format!("{:#}", with_own_cast.unwrap_err()), "text, json or jsonb");

    for table in ["events", "destinations", "tokens", "published"] {
        refuses(&format!("SELECT * FROM outhook.{table}")).await;
    }
}

#[tokio::test]
async fn a_repeat_that_races_an_erasure_fails_no_publish() {
    let app = App::start(Engine::Postgres).await;
    let (team, event) = (app.team("acme").await, json!({"type": "ping", "data": 1, "dedupe_key": "once"}));
    let first = team.publish_event(event.clone()).await;
    // Once, and between the insert that meets the key and the search for its holder.
    let race = "CREATE SEQUENCE races;
        CREATE FUNCTION erase() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            IF nextval('races') = 1 THEN DELETE FROM outhook.events; END IF;
            RETURN NULL;
        END $$;
        CREATE TRIGGER erase AFTER INSERT ON outhook.events EXECUTE FUNCTION erase()";
    app.sql().await.execute(race).await;

    // The first try is rolled back whole, which here takes the erasure with it.
    let repeat = app.api.post(&team.path("/events"), event).await.expect(200);
    assert_eq!(repeat["id"], first);
}
