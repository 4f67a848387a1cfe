//! Pulling and acknowledging, with no wait.
use super::consumer::{Consumer, event_id, with_a_consumer};
use crate::harness::*;

on_both_engines!(
    an_item_is_what_a_webhook_gets,
    an_event_can_be_pulled_as_soon_as_it_is_published,
    an_item_comes_again_until_it_is_acknowledged,
    pages_are_oldest_first_and_bounded,
    a_token_opens_its_own_destination_alone,
    only_what_was_handed_out_here_can_be_acknowledged,
    nothing_expired_is_given_and_a_late_acknowledgement_counts,
    retry_and_recover_give_it_again,
    attempts_that_are_never_acknowledged_are_bounded,
    an_ordered_destination_gives_one_of_each_key_at_a_time,
);

async fn filed(app: &App) {
    let sql = app.sql().await;
    until("an empty inbox", async || sql.count("outhook.inbox").await == 0).await;
}

fn state(delivery: &Value) -> Value {
    json!([delivery["status"], delivery["attempts"], delivery["waiting_for"], delivery["last_error"]])
}

async fn an_event_can_be_pulled_as_soon_as_it_is_published(engine: Engine) {
    let app = App::start(engine).await;
    let team = app.team("acme").await;
    let hook = team.pulled(json!({})).await;
    for _ in 0..5 {
        let id = team.publish("ping", json!({})).await;
        let page = app.api.post(&format!("{}/pull", hook.path), json!({})).await.expect(200);
        assert_eq!(page["items"][0]["headers"]["webhook-id"], id);
    }
}

async fn an_item_is_what_a_webhook_gets(engine: Engine) {
    let app = App::start(engine).await;
    for format in ["standard", "svix", "nn"] {
        let (team, path) = (app.team(format).await, format!("/{format}"));
        let hook = team.pulled(json!({"format": format})).await;
        team.webhook_with(&path, json!({"format": format, "secret": hook.secret()})).await;
        let event = r#"{"type": "order.paid", "data": {"b": 1.50, "a": "\u00e9 예산"}}"#;
        app.api.send("POST", &team.path("/events"), event).await.expect(202);

        let (item, sent) = (Consumer::of(&hook, &app.api).next().await, app.receiver.first(&path).await);
        let headers = item["headers"].as_object().unwrap();
        let is_framing = |name: &&String| matches!(name.as_str(), "Host" | "Content-Length");
        assert_eq!(sorted(headers.keys()), sorted(sent.header_names.iter().filter(|name| !is_framing(name))));
        assert_eq!(item["body"], sent.body);
        assert_eq!(item["id"], team.deliveries(&format!("webhook_id={}", hook.id)).await[0]["id"]);
        if format == "nn" {
            assert_eq!(headers["NN-Delivery-Id"], format!("del_{}", text(&item["id"])));
        } else {
            let headers = headers.iter().map(|(name, it)| (name.parse().unwrap(), text(it).parse().unwrap()));
            assert!(Request { headers: headers.collect(), ..sent }.is_signed_with(hook.secret()));
        }
    }
}

async fn an_item_comes_again_until_it_is_acknowledged(engine: Engine) {
    let (mut app, team, consumer) = with_a_consumer(engine).await;
    let (event, unacknowledged) =
        (team.publish("order.paid", json!({})).await, "pulled, and not acknowledged");
    let shown = async || state(&team.deliveries("").await[0]);
    assert_eq!(shown().await, json!(["pending", 0, "consumer", null]));
    let first = consumer.next().await;
    assert_eq!(shown().await, json!(["pending", 1, "acknowledgement", unacknowledged]));

    app.server.kill();
    app.restart().await;
    app.advance(50 * MINUTE);
    assert!(consumer.has_nothing().await);
    app.advance(10 * MINUTE);
    assert_eq!(shown().await, json!(["pending", 1, "consumer", unacknowledged]));
    let status = app.server.status().await;
    assert_eq!((&status["pending"], status["oldest_due_seconds"].as_f64().unwrap_or(0.0)), (&json!(1), 0.0));

    let second = consumer.next().await;
    let signed_at = |item: &Value| text(&item["headers"]["webhook-timestamp"]).parse::<i64>().unwrap();
    assert_eq!((&second["id"], &second["body"], event_id(&second)), (&first["id"], &first["body"], event));
    assert!(signed_at(&second) >= signed_at(&first) + 3600);
    // The hold is over, but nothing says that the consumer failed.
    app.advance(2 * HOUR);
    assert_eq!(consumer.ack(&[&second, &second]).await, 1);
    assert_eq!(consumer.ack(&[&second]).await, 0);
    assert!(consumer.has_nothing().await);
    assert_eq!(shown().await, json!(["delivered", 2, null, null]));
    let attempts = team.attempts(&second).await;
    assert_eq!(json!([attempts[0]["error"], attempts[1]["error"]]), json!([null, unacknowledged]));
    assert_eq!(attempts[0]["request"]["timestamp"], signed_at(&second));
}

