//! What a platform's scripts rely on: its own IDs, its metadata, and requests that can be repeated.
use super::{acme, invalid, merged, refused};
use crate::harness::*;
use futures_util::future::join_all;

on_both_engines!(
    an_external_id_works_wherever_an_id_does,
    put_creates_a_destination_once_and_then_updates_it,
    a_team_keeps_its_metadata_until_it_is_changed,
);

async fn an_external_id_works_wherever_an_id_does(engine: Engine) {
    let (app, team) = acme(engine).await;
    let hook = team.webhook_with("/hook", json!({"external_id": "a/b 이"})).await;
    team.webhook("/other").await;
    let (name, other) = ("ext:a%2Fb%20%EC%9D%B4", app.team("other").await);
    let path = team.path(&format!("/webhooks/{name}"));
    assert_eq!(app.api.get(&path).await.expect(200)["id"], hook.id);
    assert_eq!(app.api.patch(&path, json!({"name": "New"})).await.expect(200)["id"], hook.id);
    for (action, body) in [
        ("test", json!({})),
        ("rotate-secret", json!({})),
        ("recover", json!({"since": "2020-01-01T00:00:00Z"})),
    ] {
        assert!(app.api.post(&format!("{path}/{action}"), body).await.status < 300, "{action}");
    }

    team.publish("order.paid", json!({})).await;
    let filter = format!("webhook_id={name}");
    assert_eq!(super::column(&team.deliveries(&filter).await, "webhook_id"), [hook.id]);
    assert!(
        team.deliveries("webhook_id=ext:unknown").await.is_empty()
            && other.deliveries(&filter).await.is_empty()
    );

    app.api.delete(&other.path(&format!("/webhooks/{name}"))).await.expect(404);
    app.api.delete(&path).await.expect(204);
    app.api.get(&path).await.expect(404);
}

async fn put_creates_a_destination_once_and_then_updates_it(engine: Engine) {
    let (app, team) = acme(engine).await;
    let path = team.path("/webhooks/ext:orders");
    let plain = json!({"kind": "webhook", "name": "Orders", "url": app.receiver.url("/hook")});
    let put = async |fields: Value| app.api.put(&path, merged(plain.clone(), &fields)).await;
    let mut replies = join_all((0..8).map(|_| put(json!({"channels": ["eu"]})))).await;
    replies.sort_by_key(|reply| reply.status);
    let mut created = replies.pop().unwrap().expect(201);
    let secret = created.as_object_mut().unwrap().remove("secret").unwrap();
    assert_eq!(created["external_id"], "orders");
    replies.iter().for_each(|reply| assert_eq!(reply.expect(200), created));

    let renamed = put(json!({"name": "New", "secret": secret})).await.expect(200);
    assert_eq!((&renamed["name"], &renamed["channels"]), (&json!("New"), &json!(["eu"])));
    assert_eq!(put(json!({"channels": null})).await.expect(200).get("channels"), None);

    invalid(&put(json!({"external_id": "other"})).await, "external_id");
    refused(&put(json!({"kind": "pull", "url": null})).await, 409, "conflict", Some("kind"));
    let another = json!({"secret": "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"});
    refused(&put(another).await, 409, "conflict", Some("secret"));
    app.api.put(&team.path(&format!("/webhooks/{}", team.id)), plain.clone()).await.expect(404);
    assert_eq!(app.api.list(&team.path("/webhooks")).await.len(), 1);
}

async fn a_team_keeps_its_metadata_until_it_is_changed(engine: Engine) {
    let app = App::start(engine).await;
    let (path, body) = ("/v1/teams/ext:acme", json!({"name": "Acme", "metadata": {"plan": "pro"}}));
    let mut team = app.api.put(path, body.clone()).await.expect(201);
    assert_eq!((&team["metadata"], &team["updated_at"]), (&body["metadata"], &team["created_at"]));
    app.advance(SECOND);
    assert_eq!(app.api.put(path, json!({"name": "Acme"})).await.expect(200), team);
    assert_eq!(app.api.patch(path, body).await.expect(200), team);

    for (method, metadata) in
        [("PUT", json!({"a": "b"})), ("PATCH", json!({"c": "d"})), ("PATCH", Value::Null)]
    {
        app.advance(SECOND);
        let body = json!({"name": "Acme", "metadata": metadata});
        let changed = app.api.send(method, path, body.to_string()).await.expect(200);
        assert!(changed["metadata"] == metadata && time(&changed["updated_at"]) > time(&team["updated_at"]));
        team = changed;
    }
    let bad = json!({"name": "Acme", "metadata": {"": "a"}});
    for (method, path) in [("POST", "/v1/teams"), ("PUT", path), ("PATCH", path)] {
        invalid(&app.api.send(method, path, bad.to_string()).await, "metadata");
    }
}
