//! The event catalogue.
use super::{acme, column, invalid, refused};
use crate::harness::*;

on_both_engines!(described_types_are_listed_beside_the_built_in_ones, a_bad_description_is_refused);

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
        ("example", json!({"description": "Paid"})),
        ("schema", json!({"description": "Paid", "example": {}, "schema": "object"})),
    ] {
        invalid(&app.api.put("/v1/event-types/order.paid", body).await, field);
    }
    app.api.get("/v1/event-types/a%00").await.expect(404);
    refused(&app.api.delete("/v1/event-types/outhook.test").await, 409, "conflict", None);
    assert_eq!(column(&app.api.list("/v1/event-types").await, "name"), BUILT_IN);
}
