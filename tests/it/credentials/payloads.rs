//! `OUTHOOK_ENCRYPT_PAYLOADS`.
use super::assert_nowhere;
use crate::harness::*;
use std::path::Path;

const CARD: &str = "card-4242";
const NEW_KEY: &str = "bmV3bmV3bmV3bmV3bmV3bmV3bmV3bmV3bmV3bmV3bmU=";
const ENCRYPTED: &str = "outhook.events WHERE encrypted IS NOT NULL";
const DROP_KEYS: &str = "UPDATE outhook.teams SET payload_key = NULL, payload_key_id = NULL";

on_both_engines!(
    what_came_over_http_is_in_no_file,
    a_sql_publish_is_encrypted_when_it_is_filed,
    stored_rows_follow_the_setting_both_ways,
    a_key_is_its_teams_alone_and_goes_with_it,
    rekey_rewrites_no_payload_and_detach_erases_what_it_cannot_open,
    what_cannot_be_decrypted_waits,
    a_key_that_a_failover_lost_lets_nothing_past_a_filter,
    a_missing_key_erases_nothing,
    no_process_keeps_a_key_that_the_database_has_dropped,
    servers_that_disagree_put_off_the_walk,
    detach_needs_no_key_for_an_unfiled_event_with_a_filter,
);

fn configured(site: Site, encrypts: &str) -> Site {
    let site = site.with("SVIX_API", "true").with("TRANSFORMATIONS", "true").with("RETRY_BASE", "5h");
    site.with("ENCRYPT_PAYLOADS", encrypts)
}

async fn start(engine: Engine, encrypts: &str) -> (App, Team) {
    let app = configured(Site::new(engine).await, encrypts).start().await;
    let team = app.team("acme").await;
    (app, team)
}

/// Three destinations, whose attempts repeat the payload in each way that there is.
async fn repeaters(app: &App, team: &Team) -> [Hook; 3] {
    app.receiver.answer("/echo", Answer::reply(500, &[("x-card", CARD)], CARD));
    app.receiver.answer("/moved", Answer::reply(302, &[("location", &format!("/{CARD}"))], ""));
    let scripted = |statements: &str| {
        let script = format!("function handler(webhook) {{ {statements}; return webhook; }}");
        json!({"format": "svix", "transformation": script})
    };
    let copies = "webhook.url += '?card=' + webhook.payload.card; webhook.payload.seen = true";
    [
        team.webhook_with("/throws", scripted("throw new Error(webhook.payload.card)")).await,
        team.webhook_with("/echo", scripted(copies)).await,
        team.webhook("/moved").await,
    ]
}

async fn publish(team: &Team) -> String {
    let message = json!({"title": "Paid", "text": CARD});
    team.publish_event(json!({"type": "order.paid", "data": {"card": CARD}, "message": message})).await
}

async fn until_attempts(app: &App, count: usize) {
    let sql = app.sql().await;
    until("the attempts", async || sql.count("outhook.attempts").await == count).await;
}

/// All that the API shows of the team's events.
async fn history(team: &Team, hooks: &[Hook]) -> Vec<Value> {
    let mut shown = team.api.list(&team.path("/events")).await;
    for delivery in team.deliveries("").await {
        shown.extend(team.attempts(&delivery).await);
        shown.push(delivery["last_error"].clone());
    }
    for hook in hooks {
        shown.push(team.api.get(&format!("{}/stats", hook.path)).await.expect(200)["last_error"].clone());
        shown.push(team.api.get(&format!("/api/v1/app/acme/attempt/endpoint/{}", hook.id)).await.expect(200));
    }
    shown
}

fn files_with(folder: &Path, text: &str) -> Vec<String> {
    let mut found = Vec::new();
    for path in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            found.extend(files_with(&path, text));
        } else if std::fs::read(&path).is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains(text)) {
            found.push(path.display().to_string());
        }
    }
    found
}