async fn pages_are_oldest_first_and_bounded(engine: Engine) {
    let (app, team, consumer) = with_a_consumer(engine).await;
    let published = [team.publish_many(400).await, team.publish_many(20).await].concat();
    filed(&app).await;
    let mut pulled = Vec::new();
    for (limit, length) in [(json!(null), 50), (json!(1), 1), (json!(250), 250), (json!(250), 119)] {
        let page = consumer.pull(json!({"limit": limit, "hide_for": "1h"})).await;
        assert_eq!(page.len(), length);
        pulled.extend(page.iter().map(event_id));
    }
    assert_eq!(pulled, published);

    for _ in 0..7 {
        team.publish("large", json!("x".repeat(1_000_000))).await;
    }
    filed(&app).await;
    assert_eq!(consumer.pull(json!({})).await.len(), 5);
    app.advance(HOUR);
    assert_eq!(event_id(&consumer.next().await), published[0]);

    let refused = json!([
        ["limit", 0],
        ["limit", 251],
        ["wait", "31s"],
        ["wait", 5],
        ["hide_for", "61m"],
        ["hide_for", "soon"],
        ["hide", "1s"]
    ]);
    for pair in refused.as_array().unwrap() {
        let reply = consumer.ask("pull", json!({text(&pair[0]): pair[1]})).await;
        assert_eq!(reply.expect(422)["error"]["field"], pair[0]);
    }
    assert_eq!(
        consumer.ask("ack", json!({"ids": vec!["a"; 1001]})).await.expect(422)["error"]["field"],
        "ids"
    );
}

async fn a_token_opens_its_own_destination_alone(engine: Engine) {
    let app = App::start(engine).await;
    let (team, other) = (app.team("acme").await, app.team("other").await);
    let own = team.pulled(json!({"external_id": "laptop"})).await;
    let (sibling, foreign) =
        (team.pulled(json!({})).await, other.pulled(json!({"external_id": "laptop"})).await);
    let sent_to = team.webhook("/hook").await;
    let token = app.api.with_token(own.token());
    for (api, path, status) in [
        (&token, own.path.clone(), 200),
        (&token, "/v1/teams/ext:acme/webhooks/ext:laptop".into(), 200),
        (&token, sibling.path, 404),
        (&token, sent_to.path.clone(), 404),
        (&token, foreign.path, 404),
        (&token, other.path(&format!("/webhooks/{}", own.id)), 404),
        (&token, "/v1/teams/ext:other/webhooks/ext:laptop".into(), 404),
        (&app.api, other.path(&format!("/webhooks/{}", own.id)), 404),
        (&app.api, sent_to.path, 409),
    ] {
        let consumer = Consumer { api: api.clone(), path };
        consumer.ask("pull", json!({})).await.expect(status);
        consumer.ask("ack", json!({"ids": []})).await.expect(status);
    }
}

async fn only_what_was_handed_out_here_can_be_acknowledged(engine: Engine) {
    let (app, team, consumer) = with_a_consumer(engine).await;
    let sibling = Consumer::of(&team.pulled(json!({})).await, &app.api);
    team.publish("order.paid", json!({})).await;
    let siblings = sibling.next().await;
    let deliveries = team.deliveries("").await;
    let unknown = [json!({"id": "0".repeat(22)}), json!({"id": "not an ID"})];
    assert_eq!(consumer.ack(&deliveries.iter().chain(&unknown).collect::<Vec<_>>()).await, 0);
    assert_eq!(team.deliveries("status=pending").await.len(), 2);

    app.advance(4 * DAY);
    team.settled().await;
    assert_eq!(consumer.ack(&deliveries.iter().collect::<Vec<_>>()).await, 0);
    assert_eq!(sibling.ack(&[&siblings]).await, 1);
}

async fn nothing_expired_is_given_and_a_late_acknowledgement_counts(engine: Engine) {
    let (app, team, consumer) = with_a_consumer(engine).await;
    let held = team.publish("order.paid", json!({})).await;
    let item = consumer.next().await;
    team.publish_many(300).await;
    app.advance(DAY);
    let fresh = team.publish("order.paid", json!({})).await;
    filed(&app).await;
    app.advance(2 * DAY);
    assert_eq!(Vec::from_iter(consumer.pull(json!({})).await.iter().map(event_id)), [fresh]);
    assert_eq!(team.deliveries("status=failed").await.len(), 301);
    assert_contains(&text(&team.delivery_with(&held, "status", "failed").await["last_error"]), "expired");

    assert_eq!(consumer.ack(&[&item]).await, 1);
    assert_eq!(consumer.ack(&[&item]).await, 0);
    assert_eq!(state(&team.delivery_with(&held, "attempts", 1).await), json!(["delivered", 1, null, null]));
}

