//! `outhook copy`.
use crate::fixtures;
use crate::harness::*;
use std::fs;
use std::process::Command;

async fn empty_target() -> Site {
    Site::new(Engine::Postgres).await
}

async fn copy(source: &Site, target: &Site) -> Output {
    source.run(&["copy", "--to", &target.database.url]).await
}

/// The site goes on with the target's database.
fn switch(site: &mut Site, mut target: Site) {
    site.set("DATABASE_URL", &target.database.url);
    site.engine = Engine::Postgres;
    std::mem::swap(&mut site.database, &mut target.database);
}

fn bytes_of(site: &Site) -> [Vec<u8>; 2] {
    ["outhook.db", "outhook.db-wal"].map(|name| fs::read(site.path(name)).unwrap_or_default())
}

/// No server runs on it, and one event from SQL waits for `/hook`.
async fn stopped_source() -> App {
    let mut app = App::start(Engine::Sqlite).await;
    app.team("acme").await.webhook("/hook").await;
    app.server.terminate().await.success();
    app.sql().await.publish("ext:acme", "order.paid", "\"waiting\"").await;
    app
}

/// A copy that has got as far as sending these words, which the link holds back.
async fn copy_until(source: &Site, target: &Site, words: &'static str) -> (Process, Link) {
    let link = Link::to(&target.database.url).await;
    link.silence(|sent| sent.windows(words.len()).position(|part| part == words.as_bytes()));
    let mut process = Process::spawn(&mut source.command(&["copy", "--to", &link.url]));
    until(words, async || {
        assert!(process.is_running(), "it never sent {words}");
        link.has_tripped()
    })
    .await;
    (process, link)
}

fn data_at(app: &App, path: &str) -> Vec<Value> {
    app.receiver.requests(path).iter().map(|request| request.json()["data"].clone()).collect()
}

#[tokio::test]
async fn pending_deliveries_of_every_kind_go_on_in_postgres() {
    pending_deliveries_go_on(Site::new(Engine::Sqlite).await).await;
}

#[tokio::test]
async fn encrypted_payloads_go_on_in_postgres() {
    pending_deliveries_go_on(Site::new(Engine::Sqlite).await.with("ENCRYPT_PAYLOADS", "true")).await;
}

async fn pending_deliveries_go_on(site: Site) {
    let mut app = site.with("TRANSFORMATIONS", "true").start().await;
    let team = app.team("acme").await;
    let script = "function handler(webhook) { webhook.payload.data.n += 100; return webhook; }";
    let ordered = team.webhook_with("/ordered", json!({"ordered": true, "event_types": ["order.*"]})).await;
    team.webhook_with("/filtered", json!({"filter": {"data": {"n": {"$gte": 5}}}})).await;
    team.webhook_with("/scripted", json!({"transformation": script})).await;
    let pulled = team.pulled(json!({})).await;
    let member = app.member("ext:acme", "owner", true).await;
    let event = |n: usize| json!({"type": "order.paid", "data": {"n": n}, "ordering_key": "k", "dedupe_key": n.to_string(), "tags": ["t"]});
    let publish_in_sql = async |app: &App, n: usize| {
        let data = json!({"n": n}).to_string();
        let event =
            [("team", "ext:acme"), ("event_type", "order.paid"), ("data", &data), ("ordering_key", "k")];
        app.sql().await.try_publish(&event).await.unwrap();
    };

    // History, then deliveries in the queue, then entries in the inbox.
    team.publish_event(event(0)).await;
    publish_in_sql(&app, 1).await;
    until("history", async || team.deliveries("status=delivered").await.len() == 4).await;
    app.api.put("/v1/suspension", json!({})).await.expect(201);
    for n in 2..6 {
        team.publish_event(event(n)).await;
    }
    let sql = app.sql().await;
    until("filing", async || sql.count("outhook.inbox WHERE event_id IS NOT NULL").await == 0).await;
    let history = app.api.list(&team.path("/events?tag=t")).await;
    drop(sql);
    publish_in_sql(&app, 6).await;
    // Its last commits are left in the log.
    app.server.kill();
    let (target, before) = (empty_target().await, bytes_of(&app));
    assert!(!before[1].is_empty());

    let output = copy(&app, &target).await;
    assert_contains(&output.stderr, " rows\n");
    assert_contains(&output.success(), "same rows and checksums");
    assert!(bytes_of(&app) == before);
    switch(&mut app, target);
    publish_in_sql(&app, 7).await;
    app.restart().await;

    member.get("/v1/me").await.expect(200);
    assert_eq!(app.api.list(&team.path("/events?tag=t")).await, history);
    assert_eq!(app.api.post(&team.path("/events"), event(0)).await.expect(200)["duplicate"], true);
    team.publish_event(event(8)).await;
    assert_eq!(app.sql().await.count("outhook.holds").await, 0);
    assert_eq!(app.receiver.count("/ordered"), 2, "it is still suspended");
    app.api.delete("/v1/suspension").await.expect(204);
    let (consumer, mut taken) = (app.api.with_token(pulled.token()), Vec::new());
    until("all to be pulled", async || {
        let page = consumer.post(&format!("{}/pull", pulled.path), json!({})).await.expect(200);
        for item in page["items"].as_array().unwrap() {
            taken.push(
                serde_json::from_str::<Value>(&text(&item["body"])).unwrap()["data"]["n"].as_u64().unwrap(),
            );
            consumer.post(&format!("{}/ack", pulled.path), json!({"ids": [item["id"]]})).await.expect(200);
        }
        taken.len() >= 9
    })
    .await;
    team.settled().await;

    let numbers = |path| Vec::from_iter(data_at(&app, path).iter().map(|data| data["n"].as_u64().unwrap()));
    assert_eq!(numbers("/ordered"), Vec::from_iter(0..9));
    assert_eq!(sorted(numbers("/filtered")), Vec::from_iter(5..9));
    assert_eq!(sorted(numbers("/scripted")), Vec::from_iter(100..109));
    assert_eq!(sorted(taken), Vec::from_iter(0..9));
    assert!(app.receiver.requests("/ordered").iter().all(|request| request.is_signed_with(ordered.secret())));
}

