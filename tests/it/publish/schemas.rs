//! Types whose schema is enforced.
use crate::harness::*;
use std::time::Duration;

on_both_engines!(
    a_mismatch_is_refused_by_every_process_from_the_next_publish_on,
    a_mismatch_that_came_by_sql_fails_and_is_sent_only_once_the_schema_allows_it,
    each_event_meets_the_schema_of_its_time_whoever_files_it,
    the_operator_hears_of_one_fault_a_few_times,
);

const TYPE: &str = "order.paid";
const LONG_AGO: &str = "2020-01-01T00:00:00Z";

fn at_least(least: i64) -> Value {
    json!({"type": "object", "required": ["total"], "properties": {"total": {"type": "integer", "minimum": least}}})
}

async fn describe(api: &Client, schema: Value, enforce: bool) {
    let body = json!({"description": "Paid", "schema": schema, "enforce": enforce});
    let reply = api.put(&format!("/v1/event-types/{TYPE}"), body).await;
    assert!(reply.json()["name"] == TYPE, "{}", reply.body);
}

fn totals(app: &App, path: &str) -> Vec<i64> {
    app.receiver.requests(path).iter().map(|sent| sent.json()["data"]["total"].as_i64().unwrap()).collect()
}

async fn drained(app: &App) {
    let sql = app.sql().await;
    until("an empty backlog", async || sql.backlog().await == 0).await;
}

async fn a_mismatch_is_refused_by_every_process_from_the_next_publish_on(engine: Engine) {
    let app = Site::new(engine).await.with("SVIX_API", "true").with("ENCRYPT_PAYLOADS", "true").start().await;
    let (team, other) = (app.team("acme").await, app.serve().await);
    team.webhook("/hook").await;
    let event = |total: i64| json!({"type": TYPE, "data": {"total": total}});
    let publish = async |event| app.api.post(&team.path("/events"), event).await;
    let keyed = json!({"type": TYPE, "data": {"total": 1}, "dedupe_key": "first"});
    let first = team.publish_event(keyed.clone()).await;

    describe(&other.api, at_least(10), true).await;
    let refusal = publish(event(2)).await.expect(422)["error"].take();
    assert_eq!(refusal["field"], "data");
    assert_contains(&text(&refusal["message"]), "at data.total, value is less than the minimum of 10");
    assert_eq!(publish(keyed.clone()).await.json()["id"], first);

    let batch = async |mut events: Vec<Value>| {
        events.iter_mut().for_each(|event| event["team_id"] = "ext:acme".into());
        app.api.post("/v1/events/batch", json!({"events": events})).await
    };
    assert_eq!(batch(vec![event(11), event(3)]).await.expect(422)["error"]["field"], "events[1].data");
    assert_contains(&batch(vec![event(12), keyed, event(13)]).await.body, &first);

    let message = json!({"eventType": TYPE, "payload": {"total": "secret"}});
    let refusal =
        app.api.post(&format!("/api/v1/app/{}/msg", team.id), message).await.expect(422).to_string();
    assert_contains(&refusal, "#/properties/total/type");
    assert!(!refusal.contains("secret"), "{refusal}");

    describe(&other.api, at_least(4), true).await;
    team.publish_event(event(4)).await;
    describe(&other.api, at_least(100), false).await;
    team.publish_event(event(5)).await;
    describe(&other.api, at_least(100), true).await;
    publish(event(6)).await.expect(422);
    other.api.delete(&format!("/v1/event-types/{TYPE}")).await.expect(204);
    team.publish_event(event(7)).await;
    drained(&app).await;
    assert_eq!(sorted(totals(&app, "/hook")), [1, 4, 5, 7, 12, 13]);
}

