//! Filters together with the other things that decide what a destination gets.
use super::*;

on_both_engines!(
    only_what_matches_leaves_a_delivery_however_it_was_published,
    an_event_that_does_not_match_holds_back_no_key,
    order_holds_when_some_events_take_longer_to_judge,
    a_filter_holds_with_channels_tags_and_a_script,
    a_pull_finds_just_what_matches,
    replay_obeys_the_present_filter,
    a_matching_filter_brings_no_notice_that_was_not_asked_for,
);

async fn only_what_matches_leaves_a_delivery_however_it_was_published(engine: Engine) {
    let app = App::start(engine).await;
    let (team, sql) = (app.team("acme").await, app.sql().await);
    let large = team.webhook_with("/large", from(100, json!({}))).await;
    team.webhook_with("/huge", from(200, json!({}))).await;
    team.webhook("/all").await;
    for amount in [1, 100] {
        order(&team, amount).await;
        sql.publish("ext:acme", "order.paid", &format!(r#" {{"amount": {}}}"#, amount + 1)).await;
        team.publish("order.paid", json!({"amount": amount * 2, "pad": "x".repeat(300_000)})).await;
    }
    drained(&app).await;
    assert_eq!(sorted(amounts(&app, "/large")), [100, 101, 200]);
    assert_eq!((amounts(&app, "/huge"), app.receiver.count("/all")), (vec![200], 6));
    assert_eq!(
        (team.deliveries(&format!("webhook_id={}", large.id)).await.len(), team.deliveries("").await.len()),
        (3, 10)
    );
}

async fn an_event_that_does_not_match_holds_back_no_key(engine: Engine) {
    let app = App::start(engine).await;
    let team = app.team("acme").await;
    team.webhook_with("/ordered", from(100, json!({"ordered": true}))).await;
    team.webhook_with("/stuck", json!({"ordered": true, "disabled": true})).await;
    for amount in [1, 101, 2, 102] {
        team.publish_event(json!({"type": "a", "data": {"amount": amount}, "ordering_key": "k"})).await;
    }
    app.receiver.wait_for("/ordered", 2).await;
    assert_eq!(amounts(&app, "/ordered"), [101, 102]);
}

async fn order_holds_when_some_events_take_longer_to_judge(engine: Engine) {
    let app = App::start(engine).await;
    let (team, sql) = (app.team("acme").await, app.sql().await);
    // Events of type `slow` meet a filter that the others do not, on their way to the same ordered destination.
    team.webhook_with("/ordered", json!({"ordered": true})).await;
    team.webhook_with("/both", from(0, json!({"ordered": true}))).await;
    team.webhook_with("/never", json!({"event_types": ["slow"], "filter": costly(20)})).await;
    let plain = app.team("plain").await;
    plain.webhook_with("/plain", json!({"ordered": true})).await;
    plain.webhook_with("/never", json!({"event_types": ["slow"], "filter": costly(20)})).await;
    for amount in 0..12 {
        let (event_type, zeros) = if amount % 4 == 0 { ("slow", 10_000) } else { ("quick", 0) };
        let data = json!({"amount": amount, "zeros": vec![0; zeros]});
        for team in [&team, &plain] {
            if amount % 3 == 0 {
                let data = data.to_string();
                let event =
                    [("team", &*team.id), ("event_type", event_type), ("data", &data), ("ordering_key", "k")];
                sql.try_publish(&event).await.unwrap();
            } else {
                team.publish_event(json!({"type": event_type, "data": data, "ordering_key": "k"})).await;
            }
        }
    }
    drained(&app).await;
    for path in ["/ordered", "/both", "/plain"] {
        assert_eq!(amounts(&app, path), Vec::from_iter(0..12), "{path}");
    }
    assert_eq!(app.receiver.count("/never"), 0);
}

async fn a_filter_holds_with_channels_tags_and_a_script(engine: Engine) {
    let app = Site::new(engine).await.with("TRANSFORMATIONS", "true").start().await;
    let (team, sql) = (app.team("acme").await, app.sql().await);
    let filter =
        json!({"type": {"$startsWith": "order."}, "channels": "eu", "tags": "vip", "data": {"amount": 1}});
    let script = "function handler(webhook) { webhook.payload = { data: { amount: 7 } }; return webhook; }";
    team.webhook_with("/hook", json!({"channels": ["shop"], "filter": filter, "transformation": script}))
        .await;
    for (event_type, channels, tag) in [
        ("order.paid", json!(["shop", "eu"]), "vip"),
        ("order.paid", json!(["eu"]), "vip"),
        ("order.paid", json!(["shop"]), "vip"),
        ("order.paid", json!(["shop", "eu"]), "other"),
        ("user.made", json!(["shop", "eu"]), "vip"),
    ] {
        team.publish_event(
            json!({"type": event_type, "data": {"amount": 1}, "channels": channels, "tags": [tag]}),
        )
        .await;
        let (channels, tags) = (channels.to_string(), json!([tag]).to_string());
        let event = [("team", "ext:acme"), ("event_type", event_type), ("data", r#"{"amount": 1}"#)];
        sql.try_publish(&[&event[..], &[("channels", &channels), ("tags", &tags)]].concat()).await.unwrap();
    }
    drained(&app).await;
    assert_eq!((amounts(&app, "/hook"), team.deliveries("").await.len()), (vec![7, 7], 2));
}

async fn a_pull_finds_just_what_matches(engine: Engine) {
    let app = App::start(engine).await;
    let team = app.team("acme").await;
    let hook = team.pulled(from(100, json!({}))).await;
    for _ in 0..3 {
        order(&team, 1).await;
        let id = order(&team, 100).await;
        let page = app.api.post(&format!("{}/pull", hook.path), json!({})).await.expect(200);
        let ids = Vec::from_iter(
            page["items"].as_array().unwrap().iter().map(|it| text(&it["headers"]["webhook-id"])),
        );
        assert_eq!(ids, [id]);
    }
}

async fn replay_obeys_the_present_filter(engine: Engine) {
    let app = App::start(engine).await;
    let team = app.team("acme").await;
    let hook = team.webhook_with("/hook", from(200, json!({}))).await;
    for amount in [1, 100, 200] {
        order(&team, amount).await;
    }
    app.advance(SECOND);
    app.api.patch(&hook.path, from(100, json!({}))).await.expect(200);
    for (dry_run, queued) in [(true, 1), (false, 1), (false, 0)] {
        let replay = json!({"since": LONG_AGO, "dry_run": dry_run});
        assert_eq!(
            app.api.post(&format!("{}/replay", hook.path), replay).await.expect(202)["queued"],
            queued
        );
    }
    drained(&app).await;
    assert_eq!(sorted(amounts(&app, "/hook")), [100, 200]);
}

async fn a_matching_filter_brings_no_notice_that_was_not_asked_for(engine: Engine) {
    let app = Site::new(engine).await.with("DISABLE_ON_GONE", "true").start().await;
    let (team, notice) = (app.team("acme").await, "outhook.destination.disabled");
    let any = json!({"data": {}});
    let gone =
        team.webhook_with("/gone", json!({"event_types": ["order.paid", notice], "filter": any})).await;
    team.webhook_with("/all", json!({"filter": any})).await;
    for (path, about) in [("/told", &*gone.id), ("/untold", "another")] {
        team.webhook_with(path, json!({"event_types": [notice], "filter": {"data": {"webhook_id": about}}}))
            .await;
    }
    app.receiver.answer("/gone", Answer::status(410));
    order(&team, 1).await;
    let (id, sql) = (text(&app.receiver.first("/told").await.json()["id"]), app.sql().await);
    until("its filing", async || sql.count("outhook.inbox").await == 0).await;
    assert_eq!(team.deliveries(&format!("event_id={id}")).await.len(), 1);
}