#[tokio::test]
async fn each_released_format_is_copied_and_left_as_it_was() {
    for version in fixtures::FORMATS {
        let (mut site, target) = (fixtures::restored(Engine::Sqlite, version).await, empty_target().await);
        let before = bytes_of(&site);
        let (mut killed, link) = copy_until(&site, &target, "TRUNCATE").await;
        killed.kill();
        link.cut();
        copy(&site, &target).await.success();
        assert!(bytes_of(&site) == before && !site.path("outhook.db.copying").exists());
        switch(&mut site, target);
        fixtures::use_everything(site, &fixtures::record_of(Engine::Sqlite, version)).await;
    }
}

#[tokio::test]
async fn a_killed_copy_cannot_be_served_and_a_second_run_finishes() {
    let (mut app, target) = (stopped_source().await, empty_target().await);
    let (before, sql) = (bytes_of(&app), target.sql().await);
    for words in
        ["TRUNCATE", "\"waiting\"", "COPY outhook.\"teams\"", "setval", "record_send", "outhook.holds WHERE"]
    {
        let (mut process, link) = copy_until(&app, &target, words).await;
        let publish = [("team", "ext:acme"), ("event_type", "early"), ("data", "1")];
        assert!(sql.try_publish(&publish).await.is_err());
        process.kill();
        link.cut();
        assert_contains(&target.run(&["serve"]).await.failure(), "run `outhook copy` again");
        assert!(sql.try_publish(&publish).await.is_err());
        assert!(bytes_of(&app) == before);
    }
    assert_contains(&target.run(&["migrate"]).await.failure(), "has not finished");

    copy(&app, &target).await.success();
    assert_contains(&copy(&app, &target).await.failure(), "an earlier copy of this installation finished");
    switch(&mut app, target);
    app.restart().await;
    Team::find(&app.api, &app.receiver, "acme").await.settled().await;
    assert_eq!(data_at(&app, "/hook"), ["waiting"]);
}

#[tokio::test]
async fn a_write_to_the_source_during_the_copy_is_noticed() {
    let (app, target) = (stopped_source().await, empty_target().await);
    let during_a_copy = async |statement: &str| {
        let (mut process, link) = copy_until(&app, &target, "record_send").await;
        app.sql().await.execute(statement).await;
        link.mend();
        process.wait().await
    };
    let publish = "INSERT INTO outhook_publish (team, event_type, data) VALUES ('ext:acme', 'late', '1')";
    assert_contains(&during_a_copy(publish).await.failure(), "events were published into the SQLite file");
    assert_contains(
        &during_a_copy("UPDATE outhook_teams SET name = 'New'").await.failure(),
        "changed during",
    );
    assert_contains(&target.run(&["serve"]).await.failure(), "has not finished");
    during_a_copy("CREATE TABLE orders (id); INSERT INTO orders VALUES (1)").await.success();
    assert_eq!(target.sql().await.count("outhook.events").await, 2);
}