async fn what_came_over_http_is_in_no_file(engine: Engine) {
    let cluster = if engine == Engine::Postgres { Some(Cluster::start().await) } else { None };
    let site = match &cluster {
        Some(cluster) => Site::on(&cluster.url).await,
        None => Site::new(engine).await,
    };
    let app = configured(site, "true").start().await;
    let team = app.team("acme").await;
    let (hooks, pulled) = (repeaters(&app, &team).await, team.pulled(json!({})).await);
    let event = publish(&team).await;
    let batch = json!({"events": [{"team_id": "ext:acme", "type": "order.batched", "data": {"card": CARD}}]});
    app.api.post("/v1/events/batch", batch).await.expect(202);
    let once = app.api.with_header("idempotency-key", "one");
    for _ in 0..2 {
        let message = json!({"eventType": "order.svix", "payload": {"card": CARD}});
        assert_eq!(once.post("/api/v1/app/acme/msg", message).await.expect(202)["payload"]["card"], CARD);
    }
    until_attempts(&app, 9).await;
    let items = app.api.post(&format!("{}/pull", pulled.path), json!({"wait": "10s"})).await.expect(200);
    assert_eq!(items.to_string().matches(CARD).count(), 3);

    assert_contains(&app.receiver.first("/moved").await.json().to_string(), CARD);
    let shown = app.api.get(&team.path(&format!("/events/{event}"))).await.expect(200);
    assert_eq!((&shown["data"]["card"], &shown["message"]["text"]), (&json!(CARD), &json!(CARD)));
    let shown = json!(history(&team, &hooks).await).to_string();
    assert!(shown.contains(&format!("?card={CARD}")) && !shown.contains("[erased]"), "{shown}");
    for hook in [&hooks[0], &hooks[2]] {
        let stats = app.api.get(&format!("{}/stats", hook.path)).await.expect(200);
        assert_contains(&text(&stats["last_error"]), CARD);
        assert_contains(
            &text(&team.deliveries(&format!("webhook_id={}", hook.id)).await[0]["last_error"]),
            CARD,
        );
    }

    // Closing a SQLite file would drop this process's locks on it, so none is open here.
    let folder = match &cluster {
        Some(cluster) => {
            app.sql().await.execute("CHECKPOINT").await;
            cluster.socket_folder().into()
        }
        None => app.path(""),
    };
    assert!(files_with(&folder, "order.batched").iter().any(|file| file.contains("wal")));
    assert_eq!(files_with(&folder, CARD), [""; 0]);

    app.api.delete(&format!("/api/v1/app/acme/msg/{event}/content")).await.expect(204);
    for delivery in team.deliveries(&format!("event_id={event}")).await {
        assert_nowhere(&json!([team.attempts(&delivery).await, delivery]).to_string(), &[CARD]);
    }
    assert_nowhere(&app.api.get(&team.path(&format!("/events/{event}"))).await.body, &[CARD]);

    // Outhook's own events are encrypted too.
    app.advance(4 * DAY);
    let sql = app.sql().await;
    until("an alert", async || sql.count("outhook.events WHERE type LIKE 'outhook.%'").await > 0).await;
    assert_eq!(sql.count("outhook.events WHERE data != '' OR message IS NOT NULL").await, 0);
}

async fn a_sql_publish_is_encrypted_when_it_is_filed(engine: Engine) {
    let (mut app, team) = start(engine, "true").await;
    let hook = team.webhook_with("/hook", json!({"filter": {"data": {"paid": true}}, "ordered": true})).await;
    app.server.terminate().await.success();
    let (sql, data) = (app.sql().await, json!({"card": CARD, "paid": true}).to_string());
    let message = json!({"title": "Paid", "text": CARD}).to_string();
    for team in ["ext:acme", "ext:made-in-sql"] {
        sql.try_publish(&[
            ("team", team),
            ("event_type", "order.paid"),
            ("data", &data),
            ("message", &message),
        ])
        .await
        .unwrap();
    }
    let view = "SELECT data, message FROM outhook.published";
    assert!(sql.rows(view).await.concat().iter().all(|cell| cell.contains(CARD)));

    app.restart().await;
    until("their filing", async || sql.backlog().await == 0).await;
    assert_eq!(sql.rows(view).await.concat(), ["NULL"; 4]);
    assert_nowhere(&app.sql().await.all_rows().await, &[CARD]);
    assert_eq!(app.receiver.first("/hook").await.json()["data"]["card"], CARD);

    // A filter reads what is encrypted.
    let late = team.webhook_with("/late", json!({"filter": {"data": {"paid": true}}})).await;
    team.publish("order.paid", json!({"card": "another"})).await;
    app.advance(SECOND);
    let replay =
        app.api.post(&format!("{}/replay", late.path), json!({"since": "2020-01-01T00:00:00Z"})).await;
    assert_eq!(replay.expect(202)["queued"], 1);
    assert_eq!(app.receiver.first("/late").await.json()["data"]["card"], CARD);
    assert_eq!(team.deliveries(&format!("webhook_id={}", hook.id)).await.len(), 1);
}

