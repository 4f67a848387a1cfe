//! Recovering by status and by type.
use super::{LONG_AGO, stats};
use crate::harness::*;

on_both_engines!(
    what_a_receiver_lost_is_sent_or_pulled_again_in_order,
    what_the_operator_cancelled_only_the_operator_recovers,
    a_bulk_cancel_also_binds_scripts_pulls_and_svixs_resend,
);

/// The count, which a dry run has to foretell.
async fn recover(api: &Client, hook: &Hook, mut body: Value) -> Value {
    let path = format!("{}/recover", hook.path);
    (body["since"], body["dry_run"]) = (json!(LONG_AGO), json!(true));
    let foretold = api.post(&path, body.clone()).await.expect(202);
    body["dry_run"] = json!(false);
    assert_eq!(api.post(&path, body).await.expect(202), foretold);
    foretold["recovered"].clone()
}

async fn what_a_receiver_lost_is_sent_or_pulled_again_in_order(engine: Engine) {
    let app = App::start(engine).await;
    let team = app.team("acme").await;
    let (hook, pulled) =
        (team.webhook_with("/orders", json!({"ordered": true})).await, team.pulled(json!({})).await);
    let orders = team.publish_many(150).await;
    team.publish("vm.up", json!({})).await;
    let pull_all = async || {
        let mut pulled_now =
            app.api.post(&format!("{}/pull", pulled.path), json!({"limit": 250})).await.expect(200);
        let ids = sorted(pulled_now["items"].as_array_mut().unwrap().iter().map(|item| text(&item["id"])));
        app.api.post(&format!("{}/ack", pulled.path), json!({"ids": ids})).await.expect(200);
        ids
    };
    let sql = app.sql().await;
    until("their filing", async || sql.count("outhook.inbox").await == 0).await;
    let first = pull_all().await;
    team.settled().await;
    // Their first 72 hours are over.
    app.advance(5 * DAY);

    assert_eq!(recover(&app.api, &hook, json!({})).await, 0);
    assert_eq!(recover(&app.api, &hook, json!({"statuses": ["delivered"], "types": ["order.*"]})).await, 150);
    let details = app.api.list("/v1/audit?action=webhook.recovered").await[0]["details"].take();
    assert_eq!([&details["statuses"], &details["types"]], [&json!(["delivered"]), &json!(["order.*"])]);
    assert_eq!(recover(&app.api, &pulled, json!({"statuses": ["delivered"]})).await, 151);
    assert_eq!(pull_all().await, first);
    team.settled().await;
    let again = app.receiver.requests("/orders").split_off(151);
    assert_eq!(Vec::from_iter(again.iter().map(|request| request.header("webhook-id"))), orders);
    assert_eq!([stats(&app, &hook).await, stats(&app, &pulled).await], [[0, 151, 0, 0]; 2]);

    for (field, value) in [("statuses", json!([])), ("statuses", json!(["lost"])), ("types", json!(["a b"]))]
    {
        let refusal =
            app.api.post(&format!("{}/recover", hook.path), json!({"since": LONG_AGO, field: value})).await;
        assert_contains(&text(&refusal.expect(422)["error"]["field"]), field);
    }
}

async fn what_the_operator_cancelled_only_the_operator_recovers(engine: Engine) {
    let app = Site::new(engine).await.without_timeouts().start().await;
    let team = app.team("acme").await;
    let (owner, hook) = (app.member(&team.id, "owner", true).await, team.webhook("/orders").await);
    app.receiver.answer("/orders", Answer::Hang);
    let in_flight = team.publish("bad", json!({})).await;
    app.receiver.first("/orders").await;
    app.api.patch(&hook.path, json!({"disabled": true})).await.expect(200);
    let cancel_one = async |api: &Client| {
        let event = team.publish("good", json!({})).await;
        let id = text(&team.deliveries(&format!("event_id={event}")).await[0]["id"]);
        api.post(&team.path(&format!("/deliveries/{id}/cancel")), json!({})).await.expect(200);
        event
    };
    let (own, _) = (cancel_one(&owner).await, cancel_one(&app.api).await);
    team.publish("bad", json!({})).await;
    app.api.post("/v1/deliveries/cancel", json!({"since": LONG_AGO, "types": ["bad"]})).await.expect(200);
    app.receiver.answer("/orders", Answer::status(200));
    team.delivery_with(&in_flight, "status", "delivered").await;

    for withdrawn in team.deliveries("type=bad").await {
        let refusal =
            owner.post(&team.path(&format!("/deliveries/{}/retry", text(&withdrawn["id"]))), json!({})).await;
        assert_contains(&refusal.expect(409).to_string(), "only the operator");
    }
    let ended = json!({"statuses": ["cancelled", "delivered"]});
    assert_eq!(recover(&owner, &hook, ended.clone()).await, 1);
    team.delivery_with(&own, "status", "pending").await;
    assert_eq!(stats(&app, &hook).await, [1, 1, 0, 2]);
    assert_eq!(recover(&app.api, &hook, ended).await, 3);
    app.api.patch(&hook.path, json!({"disabled": false})).await.expect(200);
    team.settled().await;
    assert_eq!((stats(&app, &hook).await, app.receiver.count("/orders")), ([0, 4, 0, 0], 5));
    // The operator has taken its cancel back.
    assert_eq!(recover(&owner, &hook, json!({"statuses": ["delivered"]})).await, 4);
}

async fn a_bulk_cancel_also_binds_scripts_pulls_and_svixs_resend(engine: Engine) {
    let app = Site::new(engine).await.with("SVIX_API", "true").with("TRANSFORMATIONS", "true").start().await;
    let team = app.team("acme").await;
    let script = "function handler(webhook) { return webhook }";
    let fields = json!({"ordered": true, "disabled": true, "transformation": script});
    let (hook, pulled) = (team.webhook_with("/orders", fields).await, team.pulled(json!({})).await);
    let (owner, orders) = (app.member(&team.id, "owner", true).await, team.publish_many(3).await);
    app.api.post("/v1/deliveries/cancel", json!({"since": LONG_AGO})).await.expect(200);
    app.api.patch(&hook.path, json!({"disabled": false})).await.expect(200);

    for delivery in team.deliveries("").await {
        let [id, event, to] = ["id", "event_id", "webhook_id"].map(|field| text(&delivery[field]));
        owner.post(&team.path(&format!("/deliveries/{id}/retry")), json!({})).await.expect(409);
        if to == hook.id {
            owner
                .post(&format!("/api/v1/app/acme/msg/{event}/endpoint/{to}/resend"), json!({}))
                .await
                .expect(409);
        }
    }
    let cancelled = json!({"statuses": ["cancelled"]});
    for destination in [&hook, &pulled] {
        assert_eq!(recover(&owner, destination, cancelled.clone()).await, 0);
        assert_eq!(stats(&app, destination).await, [0, 0, 0, 3]);
    }

    assert_eq!(recover(&app.api, &hook, cancelled).await, 3);
    team.settled().await;
    let arrived = app.receiver.requests("/orders");
    assert_eq!(Vec::from_iter(arrived.iter().map(|request| request.header("webhook-id"))), orders);
}
