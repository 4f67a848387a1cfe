//! The event catalogue.
use super::{acme, column, invalid, refused};
use crate::harness::*;

on_both_engines!(
    described_types_are_listed_beside_the_built_in_ones,
    a_bad_description_is_refused,
    a_faulty_schema_is_a_warning_unless_it_is_enforced,
    an_archived_type_is_listed_only_on_request,
    a_page_of_large_types_ends_early,
    a_test_can_send_the_example
);

const BUILT_IN: [&str; 8] = [
    "billing.spend.threshold_reached",
    "outhook.delivery.failed",
    "outhook.destination.disabled",
    "outhook.destination.failing",
    "outhook.destination.recovered",
    "outhook.team.paused",
    "outhook.team.resumed",
    "outhook.test",
];

async fn described_types_are_listed_beside_the_built_in_ones(engine: Engine) {
    let (app, team) = acme(engine).await;
    assert_eq!(column(&app.api.list("/v1/event-types").await, "name"), BUILT_IN);
    for name in ["vm.stopped", "vm-image.built", "vm.started", "ping"] {
        app.api
            .put(&format!("/v1/event-types/{name}"), json!({"description": "Old", "example": null}))
            .await
            .expect(201);
    }
    let described = r#"{"description":"Up","example":{"z":1,"a":2.50},"schema":{"type":"object"}}"#;
    app.api.send("PUT", "/v1/event-types/vm.started", described).await.expect(200);
    let started = app.api.get("/v1/event-types/vm.started").await;
    assert_eq!(started.body, described.replacen('{', r#"{"name":"vm.started","#, 1));

    let resources = app.api.list("/v1/resources").await;
    assert_eq!(column(&resources, "name"), ["billing", "outhook", "ping", "vm", "vm-image"]);
    assert_eq!(column(resources[3]["events"].as_array().unwrap(), "name"), ["vm.started", "vm.stopped"]);
    let page = app.api.get("/v1/event-types?limit=2&cursor=ping").await.expect(200);
    assert_eq!(column(page["items"].as_array().unwrap(), "name"), ["vm-image.built", "vm.started"]);
    assert_eq!(page["next_cursor"], "vm.started");

    team.publish("vm.started", json!("not what the schema says")).await;
    app.api.delete("/v1/event-types/vm.started").await.expect(204);
    app.api.get("/v1/event-types/vm.started").await.expect(404);
    team.publish("vm.started", json!({})).await;
}

async fn a_bad_description_is_refused(engine: Engine) {
    let app = App::start(engine).await;
    let good = json!({"description": "Paid", "example": {}});
    for name in ["outhook.test", "a..b", "a%00"] {
        invalid(&app.api.put(&format!("/v1/event-types/{name}"), good.clone()).await, "name");
    }
    for (field, body) in [
        ("description", json!({"description": "", "example": {}})),
        ("archived", json!({"description": "Paid", "archived": "yes"})),
        ("schema", json!({"description": "Paid", "example": {}, "schema": "object"})),
    ] {
        invalid(&app.api.put("/v1/event-types/order.paid", body).await, field);
    }
    app.api.get("/v1/event-types/a%00").await.expect(404);
    refused(&app.api.delete("/v1/event-types/outhook.test").await, 409, "conflict", None);
    assert_eq!(column(&app.api.list("/v1/event-types").await, "name"), BUILT_IN);
}

async fn an_archived_type_is_listed_only_on_request(engine: Engine) {
    let app = App::start(engine).await;
    let path = "/v1/event-types/vm.started";
    let archived = app.api.put(path, json!({"description": "Up", "archived": true})).await.expect(201);
    assert_eq!(archived, json!({"name": "vm.started", "description": "Up", "archived": true}));
    assert_eq!(app.api.get(path).await.expect(200), archived);
    assert_eq!(column(&app.api.list("/v1/event-types").await, "name"), BUILT_IN);
    assert_eq!(column(&app.api.list("/v1/resources").await, "name"), ["billing", "outhook"]);
    assert_eq!(app.api.list("/v1/event-types?include_archived=true").await.last(), Some(&archived));
    assert_eq!(app.api.list("/v1/resources?include_archived=true").await[2]["events"], json!([archived]));

    app.api.put(path, json!({"description": "Up", "example": null})).await.expect(200);
    let listed = json!({"name": "vm.started", "description": "Up", "example": null});
    assert_eq!(app.api.list("/v1/event-types").await.last(), Some(&listed));
    let built_in = format!("/v1/event-types/{}", BUILT_IN[0]);
    invalid(&app.api.put(&built_in, json!({"description": "Spend", "archived": true})).await, "archived");
}

async fn a_page_of_large_types_ends_early(engine: Engine) {
    let app = App::start(engine).await;
    let large = json!({"description": "Large", "example": "x".repeat(250_000)});
    for n in 10..30 {
        app.api.put(&format!("/v1/event-types/a{n}.made"), large.clone()).await.expect(201);
    }
    // A list that read this row would fail.
    app.sql().await.execute("UPDATE outhook.event_types SET example = '{' WHERE name = 'a29.made'").await;
    for (list, last) in [("event-types", "a26.made"), ("resources", "a26")] {
        assert_eq!(app.api.get(&format!("/v1/{list}")).await.expect(200)["next_cursor"], last);
        assert_eq!(app.api.get(&format!("/v1/{list}?limit=17")).await.expect(200)["items"][16]["name"], last);
    }
    assert!(!app.server.logs().contains("cannot be read"));
}

async fn a_test_can_send_the_example(engine: Engine) {
    let (app, team) = acme(engine).await;
    let (hook, slack) = (team.webhook("/hook").await, team.slack("token").await);
    let test =
        async |hook: &Hook, name| app.api.post(&format!("{}/test", hook.path), json!({"type": name})).await;
    let described = r#"{"description":"Paid","example":{"z":1,"total":2.50}}"#;
    app.api.send("PUT", "/v1/event-types/order.paid", described).await.expect(201);
    app.api.put("/v1/event-types/order.lost", json!({"description": "Lost"})).await.expect(201);
    for name in ["order.lost", "order.unknown", "not a type"] {
        invalid(&test(&hook, name).await, "type");
    }
    let preview = app.api.post(&format!("{}/preview", hook.path), json!({"type": "order.lost"})).await;
    assert_contains(&preview.expect(422).to_string(), "give data");

    test(&hook, "order.paid").await.expect(200);
    let request = app.receiver.first("/hook").await;
    assert!(request.is_signed_with(hook.secret()));
    assert_eq!((&request.json()["type"], request.header("webhook-test")), (&json!("order.paid"), "true"));
    assert_contains(&request.body, r#""data":{"z":1,"total":2.50}"#);
    assert_eq!(app.api.get(&hook.path).await.expect(200).get("headers"), None);

    test(&slack, "order.paid").await.expect(200);
    let message = app.receiver.first("/services/T1/B1/token").await.body;
    for part in ["Test from Outhook", "order.paid", "2.50"] {
        assert_contains(&message, part);
    }
}

async fn a_faulty_schema_is_a_warning_unless_it_is_enforced(engine: Engine) {
    let app = Site::new(engine).await.with("SVIX_API", "true").start().await;
    let path = "/v1/event-types/order.paid";
    for (schema, example, field, said) in [
        (json!({"type": "whole"}), json!(1), "schema", "#/type"),
        (json!({"$ref": "#/$defs/gone"}), json!(1), "schema", "leads to nothing inside it"),
        (json!({"$ref": "other.json"}), json!(1), "schema", "leads to nothing inside it"),
        (json!({"pattern": "^(?!a)"}), json!("b"), "schema", "lookaround"),
        (json!({"items": {"minimum": 2}}), json!([2, 1]), "example", "data[1]"),
    ] {
        let mut body = json!({"description": "Paid", "schema": schema, "example": example});
        let stored = app.api.put(path, body.clone()).await.expect(201);
        assert!(stored["warnings"][0].as_str().is_some_and(|warning| warning.contains(said)), "{stored}");
        body["enforce"] = true.into();
        let refusal = app.api.put(path, body).await.expect(422);
        assert_eq!(refusal["error"]["field"], field);
        assert_eq!(refusal["error"]["message"], stored["warnings"][0]);
        app.api.delete(path).await.expect(204);
    }
    app.api.put(path, json!({"description": "Paid", "enforce": true})).await.expect(422);
    let enforced = json!({"description": "Paid", "schema": {"type": "object"}, "enforce": true});
    app.api.put("/v1/event-types/outhook.test", enforced.clone()).await.expect(422);
    assert_eq!(app.api.put(path, enforced).await.expect(201).get("warnings"), None);

    app.api.put("/api/v1/event-type/order.paid", json!({"description": "No schema"})).await.expect(422);
    let through_svix = json!({"description": "Paid up", "schemas": {"1": {"type": "array"}}});
    app.api.put("/api/v1/event-type/order.paid", through_svix).await.expect(200);
    assert_eq!(app.api.get(path).await.expect(200)["enforce"], true);
}