/// Restarts with the setting, and waits until the stored rows have followed.
async fn switch(app: &mut App, encrypts: &str) {
    app.set("ENCRYPT_PAYLOADS", encrypts);
    app.restart().await;
    let (sql, noted) =
        (app.sql().await, format!("outhook.installation WHERE encrypts_payloads = {encrypts}"));
    until("the note of the setting", async || sql.count(&noted).await == 1).await;
    app.advance(61 * SECOND);
    until("the walk's end", async || sql.count(&format!("{noted} AND tables_to_switch = 0")).await == 1)
        .await;
}

async fn stored_rows_follow_the_setting_both_ways(engine: Engine) {
    let (mut app, team) = start(engine, "false").await;
    let (hooks, many, sql) = (repeaters(&app, &team).await, app.team("many").await, app.sql().await);
    let (erased, _) = (publish(&team).await, publish(&team).await);
    let cut = many.publish_many(350).await.remove(0);
    // An application on SQLite can store text that is cut within a character.
    let cut_text = "data = CAST(x'22c322' AS TEXT)";
    if engine == Engine::Sqlite {
        sql.execute(&format!("UPDATE outhook.events SET {cut_text} WHERE id = '{cut}'")).await;
    }
    until_attempts(&app, 6).await;
    app.api.delete(&format!("/api/v1/app/acme/msg/{erased}/content")).await.expect(204);
    let rows = &format!(
        "SELECT id, data, message FROM outhook.events WHERE type = 'order.paid' AND id != '{cut}' ORDER BY id"
    );
    let (shown, stored) = (history(&team, &hooks).await, sql.rows(rows).await);
    assert_eq!(sql.count("outhook.teams WHERE payload_key IS NOT NULL").await, 0);

    switch(&mut app, "true").await;
    assert_nowhere(&app.sql().await.all_rows().await, &[CARD]);
    assert_eq!(sql.count(&format!("{ENCRYPTED} AND type = 'order.paid'")).await, 351);
    assert_eq!(
        sql.count("outhook.transformed_requests WHERE coalesce(sealed_url, sealed_body) IS NOT NULL").await,
        0
    );
    assert_eq!(history(&team, &hooks).await, shown);

    switch(&mut app, "false").await;
    for rows in [
        ENCRYPTED,
        "outhook.attempts WHERE coalesce(encrypted_error, encrypted_response, encrypted_headers) IS NOT NULL",
        "outhook.transformed_requests WHERE coalesce(encrypted_url, encrypted_body) IS NOT NULL",
    ] {
        assert_eq!(sql.count(rows).await, 0, "{rows}");
    }
    assert_eq!((history(&team, &hooks).await, sql.rows(rows).await), (shown, stored));
    if engine == Engine::Sqlite {
        assert_eq!(sql.count(&format!("outhook.events WHERE {cut_text}")).await, 1);
    }

    // Processes that disagree read each other's rows.
    app.set("ENCRYPT_PAYLOADS", "true");
    let other = app.serve().await;
    many.webhook("/many").await;
    publish(&many.through(&other.api)).await;
    assert_eq!(app.receiver.first("/many").await.json()["data"]["card"], CARD);
    assert_eq!(sql.count(ENCRYPTED).await, 1);
}

#[tokio::test]
async fn the_walk_brings_no_erased_payload_back() {
    let (mut app, team) = start(Engine::Postgres, "false").await;
    let (event, sql) = (publish(&team).await, app.sql().await);
    until("its filing", async || sql.backlog().await == 0).await;
    app.set("ENCRYPT_PAYLOADS", "true");
    app.restart().await;
    until("the note", async || sql.count("outhook.installation WHERE encrypts_payloads").await == 1).await;

    // Its audit entry comes last, so this holds the erasure open with all else done.
    let other = app.sql().await;
    other.execute("BEGIN; LOCK TABLE outhook.audit IN SHARE MODE").await;
    let path = format!("/api/v1/app/acme/msg/{event}/content");
    let (erased, ()) = tokio::join!(app.api.delete(&path), async {
        app.until_a_lock_is_awaited().await;
        app.advance(61 * SECOND);
        let waiting = "pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";
        until("the walk", async || sql.count(waiting).await == 2).await;
        other.execute("COMMIT").await;
    });
    erased.expect(204);
    until("its end", async || sql.count("outhook.installation WHERE tables_to_switch = 0").await == 1).await;
    assert_eq!(sql.count("outhook.events WHERE data = '' AND encrypted IS NULL").await, 1);
}

