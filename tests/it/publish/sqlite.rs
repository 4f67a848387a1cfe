//! What is particular to the view `outhook_publish`, tried with Python's own SQLite.
use crate::harness::*;
use std::process::Command;

/// Gives each statement's error, if it had one.
pub async fn stock_sqlite(site: &Site, statements: &[(String, Vec<&str>)]) -> Vec<Option<String>> {
    std::fs::write(site.path("statements.json"), json!(statements).to_string()).unwrap();
    let mut python = Command::new("python3");
    python
        .arg("tests/it/publish/stock_sqlite.py")
        .args([site.path("outhook.db"), site.path("statements.json")]);
    serde_json::from_value(Process::run(&mut python).await.json()).unwrap()
}

async fn errors_of(site: &Site, statements: &[&str]) -> Vec<Option<String>> {
    stock_sqlite(site, &statements.iter().map(|sql| (sql.to_string(), vec![])).collect::<Vec<_>>()).await
}

#[tokio::test]
async fn the_callers_conflict_clause_changes_nothing() {
    let app = App::start(Engine::Sqlite).await;
    for clause in ["ABORT", "IGNORE", "REPLACE", "FAIL", "ROLLBACK"] {
        let team = app.team(clause).await;
        team.webhook(&format!("/{clause}/1")).await;
        team.webhook(&format!("/{clause}/2")).await;
        let insert = |rows: &str| {
            let rows = rows.replace("TEAM", &format!("'ext:{clause}'"));
            format!(
                "INSERT OR {clause} INTO outhook_publish (team, event_type, data, dedupe_key) VALUES {rows}"
            )
        };
        let statements = [
            "BEGIN IMMEDIATE",
            &insert("(TEAM, 'a', '1', 'k'), (TEAM, 'a', '2', 'k'), (TEAM, 'a', '3', NULL)"),
            &insert("(TEAM, 'a', '4', 'k')"),
            &insert("(TEAM, 'a', NULL, NULL)"),
            &insert("(TEAM, NULL, '5', NULL)"),
            &insert("(NULL, 'a', '6', NULL)"),
            "COMMIT",
        ];
        let refused: Vec<_> = errors_of(&app, &statements).await.iter().map(Option::is_some).collect();
        assert_eq!(refused, [false, false, false, true, true, true, false], "OR {clause}");

        team.settled().await;
        for destination in [1, 2] {
            let requests = app.receiver.requests(&format!("/{clause}/{destination}"));
            assert_eq!(sorted(requests.iter().map(|request| request.json()["data"].to_string())), ["1", "3"]);
        }
        assert_eq!(team.deliveries("").await.len(), 4);
    }
}

#[tokio::test]
async fn the_applications_own_work_is_undisturbed() {
    let app = App::start(Engine::Sqlite).await;
    app.team("acme").await.webhook("/hook").await;
    let statements = [
        "PRAGMA recursive_triggers = ON",
        "PRAGMA case_sensitive_like = ON",
        "CREATE TABLE orders (id INTEGER PRIMARY KEY)",
        "CREATE TABLE seen (id)",
        "INSERT INTO orders VALUES (41)",
        "INSERT INTO outhook_publish (team, event_type, data) SELECT 'ext:acme', 'a', json_object('order', id) FROM orders",
        "INSERT INTO seen VALUES (last_insert_rowid())",
        "SELECT * FROM outhook_published",
        // Each of these parses the whole schema again.
        "ALTER TABLE orders RENAME TO purchases",
        "VACUUM",
    ];
    assert_eq!(errors_of(&app, &statements).await, vec![None; statements.len()]);
    assert_eq!(app.sql().await.rows("SELECT id FROM seen").await, [["41"]]);
    assert_eq!(app.receiver.first("/hook").await.json()["data"], json!({"order": 41}));
}