async fn retry_and_recover_give_it_again(engine: Engine) {
    let (app, team, consumer) = with_a_consumer(engine).await;
    team.publish("order.paid", json!({})).await;
    let item = consumer.next().await;
    let retry = team.path(&format!("/deliveries/{}/retry", text(&item["id"])));
    app.api.post(&retry, json!({})).await.expect(202);
    assert_eq!(consumer.next().await["id"], item["id"]);
    assert_eq!(consumer.ack(&[&item]).await, 1);

    app.api.post(&retry, json!({})).await.expect(202);
    assert_eq!(consumer.ack(&[&item]).await, 0, "a repeat of the old acknowledgement");
    app.advance(4 * DAY);
    team.settled().await;
    assert_eq!(consumer.ack(&[&item]).await, 0);
    let since = json!({"since": "2020-01-01T00:00:00Z"});
    app.api.post(&format!("{}/recover", consumer.path), since).await.expect(202);
    assert_eq!(consumer.next().await["id"], item["id"]);
}

async fn attempts_that_are_never_acknowledged_are_bounded(engine: Engine) {
    let (app, team, consumer) = with_a_consumer(engine).await;
    let event = team.publish("order.paid", json!({})).await;
    filed(&app).await;
    for _ in 0..105 {
        assert_eq!(consumer.pull(json!({"hide_for": "0s"})).await.len(), 1);
    }
    app.advance(SECOND);
    assert_eq!(consumer.ack(&[&consumer.next().await]).await, 1);
    assert_eq!(
        state(&team.delivery_with(&event, "status", "delivered").await),
        json!(["delivered", 100, null, null])
    );
}

async fn an_ordered_destination_gives_one_of_each_key_at_a_time(engine: Engine) {
    let app = App::start(engine).await;
    let team = app.team("acme").await;
    let consumer = Consumer::of(&team.pulled(json!({"ordered": true})).await, &app.api);
    let mut events = Vec::new();
    for key in ["a", "a", "b", "a"] {
        events.push(team.publish_event(json!({"type": "order.paid", "data": {}, "ordering_key": key})).await);
    }
    filed(&app).await;
    let pull = async || {
        let items = consumer.pull(json!({"hide_for": "1h"})).await;
        let place = |item| events.iter().position(|event| *event == event_id(item)).unwrap();
        (Vec::from_iter(items.iter().map(place)), items)
    };
    assert_eq!(pull().await.0, [0, 2]);
    let behind = team.delivery_with(&events[1], "waiting_for", "order").await;
    assert_eq!(consumer.ack(&[&behind]).await, 0);
    assert!(consumer.has_nothing().await);

    app.advance(HOUR);
    for expected in [&[0, 2][..], &[1], &[3], &[]] {
        let (places, items) = pull().await;
        assert_eq!(places, expected);
        assert_eq!(consumer.ack(&Vec::from_iter(&items)).await, expected.len());
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_event_that_cannot_be_rendered_fails_alone() {
    let (app, team, consumer) = with_a_consumer(Engine::Sqlite).await;
    let sql = app.sql().await;
    let insert = "INSERT INTO outhook_publish (team, event_type, data) VALUES ('ext:acme', 'bad', CAST(x'22ff22' AS TEXT))";
    sql.execute(insert).await;
    let good = team.publish("good", json!({})).await;
    filed(&app).await;
    assert_eq!(Vec::from_iter(consumer.pull(json!({"limit": 1})).await.iter().map(event_id)), [good]);

    let failed = &team.deliveries("status=failed").await[0];
    assert_contains(&text(&team.attempts(failed).await[0]["error"]), "not JSON in UTF-8");
    assert_eq!(consumer.ack(&[failed]).await, 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_late_commit_is_never_skipped() {
    let (app, team, consumer) = with_a_consumer(Engine::Postgres).await;
    let sql = app.sql().await;
    sql.begin().await;
    sql.publish("ext:acme", "early", "{}").await;
    for _ in 0..3 {
        team.publish("later", json!({})).await;
        assert_eq!(consumer.ack(&[&consumer.next().await]).await, 1);
    }
    app.advance(HOUR);
    sql.execute("COMMIT").await;
    assert_contains(&text(&consumer.next().await["body"]), r#""type":"early""#);
}