#[tokio::test]
async fn it_refuses_a_running_server_and_a_target_that_holds_data() {
    let (mut app, target) = (App::start(Engine::Sqlite).await, empty_target().await);
    app.catch_up().await;
    assert_contains(&copy(&app, &target).await.failure(), "a server is using");
    app.server.terminate().await.success();

    let in_use = App::start(Engine::Postgres).await;
    assert_contains(&copy(&app, &in_use).await.failure(), "holds data");
    in_use.catch_up().await;
    assert_contains(&copy(&in_use, &target).await.failure(), "from SQLite only");

    target.run(&["migrate"]).await.success();
    let sql = target.sql().await;
    sql.publish("ext:early", "order.paid", "{}").await;
    assert_contains(&copy(&app, &target).await.failure(), "holds data");
    assert_eq!(sql.count("outhook.events").await, 1);
}

#[tokio::test]
async fn an_ordinary_role_copies_through_a_pooler_and_only_a_restore_of_the_copy_is_held() {
    let (mut app, cluster) = (stopped_source().await, Cluster::start().await);
    let target = Site::on(&cluster.url).await;
    let admin = target.sql().await;
    admin.execute("CREATE ROLE mover LOGIN; CREATE SCHEMA outhook AUTHORIZATION mover").await;
    let pooler = PgBouncer::to(&cluster.url.replace("postgres@", "mover@")).await;
    assert_contains(&app.run(&["copy", "--to", &pooler.url]).await.failure(), "GRANT CREATE ON DATABASE");
    admin.execute("GRANT CREATE ON DATABASE postgres TO mover").await;
    app.run(&["copy", "--to", &pooler.url]).await.success();

    let (restored, dump) = (empty_target().await, app.path("dump"));
    Process::run(Command::new("pg_dump").args(["-Fc", &cluster.url, "-f"]).arg(&dump)).await.success();
    let restore = ["--no-owner", "--no-acl", "-d", &restored.database.url];
    Process::run(Command::new("pg_restore").args(restore).arg(&dump)).await.success();
    let restored = restored.start().await;
    assert_eq!(restored.sql().await.count("outhook.holds").await, 1);

    app.set("DATABASE_URL", &pooler.url);
    app.restart().await;
    app.receiver.first("/hook").await;
}

/// Every test here that copies also fails once the two engines' migrations differ in a way that is not listed.
#[tokio::test]
async fn a_new_table_is_carried_and_one_without_a_counterpart_is_refused() {
    let (app, target) = (stopped_source().await, empty_target().await);
    target.run(&["migrate"]).await.success();
    let new = "CREATE TABLE outhook.later (id BIGINT, is_on BOOLEAN, sealed BYTEA); ALTER TABLE outhook.teams ADD extra TEXT";
    target.sql().await.execute(new).await;
    let sql = app.sql().await;
    sql.execute("CREATE TABLE outhook.later (sealed BLOB, id BIGINT, is_on BOOLEAN, more TEXT)").await;
    sql.execute("CREATE TABLE outhook.forgotten (id BIGINT)").await;
    let refusal = copy(&app, &target).await.failure();
    for fault in
        ["teams.extra is only in PostgreSQL", "later.more is only in SQLite", "forgotten.id is only in"]
    {
        assert_contains(&refusal, fault);
    }

    sql.execute(
        "DROP TABLE outhook.forgotten; ALTER TABLE outhook.later DROP more; ALTER TABLE outhook.teams ADD extra TEXT;
         INSERT INTO outhook.later VALUES (x'00ff', -1, TRUE), (NULL, 0, FALSE);
         INSERT INTO outhook.later SELECT randomblob(1000000), key + 1, NULL FROM json_each('[0,0,0,0,0,0,0,0,0]')",
    )
    .await;
    copy(&app, &target).await.success();
    let sql = target.sql().await;
    let small = sql.rows("SELECT * FROM outhook.later WHERE id < 1 ORDER BY id").await;
    assert_eq!(small, [["-1", "t", "\\x00ff"], ["0", "f", "NULL"]]);
    assert_eq!(sql.count("outhook.later WHERE length(sealed) = 1000000").await, 9);
}

