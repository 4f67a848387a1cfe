//! Formats that the operator defines.
use crate::harness::*;
use aws_lc_rs::hmac;
use base64::{Engine as _, prelude::BASE64_STANDARD};

on_both_engines!(
    an_own_format_fills_every_placeholder_and_shows_what_it_sent,
    a_format_that_cannot_work_is_refused_when_it_is_saved,
    a_used_format_is_fixed_and_outlives_its_attempts,
    a_search_for_attempts_that_is_cut_off_says_so,
    a_format_made_again_is_never_served_from_a_cache,
    a_destination_and_a_change_of_its_format_take_turns,
    a_format_and_a_destination_wait_for_each_other,
    a_teams_new_external_id_is_sent_at_once,
    a_detached_destination_gets_a_secret_that_suits,
    secrets_have_to_suit_their_format,
    rotation_overlaps_where_there_is_room_and_also_standard_verifies,
    nothing_else_sets_a_formats_headers,
    the_default_format_may_come_later_and_is_pulled_too,
    a_test_stays_marked_in_an_own_format,
    only_a_publishers_own_dedupe_key_is_sent,
);

fn shop() -> Value {
    json!({
        "body": r#"{"id":${id},"data":{"object":${data}}}"#,
        "signed": "${timestamp}.${body}", "signature": "v1=${digest}", "separator": ",",
        "headers": {"Shop-Signature": "t=${timestamp},${signatures}"},
    })
}

fn shop_with(fields: Value) -> Value {
    let mut format = shop();
    format.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    format
}

async fn define(app: &App, name: &str, format: Value) {
    app.api.put(&format!("/v1/formats/{name}"), format).await.expect(201);
}

fn mac(algorithm: hmac::Algorithm, key: &[u8], signed: &str) -> hmac::Tag {
    hmac::sign(&hmac::Key::new(algorithm, key), signed.as_bytes())
}

fn assert_signed_by_shop(header: &str, body: &str, keys: &[&[u8]]) {
    let timestamp = &header[2..header.find(',').unwrap()];
    let sign = |key: &&[u8]| {
        format!(",v1={}", hex::encode(mac(hmac::HMAC_SHA256, key, &format!("{timestamp}.{body}"))))
    };
    assert_eq!(header, format!("t={timestamp}{}", String::from_iter(keys.iter().map(sign))));
}

fn assert_refused(reply: Reply, field: &str, cause: &str) {
    let error = &reply.expect(422)["error"];
    assert_eq!(error["field"], field, "{error}");
    assert_contains(&text(&error["message"]), cause);
}

async fn create(app: &App, team: &Team, fields: Value) -> Reply {
    let mut new = json!({"kind": "webhook", "name": "New", "url": app.receiver.url("/new")});
    new.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    app.api.post(&team.path("/webhooks"), new).await
}

