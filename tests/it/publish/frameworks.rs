//! Applications that own the migration, and their tests.
use crate::harness::*;
use std::process::Command;

on_both_engines!(tests_clear_what_they_published, clearing_is_refused_where_outhook_has_run_unless_marked);

/// Needs every kind of quoting.
const ODD_ROLE: &str = r#"Out"hook'; %s $$"#;
const EVENT_TABLES: [&str; 6] = ["published", "team_events", "inbox", "deliveries", "queue", "attempts"];

fn clear(engine: Engine) -> &'static str {
    match engine {
        Engine::Sqlite => "INSERT INTO outhook_clear_published DEFAULT VALUES",
        Engine::Postgres => "SELECT outhook.clear_published()",
    }
}

/// A database that the role `shop` owns, its URL as that role, and a site that connects as `role`.
async fn shared_database(cluster: &Cluster, role: &str) -> (String, Site) {
    let admin = Sql::connect(&cluster.url).await;
    admin
        .execute(&format!(
            "CREATE ROLE shop LOGIN CREATEDB; CREATE ROLE \"{}\" LOGIN",
            role.replace('"', "\"\"")
        ))
        .await;
    admin.execute("CREATE DATABASE shop OWNER shop").await;
    let url_as = |role: &str| {
        let mut url = url::Url::parse(&cluster.url).unwrap();
        url.set_username(&role.replace('%', "%25")).unwrap();
        url.set_path("shop");
        String::from(url)
    };
    (url_as("shop"), Site::on(&url_as(role)).await.with("MIGRATE", "false"))
}

/// Copies an example, saves the printed migration in it as `file`, and runs each command there.
async fn run_example(site: &Site, database_url: &str, name: &str, file: &str, commands: &[&str]) -> String {
    let (root, folder) = (env!("CARGO_MANIFEST_DIR"), site.path(name));
    Process::run(Command::new("cp").args(["-r", &format!("{root}/examples/{name}")]).arg(&folder))
        .await
        .success();
    std::os::unix::fs::symlink(format!("{root}/node_modules"), folder.join("node_modules")).unwrap();
    let grant: &[_] = if site.engine == Engine::Postgres { &["--grant-to", "outhook"] } else { &[] };
    let printed = site.run(&[&["migrate", "--print-sql"], grant].concat()).await.success();
    std::fs::write(folder.join(file), printed).unwrap();

    let mut report = String::new();
    for line in commands {
        let mut command = Command::new("sh");
        command.args(["-c", &format!("{line} 2>&1")]).current_dir(&folder).env("DATABASE_URL", database_url);
        report += &Process::run(&mut command).await.success();
    }
    report
}