async fn a_key_is_its_teams_alone_and_goes_with_it(engine: Engine) {
    let (app, first) = start(engine, "true").await;
    let (other, sql) = (app.serve().await, app.sql().await);
    let by_name = async |api: &Client| {
        api.post("/v1/teams/ext:acme/events", json!({"type": "order.paid", "data": CARD})).await
    };
    let data = async |team: &Team| {
        Vec::from_iter(app.api.list(&team.path("/events")).await.iter().map(|event| text(&event["data"])))
    };
    // They race to make the key.
    let (one, two, three) = tokio::join!(by_name(&app.api), by_name(&other.api), by_name(&other.api));
    assert_eq!([one.status, two.status, three.status], [202; 3]);
    assert_eq!(data(&first).await, [CARD; 3]);

    // The other process still has the first team's key under this name.
    app.api.patch(&first.path(""), json!({"external_id": "former"})).await.expect(200);
    let second = app.team("acme").await;
    by_name(&other.api).await.expect(202);
    assert_eq!((data(&first).await.len(), data(&second).await), (3, vec![CARD.to_owned()]));

    app.api.delete(&second.path("")).await.expect(204);
    assert_eq!(
        sql.rows("SELECT id FROM outhook.teams WHERE payload_key IS NOT NULL").await,
        [[first.id.clone()]]
    );
    by_name(&other.api).await.expect(404);
}

async fn rekey_rewrites_no_payload_and_detach_erases_what_it_cannot_open(engine: Engine) {
    let (mut app, team) = start(engine, "true").await;
    let (hooks, event, sql) = (repeaters(&app, &team).await, publish(&team).await, app.sql().await);
    until_attempts(&app, 3).await;
    let stored = async || {
        let columns = ["encrypted FROM outhook.events", "encrypted_body FROM outhook.transformed_requests"];
        sql.rows(&columns.map(|column| format!("SELECT {column}")).join(" UNION ")).await
    };
    let before = (history(&team, &hooks).await, stored().await);

    app.set("SECRET_KEY", NEW_KEY);
    app.set("PREVIOUS_SECRET_KEY", SECRET_KEY);
    app.run(&["rekey"]).await.success();
    app.unset("PREVIOUS_SECRET_KEY");
    app.restart().await;
    assert_eq!((history(&team, &hooks).await, stored().await), before);

    for (key, is_kept) in [(NEW_KEY, true), (SECRET_KEY, false)] {
        app.server.terminate().await.success();
        app.set("SECRET_KEY", key);
        app.run(&["detach", "--yes"]).await.success();
        app.restart().await;
        // The team's next key must not be taken for the lost one.
        team.publish("order.paid", json!({})).await;
        let shown = app.api.get(&team.path(&format!("/events/{event}"))).await.expect(200);
        assert_eq!(shown["data"] == json!({"card": CARD}), is_kept);
        let shown = json!(history(&team, &hooks).await).to_string();
        assert_eq!((shown.contains(CARD), shown.contains("[erased]")), (is_kept, !is_kept), "{shown}");
    }
}

async fn what_cannot_be_decrypted_waits(engine: Engine) {
    let (mut app, team) = start(engine, "true").await;
    let (hook, pulled) =
        (team.webhook_with("/hook", json!({"disabled": true})).await, team.pulled(json!({})).await);
    let small = publish(&team).await;
    let large = team.publish("order.paid", json!("x".repeat(40_000))).await;
    let (sound, sql) = (publish(&team).await, app.sql().await);
    until("their filing", async || sql.count("outhook.queue").await == 6).await;
    app.server.terminate().await.success();
    // A value opens only in its own row.
    sql.execute("CREATE TABLE kept AS SELECT id, encrypted FROM outhook.events").await;
    let fill = |from: &str| {
        format!(
            "UPDATE outhook.events AS e SET encrypted = (SELECT encrypted FROM kept WHERE kept.id = {from})"
        )
    };
    sql.execute(&fill(&format!("'{sound}'"))).await;

    app.restart().await;
    app.api.patch(&hook.path, json!({"disabled": false})).await.expect(200);
    let put_off =
        format!("outhook.queue WHERE destination_id = '{}' AND generation > 0 AND tries = 0", hook.id);
    until("their being put off", async || {
        sql.count(&put_off).await == 2 && sql.count("outhook.queue").await == 5
    })
    .await;
    let pull = async || {
        let page =
            app.api.post(&format!("{}/pull", pulled.path), json!({"hide_for": "30s"})).await.expect(200);
        page["items"].as_array().unwrap().len()
    };
    assert_eq!((pull().await, app.receiver.event_ids("/hook")), (1, vec![sound.clone()]));
    app.api.get(&team.path(&format!("/events/{small}"))).await.expect(500);
    assert_contains(&app.server.logs(), "cannot be decrypted");

    sql.execute(&fill("e.id")).await;
    app.advance(61 * SECOND);
    app.receiver.wait_for("/hook", 3).await;
    assert_eq!((pull().await, sorted(app.receiver.event_ids("/hook"))), (3, sorted([small, large, sound])));
}