async fn an_own_format_fills_every_placeholder_and_shows_what_it_sent(engine: Engine) {
    let app = App::start(engine).await;
    let team = app.team("acme").await;
    let format = json!({
        "body": "[${id},${delivery_id},${type},${team_id},${team_external_id},${dedupe_key},${created_at},\
            ${created_unix},${occurred_at},${test},${data}]",
        "content_type": "application/vnd.shop+json", "signed": "${url}\n${dedupe_key}\n${timestamp_ms}\n${body}",
        "algorithm": "hmac-sha512", "encoding": "base64",
        "headers": {"X-SHOP-mac": "${signatures}", "Shop-Key": "${dedupe_key}", "Shop-Time": "${timestamp_ms}"},
    });
    // Also the name of a kind, which attempts store too.
    define(&app, "slack", format).await;
    team.webhook_with("/hook?a=%20", json!({"format": "slack", "secret": "0"})).await;
    let (key, occurred_at) = ("\"${id}\" é%41\n ", "2020-02-03T04:05:06Z");
    let event = json!({"type": "a.b", "data": "${type}", "dedupe_key": key, "occurred_at": occurred_at});
    let id = team.publish_event(event).await;

    let (request, delivery) =
        (app.receiver.first("/hook").await, team.delivery_with(&id, "status", "delivered").await);
    let created = &app.api.get(&team.path(&format!("/events/{id}"))).await.expect(200)["created_at"];
    let unix = time(created).as_second();
    let body = json!([
        id,
        delivery["id"],
        "a.b",
        team.id,
        "acme",
        key,
        created,
        unix,
        occurred_at,
        false,
        "${type}"
    ]);
    assert_eq!(request.body, body.to_string());
    let signed =
        format!("{}\n{key}\n{}\n{body}", app.receiver.url("/hook?a=%20"), request.header("shop-time"));
    assert_eq!(request.header("x-shop-mac"), BASE64_STANDARD.encode(mac(hmac::HMAC_SHA512, b"0", &signed)));
    assert_eq!(request.header("shop-key"), "\"${id}\" %C3%A9%2541%0A%20");
    assert_eq!(
        sorted(request.header_names.clone()).join(" "),
        "Accept Content-Length Content-Type Host Shop-Key Shop-Time User-Agent X-SHOP-mac"
    );
    assert_eq!(request.header("content-type"), "application/vnd.shop+json");

    app.api.patch(&team.path(""), json!({"external_id": "new:name"})).await.expect(200);
    app.sql()
        .await
        .try_publish(&[("team", &team.id), ("event_type", "a.b"), ("data", "1"), ("dedupe_key", "k")])
        .await
        .unwrap();
    let second = app.receiver.wait_for("/hook", 2).await.remove(1);
    assert_eq!((&second.json()[4], &second.json()[5]), (&json!("new:name"), &json!("k")));
    let later = team.delivery_with(&text(&second.json()[0]), "status", "delivered").await;
    assert_eq!(team.attempts(&delivery).await[0]["request"]["body"], request.body);
    assert_eq!(team.attempts(&later).await[0]["request"]["body"], second.body);
}