async fn django(site: Site, database_url: &str) {
    let commands =
        ["python3 -m django migrate --settings settings", "python3 -m django test --settings settings"];
    let report = run_example(&site, database_url, "django", "shop/migrations/outhook.sql", &commands).await;
    assert_contains(&report, "Ran 4 tests");
    site.start().await.catch_up().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn django_on_sqlite() {
    let site = Site::new(Engine::Sqlite).await.with("MIGRATE", "false");
    let url = format!("sqlite:///{}", site.path("outhook.db").display());
    django(site, &url).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn django_on_postgres() {
    let cluster = Cluster::start().await;
    let (url, site) = shared_database(&cluster, "outhook").await;
    django(site, &url).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn drizzle_on_postgres() {
    let cluster = Cluster::start().await;
    let (url, site) = shared_database(&cluster, "outhook").await;
    let commands = ["node --test --test-reporter tap orders.test.mjs"];
    assert_contains(
        &run_example(&site, &url, "drizzle", "drizzle/0000_outhook.sql", &commands).await,
        "# pass 2",
    );
    site.start().await.catch_up().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_granted_role_runs_outhook_also_after_a_later_migration() {
    let cluster = Cluster::start().await;
    let (url, site) = shared_database(&cluster, ODD_ROLE).await;
    let print = async |more: &[&str]| site.run(&[&["migrate", "--print-sql"], more].concat()).await.success();
    // Version 1 with the grants, and then version 2 without them.
    let (whole, grants) = (print(&[]).await, print(&["--from", "99", "--grant-to", ODD_ROLE]).await);
    let shop = Sql::connect(&url).await;
    shop.execute(whole.split_inclusive("migrations VALUES (1, 1);").next().unwrap()).await;
    shop.execute(&grants).await;
    shop.execute(&format!("BEGIN; {} COMMIT", print(&["--from", "1"]).await)).await;

    // Having nothing to migrate, it needs no ownership.
    let app = site.without("MIGRATE").start().await;
    let team = app.team("acme").await;
    let hook = team.webhook_with("/hook", json!({"ordered": true})).await;
    app.api.put("/v1/event-types/a", json!({"description": "A"})).await.expect(201);
    shop.publish("ext:acme", "order.paid", "{}").await;
    assert!(app.receiver.first("/hook").await.is_signed_with(hook.secret()));
    team.settled().await;
    app.api.delete(&team.path("")).await.expect(204);
    until("the erasure", async || shop.count("outhook.events").await == 0).await;
    assert!(!app.server.logs().contains("permission denied"));
}

#[tokio::test(flavor = "multi_thread")]
async fn migrating_can_grant_too_and_a_publisher_cannot_clear() {
    let cluster = Cluster::start().await;
    let (url, site) = shared_database(&cluster, "outhook").await;
    let migrate = async |role| site.run(&["migrate", "--database-url", &url, "--grant-to", role]).await;
    for (role, cause) in [("public", "every role"), ("", "1 to 63"), ("nobody", "does not exist")] {
        assert_contains(&migrate(role).await.failure(), cause);
    }
    migrate("outhook").await.success();

    Sql::connect(&cluster.url).await.execute("CREATE ROLE worker LOGIN").await;
    let grants =
        "GRANT USAGE ON SCHEMA outhook TO worker; GRANT EXECUTE ON FUNCTION outhook.publish TO worker";
    Sql::connect(&url).await.execute(grants).await;
    let worker = Sql::connect(&url.replace("shop@", "worker@")).await;
    worker.publish("ext:acme", "a", "1").await;
    let refusal = worker.try_execute(clear(Engine::Postgres)).await.unwrap_err();
    assert_contains(&format!("{refusal:#}"), "permission denied");
    site.start().await.catch_up().await;

    let on_sqlite = Site::new(Engine::Sqlite).await.run(&["migrate", "--print-sql", "--grant-to", "a"]).await;
    assert_contains(&on_sqlite.failure(), "SQLite has no roles");
}

async fn tests_clear_what_they_published(engine: Engine) {
    let site = Site::new(engine).await;
    site.run(&["migrate"]).await.success();
    let sql = site.sql().await;
    let keyed = [("team", "ext:acme"), ("event_type", "a"), ("data", "1"), ("dedupe_key", "k")];
    sql.try_publish(&keyed).await.unwrap();

    sql.begin().await;
    sql.publish("ext:acme", "uncommitted", "1").await;
    sql.execute(clear(engine)).await;
    sql.try_publish(&keyed).await.unwrap();
    sql.execute("COMMIT").await;
    assert_eq!(sql.rows("SELECT event_type FROM outhook.published").await, [["a"]]);
    assert_eq!(sql.backlog().await, 1);
}

async fn clearing_is_refused_where_outhook_has_run_unless_marked(engine: Engine) {
    let app = App::start(engine).await;
    let (team, sql) = (app.team("acme").await, app.sql().await);
    team.webhook("/hook").await;
    app.receiver.answer("/hook", Answer::status(500));
    let event = team.publish_event(json!({"type": "a", "data": 1, "tags": ["t"], "channels": ["c"]})).await;
    team.delivery_with(&event, "attempts", 1).await;
    assert_contains(&format!("{:#}", sql.try_execute(clear(engine)).await.unwrap_err()), "--for-tests");
    assert_eq!(team.deliveries("").await.len(), 1);

    app.run(&["migrate", "--for-tests"]).await.success();
    sql.execute(clear(engine)).await;
    for table in EVENT_TABLES {
        assert_eq!(sql.count(&format!("outhook.{table}")).await, 0, "{table}");
    }
    app.receiver.answer("/hook", Answer::status(200));
    team.delivery_with(&team.publish("b", json!({})).await, "status", "delivered").await;
}