async fn a_mismatch_that_came_by_sql_fails_and_is_sent_only_once_the_schema_allows_it(engine: Engine) {
    let site = Site::new(engine).await.with("ENCRYPT_PAYLOADS", "true").with("TRANSFORMATIONS", "true");
    let app = site.start().await;
    let (team, sql) = (app.team("acme").await, app.sql().await);
    describe(&app.api, at_least(10), true).await;
    let publish =
        async |total: i64| sql.publish("ext:acme", TYPE, &json!({"total": total}).to_string()).await;
    // It has no recipient.
    publish(1).await;
    let hook = team.webhook_with("/hook", json!({"ordered": true})).await;
    let pulled = team.pulled(json!({})).await;
    team.webhook_with("/other", json!({"filter": {"type": "other"}})).await;
    team.webhook_with("/filtered", json!({"filter": {"type": TYPE}})).await;
    let script = "function handler(webhook) { return webhook }";
    team.webhook_with("/scripted", json!({"transformation": script})).await;
    publish(2).await;
    publish(10).await;
    for path in ["/hook", "/filtered", "/scripted"] {
        app.receiver.wait_for(path, 1).await;
    }
    until("their filing", async || sql.count("outhook.inbox").await == 0).await;
    let pull = async || app.api.post(&format!("{}/pull", pulled.path), json!({})).await.expect(200);
    assert_eq!(pull().await["items"].as_array().unwrap().len(), 1);

    let failed = team.deliveries("status=failed").await;
    assert_eq!(failed.len(), 4);
    for delivery in &failed {
        assert_eq!((&delivery["last_error_code"], &delivery["attempts"]), (&json!("schema"), &json!(0)));
        assert_contains(&text(&delivery["last_error"]), "#/properties/total/minimum");
        let retry = team.path(&format!("/deliveries/{}/retry", text(&delivery["id"])));
        assert_contains(&app.api.post(&retry, json!({})).await.expect(409).to_string(), "schema");
    }
    assert_eq!(sql.count("outhook.destinations WHERE failing_since IS NOT NULL").await, 0);

    let late = team.webhook("/late").await;
    app.api.delete(&pulled.path).await.expect(204);
    let ask_again = async || {
        app.advance(Duration::from_secs(1));
        for path in [format!("{}/recover", hook.path), format!("{}/replay", late.path)] {
            app.api.post(&path, json!({"since": LONG_AGO})).await.expect(202);
        }
        drained(&app).await;
        (totals(&app, "/hook"), sorted(totals(&app, "/late")))
    };
    until("the outcomes", async || team.deliveries("status=delivered").await.len() == 3).await;
    assert_eq!(ask_again().await, (vec![10], vec![10]));
    describe(&app.api, at_least(2), true).await;
    assert_eq!(ask_again().await, (vec![10, 2], vec![2, 10]));
    describe(&app.api, at_least(2), false).await;
    assert_eq!(ask_again().await, (vec![10, 2], vec![1, 2, 10]));
    assert_eq!([totals(&app, "/filtered"), totals(&app, "/scripted")], [[10], [10]]);
}

async fn each_event_meets_the_schema_of_its_time_whoever_files_it(engine: Engine) {
    let mut app = Site::new(engine).await.with("LEASE", "10m").start().await;
    until("a leader", async || app.server.status().await["leaders"] != json!([])).await;
    let (follower, sql) = (app.serve().await, app.sql().await);
    app.server.freeze();
    let team = Team::create(&follower.api, &app.receiver, "acme").await;
    let hook = team.webhook("/hook").await;
    for (least, enforce) in [(100, true), (10, true), (50, false), (1000, true)] {
        describe(&team.api, at_least(least), enforce).await;
        for total in [least - 1, least] {
            sql.publish("ext:acme", TYPE, &json!({"total": total}).to_string()).await;
        }
        if least == 10 {
            app.advance(Duration::from_secs(1));
            team.api.post(&format!("{}/replay", hook.path), json!({"since": LONG_AGO})).await.expect(202);
            assert_eq!(team.deliveries("status=failed").await.len(), 2);
        }
    }
    app.server.thaw();
    drained(&app).await;
    assert_eq!(sorted(totals(&app, "/hook")), [10, 49, 50, 100, 1000]);

    app.advance(Duration::from_hours(400 * 24));
    until("retention", async || sql.count("outhook.enforced_schemas").await == 1).await;
}