async fn a_format_that_cannot_work_is_refused_when_it_is_saved(engine: Engine) {
    let app = App::start(engine).await;
    let signing = "${signatures}";
    for (fields, field, cause) in [
        (json!({"signed": "${id}"}), "signed", "${body}"),
        (json!({"signed": "${body}${data}"}), "signed", "${data} cannot stand"),
        (json!({"signature": "v1"}), "signature", "${digest}"),
        (json!({"body": "${timestamp}"}), "body", "cannot stand"),
        (json!({"body": "${nope}"}), "body", "${nope} is unknown"),
        (json!({"body": "[${id"}), "body", "close"),
        (json!({"body": r#"{"id":"\"${id}"}"#}), "body", "quotes"),
        (json!({"body": "{${type}:1}"}), "body", "JSON"),
        (json!({"body": "-${created_unix}"}), "body", "JSON"),
        (json!({"body": "[${data},${data}]"}), "body", "once"),
        (json!({"content_type": "a/b\r\nX: y"}), "content_type", "printable"),
        (json!({"content_type": "json /"}), "content_type", "like"),
        (json!({"separator": ""}), "separator", "1 to"),
        (json!({"headers": {"A": "${id}"}}), "headers", signing),
        (json!({"headers": {"A": "${signatures}${body}"}}), "headers.A", "cannot stand"),
        (json!({"headers": {"A": "${signatures}\n"}}), "headers.A", "one line"),
        (json!({"headers": {"Content-Length": signing}}), "headers", "content-length"),
        (json!({"headers": {"A": signing, "a": signing}}), "headers", "once"),
        (json!({"headers": {"Webhook-Id": signing}, "also_standard": true}), "headers", "webhook-id"),
    ] {
        assert_refused(app.api.put("/v1/formats/shop", shop_with(fields)).await, field, cause);
    }
    assert_refused(app.api.put("/v1/formats/Shop", shop()).await, "name", "a-z");
    app.api.put("/v1/formats/nn", shop()).await.expect(409);
    app.api.delete("/v1/formats/svix").await.expect(409);
    let names = Vec::from_iter(app.api.list("/v1/formats").await.iter().map(|it| text(&it["name"])));
    assert_eq!(names, ["nn", "standard", "svix"]);

    let team = app.team("acme").await;
    let many = Value::from_iter((0..11).map(|number| (format!("H{number}"), signing)));
    define(&app, "many", shop_with(json!({"headers": many, "signed": "${url}${body}"}))).await;
    let auth = json!({"type": "aws", "access_key_id": "AKIDEXAMPLE", "secret_access_key": "secret"});
    let url = "https://sqs.us-east-1.amazonaws.com/123456789012/orders";
    let queue = json!({"kind": "sqs", "url": url, "auth": auth, "format": "many"});
    assert_refused(create(&app, &team, queue).await, "format", "10 attributes");
    assert_refused(
        create(&app, &team, json!({"kind": "pull", "url": null, "format": "many"})).await,
        "format",
        "${url}",
    );
}

async fn a_used_format_is_fixed_and_outlives_its_attempts(engine: Engine) {
    let app = App::start(engine).await;
    let (team, path) = (app.team("acme").await, "/v1/formats/shop");
    define(&app, "shop", shop_with(json!({"body": "1"}))).await;
    app.api.put(path, shop()).await.expect(200);
    let hook = team.webhook_with("/hook", json!({"format": "shop"})).await;
    app.api.put(path, shop_with(json!({"body": "1"}))).await.expect(409);
    let mut read = app.api.get(path).await.expect(200);
    read["title"] = json!("Shop");
    assert_eq!(app.api.put(path, read.clone()).await.expect(200), read);
    app.api.delete(path).await.expect(409);

    let delivery = team.delivery_with(&team.publish("a", json!(1)).await, "status", "delivered").await;
    app.api.patch(&hook.path, json!({"format": "standard"})).await.expect(200);
    assert_contains(&app.api.delete(path).await.body, "attempts");
    assert_eq!(team.attempts(&delivery).await[0]["request"]["body"], app.receiver.first("/hook").await.body);
    app.advance(100 * DAY);
    until("the format can be deleted", async || app.api.delete(path).await.status == 204).await;
    let actions =
        Vec::from_iter(app.api.list("/v1/audit?target=shop").await.iter().map(|it| text(&it["action"])));
    assert_eq!(actions, ["format.deleted", "format.updated", "format.updated", "format.created"]);
}

async fn a_search_for_attempts_that_is_cut_off_says_so(engine: Engine) {
    let app = App::start(engine).await;
    let (team, path) = (app.team("acme").await, "/v1/formats/shop");
    define(&app, "shop", shop()).await;
    app.api.delete(&team.webhook_with("/hook", json!({"format": "shop"})).await.path).await.expect(204);
    let more = "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 9999)
        INSERT INTO outhook.past_formats SELECT format_id, CAST(n AS TEXT), team_id, events_before
        FROM outhook.past_formats, numbers";
    app.sql().await.execute(more).await;
    assert_contains(&text(&app.api.delete(path).await.expect(409)["error"]["message"]), "too many to search");
    app.sql().await.execute("DELETE FROM outhook.past_formats WHERE destination_id = '1'").await;
    app.api.delete(path).await.expect(204);
}

async fn a_format_made_again_is_never_served_from_a_cache(engine: Engine) {
    let app = App::start(engine).await;
    let (team, other) = (app.team("acme").await, app.serve().await);
    for body in ["1", "2"] {
        other.api.put("/v1/formats/shop", shop_with(json!({"body": body}))).await.expect(201);
        let hook = team.webhook_with("/hook", json!({"format": "shop"})).await;
        app.api.post(&format!("{}/test", hook.path), json!({})).await.expect(200);
        assert_eq!(app.receiver.requests("/hook").pop().unwrap().body, body);
        other.api.delete(&hook.path).await.expect(204);
        other.api.delete("/v1/formats/shop").await.expect(204);
    }
}

async fn a_destination_and_a_change_of_its_format_take_turns(engine: Engine) {
    let app = App::start(engine).await;
    let team = app.team("acme").await;
    for round in 0..20 {
        let (name, path) = (format!("f{round}"), format!("/v1/formats/f{round}"));
        define(&app, &name, shop()).await;
        let change = async {
            match round % 2 {
                0 => app.api.delete(&path).await,
                _ => app.api.put(&path, shop_with(json!({"key": "hex"}))).await,
            }
        };
        let (created, changed) = tokio::join!(create(&app, &team, json!({"format": name})), change);
        match (created.status, changed.status) {
            (409 | 422, 200 | 204) => continue,
            (201, 409) => assert!(text(&created.json()["secret"]).starts_with("whsec_")),
            (201, 200) => assert!(hex::decode(text(&created.json()["secret"])).is_ok()),
            other => panic!("{other:?}"),
        }
        app.api.delete(&team.path(&format!("/webhooks/{}", text(&created.json()["id"])))).await.expect(204);
    }
}

async fn a_format_and_a_destination_wait_for_each_other(engine: Engine) {
    let app = App::start(engine).await;
    let (team, sql) = (app.team("acme").await, app.sql().await);
    // SQLite's one writer has them take turns, and shows no wait.
    let commit_once_awaited_by = async |count| {
        let (watcher, waiting) = (
            app.sql().await,
            "pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'",
        );
        until("the waits", async || engine == Engine::Sqlite || watcher.count(waiting).await >= count).await;
        sql.execute("COMMIT").await;
    };
    for change in ["name = NULL", "id = '0000000100000000000000', name = 'other'"] {
        define(&app, "shop", shop()).await;
        sql.begin().await;
        sql.execute(&format!("UPDATE outhook.formats SET {change} WHERE name = 'shop'")).await;
        let (created, ()) =
            tokio::join!(create(&app, &team, json!({"format": "shop"})), commit_once_awaited_by(1));
        assert_eq!(created.json()["error"]["field"], "format", "{created:?}");
    }
    if engine == Engine::Postgres {
        // The destination stops at its audit entry, with its format held.
        define(&app, "shop", shop()).await;
        sql.begin().await;
        sql.execute("LOCK TABLE outhook.audit").await;
        let changes = async {
            app.until_a_lock_is_awaited().await;
            let changed = app.api.put("/v1/formats/shop", shop_with(json!({"key": "hex"})));
            tokio::join!(changed, app.api.delete("/v1/formats/shop"), commit_once_awaited_by(3))
        };
        let (created, (changed, deleted, ())) =
            tokio::join!(create(&app, &team, json!({"format": "shop"})), changes);
        assert_eq!([created.status, changed.status, deleted.status], [201, 409, 409]);
    }
}

async fn a_teams_new_external_id_is_sent_at_once(engine: Engine) {
    let app = App::start(engine).await;
    let team = app.team("acme").await;
    define(&app, "shop", shop_with(json!({"body": "${team_external_id}"}))).await;
    team.webhook_with("/hook", json!({"format": "shop"})).await;
    // The first attempts change the destination's standing, after which it is read again anyway.
    for external_id in [json!("acme"), json!("acme"), json!("acme"), json!("new"), json!(null)] {
        app.api.patch(&team.path(""), json!({"external_id": external_id})).await.expect(200);
        team.delivery_with(&team.publish("a", json!(1)).await, "status", "delivered").await;
        assert_eq!(app.receiver.requests("/hook").pop().unwrap().json(), external_id);
    }
}

async fn a_detached_destination_gets_a_secret_that_suits(engine: Engine) {
    let mut app = App::start(engine).await;
    define(&app, "shop", shop_with(json!({"key": "hex"}))).await;
    let hook = app.team("acme").await.webhook_with("/hook", json!({"format": "shop"})).await;
    app.server.terminate().await.success();
    app.run(&["detach", "--yes"]).await.success();
    app.restart().await;
    app.api.patch(&hook.path, json!({"url": app.receiver.url("/hook"), "disabled": false})).await.expect(200);
}

async fn secrets_have_to_suit_their_format(engine: Engine) {
    let app = App::start(engine).await;
    let team = app.team("acme").await;
    for key in ["hex", "base64"] {
        define(&app, key, shop_with(json!({"key": key}))).await;
        assert_refused(create(&app, &team, json!({"format": key, "secret": "no key"})).await, "secret", key);
    }
    let made = team.webhook_with("/made", json!({"format": "hex"})).await;
    let rotate = |hook: &Hook| format!("{}/rotate-secret", hook.path);
    assert_refused(app.api.post(&rotate(&made), json!({"secret": "abc"})).await, "secret", "hex");
    team.webhook_with("/bare", json!({"format": "base64", "secret": "AQI="})).await;
    let moved = team.webhook("/moved").await;
    assert_refused(app.api.patch(&moved.path, json!({"format": "hex"})).await, "secret", "hex");
    app.api.post(&rotate(&moved), json!({"format": "hex", "secret": "0012e5"})).await.expect(200);

    team.publish("a", json!(1)).await;
    for (path, key) in [
        ("/made", hex::decode(made.secret()).unwrap()),
        ("/bare", vec![1, 2]),
        ("/moved", vec![0, 0x12, 0xe5]),
    ] {
        let request = app.receiver.first(path).await;
        assert_signed_by_shop(request.header("shop-signature"), &request.body, &[&key]);
    }
}

async fn rotation_overlaps_where_there_is_room_and_also_standard_verifies(engine: Engine) {
    let app = App::start(engine).await;
    let team = app.team("acme").await;
    define(&app, "two", shop_with(json!({"also_standard": true}))).await;
    define(&app, "one", shop_with(json!({"separator": null}))).await;
    for name in ["one", "two"] {
        let hook = team.webhook_with(&format!("/{name}"), json!({"format": name, "secret": "old"})).await;
        let rotate = format!("{}/rotate-secret", hook.path);
        app.api.post(&rotate, json!({"secret": "new", "overlap": "1h"})).await.expect(if name == "one" {
            422
        } else {
            200
        });
        app.api.post(&rotate, json!({"secret": "new"})).await.expect(200);
    }
    team.publish("a", json!(1)).await;

    let (one, two) = (app.receiver.first("/one").await, app.receiver.first("/two").await);
    assert_signed_by_shop(one.header("shop-signature"), &one.body, &[b"new"]);
    assert_signed_by_shop(two.header("shop-signature"), &two.body, &[b"new", b"old"]);
    for (key, is_its) in [("new", true), ("old", true), ("other", false)] {
        let secret = format!("whsec_{}", BASE64_STANDARD.encode(key));
        assert_eq!(two.is_signed_with(&secret), is_its);
        assert_eq!(two.in_python_and_javascript("Webhook", json!([secret])).await, [is_its; 2]);
    }
}

async fn nothing_else_sets_a_formats_headers(engine: Engine) {
    let app = Site::new(engine).await.with("TRANSFORMATIONS", "true").start().await;
    let team = app.team("acme").await;
    define(&app, "shop", shop()).await;
    define(&app, "bearer", shop_with(json!({"headers": {"Authorization": "${signatures}"}}))).await;
    let headers = json!({"shop-SIGNATURE": "mine"});
    assert_refused(
        create(&app, &team, json!({"format": "shop", "headers": headers})).await,
        "headers",
        "the format",
    );
    let hook = team.webhook_with("/hook", json!({"headers": headers})).await;
    assert_refused(app.api.patch(&hook.path, json!({"format": "shop"})).await, "headers", "the format");
    let auth = json!({"type": "basic", "username": "a", "password": "b"});
    assert_refused(
        create(&app, &team, json!({"format": "bearer", "auth": auth})).await,
        "auth",
        "the format",
    );

    let script = |line| format!("function handler(webhook) {{ {line}; return webhook }}");
    let change = json!({"format": "shop", "headers": null, "transformation": script("webhook.payload = webhook.payload.data")});
    app.api.patch(&hook.path, change).await.expect(200);
    let colliding = json!({"transformation": script("webhook.headers = {'SHOP-signature': 'x'}")});
    let preview = app.api.post(&format!("{}/preview", hook.path), colliding).await.expect(200);
    assert_eq!(preview["error_code"], "transformation_forbidden");
    team.publish("a", json!(1)).await;
    let request = app.receiver.first("/hook").await;
    assert_signed_by_shop(request.header("shop-signature"), r#"{"object":1}"#, &[hook.secret().as_bytes()]);
}

async fn the_default_format_may_come_later_and_is_pulled_too(engine: Engine) {
    let app = Site::new(engine).await.with("DEFAULT_FORMAT", "shop").start().await;
    let team = app.team("acme").await;
    assert_refused(create(&app, &team, json!({})).await, "format", "no format shop");
    team.webhook_with("/hook", json!({"format": "standard"})).await;
    define(&app, "shop", shop()).await;
    let hook = team.pulled(json!({})).await;
    assert_eq!(hook.created["format"], "shop");

    let id = team.publish("a", json!(1)).await;
    let item =
        &app.api.post(&format!("{}/pull", hook.path), json!({"wait": "30s"})).await.expect(200)["items"][0];
    let body = format!(r#"{{"id":"{id}","data":{{"object":1}}}}"#);
    assert_eq!(item["body"], body);
    assert_signed_by_shop(&text(&item["headers"]["Shop-Signature"]), &body, &[hook.secret().as_bytes()]);
}

async fn a_test_stays_marked_in_an_own_format(engine: Engine) {
    let app = App::start(engine).await;
    let team = app.team("acme").await;
    define(&app, "silent", shop_with(json!({"body": "[${id},${dedupe_key}]"}))).await;
    define(&app, "marked", shop_with(json!({"body": "[${id},${test}]"}))).await;
    for name in ["silent", "marked"] {
        let hook = team.webhook_with(&format!("/{name}"), json!({"format": name})).await;
        let shown = app.api.post(&format!("{}/test", hook.path), json!({})).await.expect(200);
        let request = app.receiver.first(&format!("/{name}")).await;
        assert_eq!(shown["request"]["body"], request.body);
        let body = request.json();
        assert_eq!(text(&body[0]).starts_with("test_"), name == "silent");
        assert_eq!(body[1], if name == "silent" { body[0].clone() } else { json!(true) });
    }
}

async fn only_a_publishers_own_dedupe_key_is_sent(engine: Engine) {
    let app = Site::new(engine).await.with("SVIX_API", "true").start().await;
    let team = app.team("acme").await;
    define(&app, "shop", shop_with(json!({"body": "${dedupe_key}"}))).await;
    team.webhook_with("/hook", json!({"format": "shop"})).await;
    // Outhook's stand-ins for a key start in the same way.
    team.publish_event(json!({"type": "a", "data": 1, "dedupe_key": "req:77"})).await;
    assert_eq!(app.receiver.first("/hook").await.json(), "req:77");

    let (path, message) = (format!("/api/v1/app/{}/msg", team.id), json!({"eventType": "a", "payload": {}}));
    let sent = app.api.with_header("idempotency-key", "once").post(&path, message).await.expect(202);
    let body = text(&app.receiver.wait_for("/hook", 2).await[1].json());
    assert_eq!(body, text(&sent["id"]).trim_start_matches("msg_"));
}