async fn a_key_that_a_failover_lost_lets_nothing_past_a_filter(engine: Engine) {
    let (app, team) = start(engine, "true").await;
    let sql = app.sql().await;
    team.webhook_with("/hook", json!({"filter": {"data": {"paid": true}}})).await;
    let first = team.publish("order.paid", json!({"paid": true})).await;
    team.settled().await;
    app.api.delete(&team.path(&format!("/events/{first}"))).await.expect(204);
    sql.execute(DROP_KEYS).await;

    // The leader has the lost key at hand, and another process makes the next.
    let other = app.serve().await;
    let through_other = team.through(&other.api);
    through_other.publish("order.paid", json!({"paid": false})).await;
    let second = through_other.publish("order.paid", json!({"paid": true})).await;
    until("their filing", async || sql.backlog().await == 0).await;
    assert_eq!(app.receiver.event_ids("/hook"), [first, second]);
}

async fn a_missing_key_erases_nothing(engine: Engine) {
    let (mut app, team) = start(engine, "true").await;
    let hook = team.webhook_with("/hook", json!({"disabled": true})).await;
    let (_, sql) = (publish(&team).await, app.sql().await);
    until("its filing", async || sql.count("outhook.queue").await == 1).await;
    app.server.terminate().await.success();
    sql.execute("CREATE TABLE kept AS SELECT id, payload_key, payload_key_id FROM outhook.teams").await;
    sql.execute(DROP_KEYS).await;

    app.restart().await;
    app.api.patch(&hook.path, json!({"disabled": false})).await.expect(200);
    until("its being read", async || sql.count("outhook.queue WHERE generation = 0").await == 0).await;
    assert_eq!(team.deliveries("status=pending").await.len(), 1);
    assert_contains(&app.server.logs(), "lacks the key");

    let kept = "SELECT payload_key, payload_key_id FROM kept WHERE kept.id = t.id";
    sql.execute(&format!("UPDATE outhook.teams AS t SET (payload_key, payload_key_id) = ({kept})")).await;
    app.advance(61 * SECOND);
    assert_eq!(app.receiver.first("/hook").await.json()["data"]["card"], CARD);
}

async fn no_process_keeps_a_key_that_the_database_has_dropped(engine: Engine) {
    let (app, team) = start(engine, "true").await;
    let path = team.path(&format!("/events/{}", publish(&team).await));
    assert_contains(&app.api.get(&path).await.body, CARD);
    // Deleting the team through another process does this, and would also hide the event.
    app.sql().await.execute(DROP_KEYS).await;
    until("the key to be forgotten", async || !app.api.get(&path).await.body.contains(CARD)).await;
}

async fn servers_that_disagree_put_off_the_walk(engine: Engine) {
    let (mut app, team) = start(engine, "true").await;
    let (_, sql) = (publish(&team).await, app.sql().await);
    until("its filing", async || sql.backlog().await == 0).await;
    app.set("ENCRYPT_PAYLOADS", "false");
    let _other = app.serve().await;
    for _ in 0..2 {
        app.advance(31 * SECOND);
        let put_off =
            format!("outhook.installation WHERE switch_at >= {}", app.now().as_millisecond() + 60_000);
        until("the walk to be put off", async || sql.count(&put_off).await == 1).await;
    }
    assert_eq!(sql.count("outhook.installation WHERE tables_to_switch = 3").await, 1);
}

async fn detach_needs_no_key_for_an_unfiled_event_with_a_filter(engine: Engine) {
    let (mut app, team) = start(engine, "true").await;
    team.webhook_with("/hook", json!({"filter": {"data": {"card": CARD}}})).await;
    publish(&team).await;
    team.settled().await;
    app.server.terminate().await.success();
    // As a server leaves it that ends between encrypting and filing.
    let sql = app.sql().await;
    sql.try_publish(&[("team", "ext:acme"), ("event_type", "order.paid"), ("data", "{}")]).await.unwrap();
    let encrypted = format!("(SELECT encrypted FROM {ENCRYPTED})");
    sql.execute(&format!("UPDATE outhook.events SET data = '', encrypted = {encrypted} WHERE from_sql"))
        .await;

    app.set("SECRET_KEY", NEW_KEY);
    app.run(&["detach", "--yes"]).await.success();
    assert_eq!((sql.backlog().await, sql.count(ENCRYPTED).await), (0, 0));
}
