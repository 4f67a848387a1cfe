//! What is particular to publishing over HTTP. The rules for an event are in `publish::rules`.
use super::{acme, column, invalid, refused};
use crate::harness::*;
use futures_util::future::join_all;

on_both_engines!(
    racing_publishes_of_one_key_make_one_event,
    the_idempotency_header_is_a_dedupe_key,
    a_batch_answers_in_order,
    a_batch_is_stored_whole_or_not_at_all,
);

fn keyed(key: &str) -> Value {
    json!({"type": "order.paid", "data": {}, "dedupe_key": key})
}

fn for_team(team: &str, mut event: Value) -> Value {
    event["team_id"] = team.into();
    event
}

async fn racing_publishes_of_one_key_make_one_event(engine: Engine) {
    let (app, team) = acme(engine).await;
    team.webhook("/hook").await;
    let (second, path) = (app.serve().await, team.path("/events"));
    let replies =
        join_all([&app.api, &second.api].repeat(10).into_iter().map(|api| api.post(&path, keyed("7")))).await;

    let (first, repeats): (Vec<_>, Vec<_>) = replies.iter().partition(|reply| reply.status == 202);
    let id = &first[0].json()["id"];
    assert_eq!((first.len(), first[0].json()), (1, json!({"id": id, "duplicate": false})));
    for reply in repeats {
        assert_eq!(reply.expect(200), json!({"id": id, "duplicate": true}));
    }
    assert_eq!(column(&team.deliveries("").await, "event_id"), [text(id)]);
    assert_ne!(app.team("other").await.publish_event(keyed("7")).await, text(id));
}

async fn the_idempotency_header_is_a_dedupe_key(engine: Engine) {
    let (app, team) = acme(engine).await;
    let publish = async |key: &str, event| {
        app.api.with_header("idempotency-key", key).post(&team.path("/events"), event).await
    };
    let unkeyed = json!({"type": "order.paid", "data": {}});

    let id = team.publish_event(keyed("order-7")).await;
    assert_eq!(publish("order-7", unkeyed.clone()).await.expect(200)["id"], id);
    assert_eq!(publish("order-7", keyed("order-7")).await.expect(200)["id"], id);
    publish("8", unkeyed.clone()).await.expect(202);

    invalid(&publish("9", keyed("10")).await, "dedupe_key");
    invalid(&publish("", unkeyed.clone()).await, "dedupe_key");
    invalid(&publish(&"x".repeat(256), unkeyed).await, "dedupe_key");
}

async fn a_batch_answers_in_order(engine: Engine) {
    let (app, team) = acme(engine).await;
    let other = app.team("other").await;
    let earlier = team.publish_event(keyed("old")).await;
    let events = [(&*team.id, "new"), ("ext:acme", "old"), ("ext:other", "new"), ("ext:acme", "new")];
    let events = events.map(|(team, key)| for_team(team, keyed(key)));

    let reply = app.api.post("/v1/events/batch", json!({"events": events})).await.expect(202);
    let items = reply["items"].as_array().unwrap();
    let ids = column(items, "id");
    assert_eq!(
        items.iter().map(|item| item["duplicate"] == true).collect::<Vec<_>>(),
        [false, true, false, true]
    );
    assert_eq!((&ids[1], &ids[3]), (&earlier, &ids[0]));
    assert_eq!(column(&app.api.list(&other.path("/events")).await, "id"), [ids[2].clone()]);

    assert_eq!(
        app.api.post("/v1/events/batch", json!({"events": []})).await.expect(202),
        json!({"items": []})
    );
}

async fn a_batch_is_stored_whole_or_not_at_all(engine: Engine) {
    let (app, team) = acme(engine).await;
    let huge = json!({"type": "a", "data": "x".repeat(1 << 20)});
    for (bad, status, code, field) in [
        (for_team("ext:nobody", keyed("b")), 404, "not_found", Some("events[1].team_id")),
        (for_team("acme", keyed("b")), 422, "invalid", Some("events[1].team_id")),
        (for_team("ext:acme", json!({"type": "a b", "data": 1})), 422, "invalid", Some("events[1].type")),
        (for_team("ext:acme", huge), 413, "too_large", Some("events[1].data")),
        (for_team("ext:outhook", keyed("b")), 403, "forbidden", None),
    ] {
        let batch = json!({"events": [for_team("ext:acme", keyed("a")), bad]});
        refused(&app.api.post("/v1/events/batch", batch).await, status, code, field);
    }
    assert!(app.api.list(&team.path("/events")).await.is_empty());
}