#[tokio::test]
async fn bytes_that_sqlite_takes_for_json_harm_no_other_delivery() {
    let app = App::start(Engine::Sqlite).await;
    let team = app.team("acme").await;
    team.webhook("/hook").await;
    team.slack("token").await;
    let not_utf8 = "'\"' || CAST(x'FF' AS TEXT) || '\"'";
    let inserts = ["x'FF'", not_utf8, "'{}' || char(0) || 'more'", "'\"fine\"'"].map(|data| {
        format!("INSERT INTO outhook_publish (team, event_type, data) VALUES ('ext:acme', 'a', {data})")
    });
    let accepted =
        errors_of(&app, &inserts.each_ref().map(String::as_str)).await.iter().filter(|e| e.is_none()).count();

    team.settled().await;
    assert_eq!(
        app.receiver.requests("/hook").iter().map(|r| r.json()["data"].clone()).collect::<Vec<_>>(),
        ["fine"]
    );
    assert_eq!(team.deliveries("status=failed").await.len(), 2 * (accepted - 1));
    for event in app.api.list(&team.path("/events")).await {
        app.api.get(&team.path(&format!("/events/{}", text(&event["id"])))).await.expect(200);
    }
}

/// Outhook's own SQLite is new enough to read JSON5.
#[tokio::test]
async fn a_newer_sqlite_takes_standard_json_alone() {
    let site = Site::new(Engine::Sqlite).await;
    site.run(&["migrate"]).await.success();
    let sql = site.sql().await;
    sql.execute("PRAGMA trusted_schema = OFF").await;
    let pieces = r#"[ ] { } , : " \ ' / + - . 0 e x # ( ) true NaN Infinity 0x1 /**/ // \" \\ \u00e9 é"#;
    let pieces: Vec<_> = pieces.split(' ').chain(["", " ", "\n", "\t", "\u{b}", "\u{a0}"]).collect();
    let valid = r#"{"a":[1,2.5e+3,null],"b\"":{"e":"\\"}}"#;

    sql.begin().await;
    for (place, cut) in (0..valid.len()).flat_map(|place| [0, 1, 3].map(|cut| (place, cut))) {
        for piece in &pieces {
            let data = [&valid[..place], piece, valid.get(place + cut..).unwrap_or_default()].concat();
            let is_json = serde_json::from_str::<&serde_json::value::RawValue>(&data).is_ok();
            let Sql::Sqlite(connection) = &sql else { unreachable!() };
            let insert = "INSERT INTO outhook_publish (team, event_type, data) VALUES ('ext:acme', 'a', ?)";
            let result = connection.lock().unwrap().prepare_cached(insert).unwrap().execute([&data]);
            assert_eq!(result.is_ok(), is_json, "{data:?}: {result:?}");
        }
    }
}

#[tokio::test]
async fn an_idle_server_writes_nothing() {
    let app = Site::new(Engine::Sqlite).await.with("SPEND_CHECK_EVERY", "50ms").start().await;
    app.catch_up().await;
    let sql = app.sql().await;
    let a_day_is_quiet = async || {
        let before = sql.rows("PRAGMA data_version").await;
        for _ in 0..24 {
            app.advance(HOUR);
            app.api.get("/readyz").await.expect(200);
            // A round of chores that finds nothing leaves no sign to wait for.
            tokio::time::sleep(Duration::from_millis(60)).await;
        }
        sql.rows("PRAGMA data_version").await == before
    };
    until("the chores of starting up to end", a_day_is_quiet).await;
    assert!(a_day_is_quiet().await);
}

#[tokio::test]
async fn the_applications_own_sqlite_can_run_the_migrations() {
    let site = Site::new(Engine::Sqlite).await.with("MIGRATE", "false");
    let printed = site.run(&["migrate", "--print-sql"]).await.success();
    let mut python = Command::new("python3");
    let script = "import sqlite3, sys; sqlite3.connect(sys.argv[1]).executescript(sys.argv[2])";
    Process::run(python.args(["-c", script]).arg(site.path("outhook.db")).arg(printed)).await.success();
    site.start().await.catch_up().await;
}