#[tokio::test]
async fn rows_that_arrive_changed_fail_the_comparison() {
    let (app, target) = (stopped_source().await, empty_target().await);
    target.run(&["migrate"]).await.success();
    let meddle = "CREATE FUNCTION shout() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.name := upper(NEW.name); RETURN NEW; END';
        CREATE TRIGGER shout BEFORE INSERT ON outhook.teams FOR EACH ROW EXECUTE FUNCTION shout();
        ALTER TABLE outhook.teams ENABLE ALWAYS TRIGGER shout";
    target.sql().await.execute(meddle).await;
    assert_contains(&copy(&app, &target).await.failure(), "table teams is not the same on both sides");
    assert_contains(&target.run(&["serve"]).await.failure(), "has not finished");
}

#[tokio::test]
async fn bytes_that_postgres_cannot_hold_are_respelled_and_never_sent() {
    let (mut app, target) = (stopped_source().await, empty_target().await);
    for byte in ["fe", "ff"] {
        let bad = format!("CAST(x'{byte}' AS TEXT)");
        let publish = format!(
            "INSERT INTO outhook_publish (team, event_type, data, dedupe_key, tags)
             VALUES ('ext:acme', 'bad', '\"' || {bad} || '\"', {bad}, '[\"' || {bad} || '\"]'), ('ext:' || {bad}, 'a', '1', NULL, NULL)"
        );
        app.sql().await.execute(&publish).await;
    }
    app.sql()
        .await
        .execute("UPDATE outhook.teams SET name = 'a' || char(0) WHERE external_id = 'acme'")
        .await;
    assert_contains(&copy(&app, &target).await.success(), "Texts in events that were not UTF-8");
    switch(&mut app, target);
    app.restart().await;
    let team = Team::find(&app.api, &app.receiver, "acme").await;
    team.settled().await;
    assert_eq!(data_at(&app, "/hook"), ["waiting"]);
    assert_eq!(team.deliveries("status=failed").await.len(), 2);
    assert_eq!(app.api.list(&team.path("/events")).await.len(), 3);
}

#[tokio::test]
async fn a_backup_stays_held_after_the_copy() {
    for was_served in [false, true] {
        let (mut app, target) = (stopped_source().await, empty_target().await);
        app.run(&["backup", "backup.db"]).await.success();
        app.set("DATABASE_URL", "sqlite://backup.db");
        if was_served {
            app.serve().await.terminate().await.success();
        }
        assert_contains(&copy(&app, &target).await.success(), "outhook resume");
        switch(&mut app, target);
        app.restart().await;
        assert_eq!(app.sql().await.count("outhook.holds, outhook.suspensions").await, 1);
        assert_eq!(app.receiver.count("/hook"), 0);
        app.api.delete("/v1/suspension").await.expect(204);
        app.receiver.first("/hook").await;
    }
}

#[tokio::test]
async fn the_key_is_checked_and_no_credential_is_printed() {
    let mut app = Site::new(Engine::Sqlite).await.without("SECRET_KEY").start().await;
    let hook = app.team("acme").await.webhook("/hook").await;
    app.server.terminate().await.success();
    let (target, key) = (empty_target().await, fs::read_to_string(app.path("outhook.db.key")).unwrap());
    let mut url = url::Url::parse(&target.database.url).unwrap();
    let password = url.password().unwrap_or("hunter2-hunter2").to_owned();
    url.set_password(Some(&password)).unwrap();
    let run = async |arguments: &[&str]| {
        let output = app.run(&[&["copy"], arguments].concat()).await;
        let printed = format!("{output:?}");
        assert!(!printed.contains(&password) && !printed.contains(key.trim()), "{printed}");
        output
    };
    let url = url.as_str();
    assert_contains(&run(&[url]).await.failure(), "--to");
    let unescaped = format!("postgres://me:@127.0.0.1:1/{password}@127.0.0.1:1/outhook");
    assert_contains(&run(&["--to", &unescaped]).await.failure(), "%40");
    assert_contains(
        &run(&["--to", &url.replacen("postgres", "mysql", 1)]).await.failure(),
        "not a PostgreSQL URL",
    );
    assert_contains(&run(&["--to", &format!("{url}_missing")]).await.failure(), "does not exist");
    assert_contains(&run(&["--to", url, "--secret-key", SECRET_KEY]).await.failure(), "is not the key");
    assert_eq!(target.sql().await.count("pg_namespace WHERE nspname LIKE 'outhook%'").await, 0);
    assert_contains(&run(&["--to", url]).await.success(), "Set OUTHOOK_SECRET_KEY to the contents of");

    switch(&mut app, target);
    app.set("SECRET_KEY", key.trim());
    app.restart().await;
    assert_eq!(app.api.get(&hook.path).await.expect(200)["url"], hook.created["url"]);
}