async fn the_operator_hears_of_one_fault_a_few_times(engine: Engine) {
    let app = App::start(engine).await;
    let (operator, sql) = (Team::find(&app.api, &app.receiver, "outhook").await, app.sql().await);
    operator.webhook("/alerts").await;
    describe(&app.api, json!({"additionalProperties": {"type": "integer"}}), true).await;
    for number in 0..6 {
        app.team(&format!("team{number}")).await.webhook("/hook").await;
    }
    for number in 0..24 {
        sql.publish(&format!("ext:team{}", number % 6), TYPE, r#"{"ann@example.com": "secret"}"#).await;
    }
    drained(&app).await;
    app.receiver.wait_for("/alerts", 3).await;
    app.catch_up().await;
    drained(&app).await;
    let alerts = app.receiver.requests("/alerts");
    assert_eq!((alerts.len(), app.receiver.count("/hook")), (3, 0));
    let alert = alerts[0].json();
    assert_eq!(alert["type"], "outhook.delivery.failed");
    assert_contains(&text(&alert["data"]["last_error"]), "does not match the schema of order.paid");
    assert!(!format!("{alert}{}", app.server.logs()).contains("ann@"), "{alert}");
}

#[tokio::test]
async fn a_costly_pattern_takes_only_short_texts() {
    let app = App::start(Engine::Sqlite).await;
    let events = app.team("acme").await.path("/events");
    for (pattern, pairs, is_allowed) in [
        ("a[ab]{20}", 500_000, false),
        ("^.*a[ab]{20}", 500_000, false),
        ("(?:(?:[ab]{10}){10}){10}", 5000, false),
        ("(?:(?:[ab]{10}){10}){10}", 1000, true),
        ("(?:[ab]?){2000}", 1000, false),
        ("^[a-z]{0,900000}$", 400_000, true),
        ("^(?:[a-z]{4})*(?:[a-z]{2}==|[a-z]{3}=)?$", 400_000, true),
    ] {
        // Neither a pattern that reads little nor a text that meets none is in the way.
        let fields = json!({
            "text": {"pattern": pattern},
            "mail": {"pattern": "^[a-z]{1,64}@[a-z.]{1,255}$"},
            "note": {"type": "string", "minLength": 1},
        });
        describe(&app.api, json!({"properties": fields}), true).await;
        let data = json!({"text": "ab".repeat(pairs), "note": "c".repeat(20_000)});
        let reply = app.api.post(&events, json!({"type": TYPE, "data": data})).await;
        assert_eq!(
            (reply.status == 202, reply.body.contains("costliest pattern")),
            (is_allowed, !is_allowed),
            "{pattern}"
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn costly_schemas_and_data_get_an_answer() {
    let app = App::start(Engine::Sqlite).await;
    let team = app.team("acme").await;
    let chain = |length: usize, link: fn(Value) -> Value| {
        let linked =
            (0..length).map(|at| (at.to_string(), link(json!({"$ref": format!("#/$defs/{}", at + 1)}))));
        let all =
            serde_json::Map::from_iter(linked.chain([(length.to_string(), json!({"type": "integer"}))]));
        json!({"$ref": "#/$defs/0", "$defs": all})
    };
    let (tree, unique) = (json!({"type": "array", "items": {"$ref": "#"}}), json!({"uniqueItems": true}));
    let nested = |inner: &str| format!("{}{inner}{}", "[".repeat(120), "]".repeat(120));
    let pairs = (0..22_000u64).map(|at| [u64::MAX - at / 150, u64::MAX - at % 150]);
    let cases = [
        (json!({"pattern": "^(a+)+$"}), format!("\"{}!\"", "a".repeat(500_000)), 422),
        (json!({"pattern": "a[ab]{30000}c"}), format!("\"{}\"", "ab".repeat(500_000)), 422),
        (json!({"allOf": [{"$ref": "#"}], "type": "integer"}), "\"a\"".into(), 422),
        (chain(60, |next| json!({"anyOf": [next, next]})), "\"a\"".into(), 422),
        (chain(60, |next| json!({"allOf": [next, next]})), "1".into(), 202),
        (chain(3000, |next| json!({"allOf": [next]})), "1".into(), 202),
        (chain(3000, |next| json!({"allOf": [next]})), "\"a\"".into(), 422),
        (tree.clone(), nested(""), 202),
        (tree, nested("1"), 422),
        (unique.clone(), json!(Vec::from_iter(pairs)).to_string(), 202),
        (unique, r#"[{"a":1,"b":2},{"b":2.0,"a":1}]"#.into(), 422),
        (
            json!({"additionalProperties": false, "properties": {}}),
            json!({"k".repeat(500_000): 1}).to_string(),
            422,
        ),
        (json!({"anyOf": [{"items": false}, false]}), json!(vec![0; 400_000]).to_string(), 422),
        (json!({"maximum": 9_007_199_254_740_992u64}), "9007199254740993".into(), 422),
        (json!({"type": "integer"}), "123456789012345678901234567890".into(), 202),
        (json!({"const": {"a": [1]}}), r#"{"a":[1.0]}"#.into(), 202),
        (json!({"maxLength": 1}), r#""\ud83c""#.into(), 202),
    ];
    for (number, (schema, data, status)) in cases.into_iter().enumerate() {
        describe(&app.api, schema, true).await;
        let reply = app
            .api
            .send("POST", &team.path("/events"), format!(r#"{{"type":"{TYPE}","data":{data}}}"#))
            .await;
        assert!(reply.status == status && reply.body.len() < 2000, "case {number}: {:.2000}", reply.body);
    }
    let endless = chain(1400, |next| (0..10).fold(next, |inner, _| json!({"allOf": [inner]})));
    let endless = json!({"description": "Paid", "schema": endless, "enforce": true});
    assert_contains(&app.api.put("/v1/event-types/other", endless).await.expect(422).to_string(), "too many");
    let remote =
        json!({"description": "Paid", "schema": {"$ref": app.receiver.url("/schema")}, "enforce": true});
    app.api.put("/v1/event-types/other", remote).await.expect(422);
    assert_eq!(app.receiver.count("/schema"), 0);
}
