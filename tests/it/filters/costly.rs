//! Filters that take long, beside other teams.
use super::*;

on_both_engines!(
    a_costly_filter_holds_up_neither_another_team_nor_a_stop,
    a_crowd_of_costly_filters_leaves_room_for_another_teams_large_event,
    a_costly_filter_holds_up_no_cancelling_of_other_teams_deliveries,
    what_waited_for_a_costly_filter_is_cancelled_last,
    an_event_keeps_its_place_for_a_disabled_destination_while_it_is_judged,
);

async fn a_costly_filter_holds_up_neither_another_team_nor_a_stop(engine: Engine) {
    let mut app = App::start(engine).await;
    let (greedy, healthy, sql) = (app.team("greedy").await, app.team("healthy").await, app.sql().await);
    greedy.webhook_with("/never", json!({"filter": costly(4000), "event_types": ["slow"]})).await;
    greedy.webhook_with("/half", json!({"event_types": ["quick"]})).await;
    greedy.webhook_with("/off", json!({"event_types": ["quick"], "disabled": true})).await;
    healthy.webhook_with("/healthy", from(100, json!({}))).await;
    let slow = greedy.publish("slow", json!({"zeros": vec![0; 500_000]})).await;
    // Its outcome cannot be recorded before the slow one is filed.
    greedy.publish("quick", json!({})).await;
    app.receiver.first("/half").await;

    for pad in [0, 500_000] {
        let id = healthy.publish("order.paid", json!({"amount": 100, "pad": "x".repeat(pad)})).await;
        healthy.delivery_with(&id, "status", "delivered").await;
    }
    app.server.terminate().await.success();
    assert_eq!(sql.count(&format!("outhook.inbox WHERE event_id = '{slow}'")).await, 1);
}

/// Publishes 1 MiB to a team whose filter takes long over it.
async fn stuck_team(app: &App, name: &str) -> Team {
    let team = app.team(name).await;
    // Looking at the pad counts as much work, and is soon done.
    let filter = json!({"$or": [{"data": {"pad": {"$or": vec![1; 32]}}}, costly(3900)]});
    team.webhook_with("/never", json!({"filter": filter})).await;
    team.publish("slow", json!({"pad": "x".repeat(948_000), "zeros": vec![0; 50_000]})).await;
    team
}

async fn a_crowd_of_costly_filters_leaves_room_for_another_teams_large_event(engine: Engine) {
    let app = App::start(engine).await;
    for number in 0..18 {
        stuck_team(&app, &format!("greedy{number}")).await;
    }
    let healthy = app.team("healthy").await;
    healthy.webhook_with("/healthy", from(100, json!({}))).await;
    healthy.publish("order.paid", json!({"amount": 100, "pad": "x".repeat(500_000)})).await;
    app.receiver.first("/healthy").await;
}

async fn a_costly_filter_holds_up_no_cancelling_of_other_teams_deliveries(engine: Engine) {
    let app = App::start(engine).await;
    stuck_team(&app, "greedy").await;
    let healthy = app.team("healthy").await;
    healthy.webhook_with("/off", json!({"disabled": true})).await;
    let (first, sql) = (order(&healthy, 1).await, app.sql().await);
    until("its filing", async || sql.count("outhook.queue").await == 1).await;
    let cancel = async |request| app.api.post("/v1/deliveries/cancel", request).await.expect(200);
    assert_eq!(cancel(json!({"since": LONG_AGO, "dry_run": true})).await["cancelled"], 1);

    let meanwhile = async {
        healthy.delivery_with(&first, "status", "cancelled").await;
        order(&healthy, 2).await;
        until("its filing", async || sql.count("outhook.queue").await == 1).await;
        assert_eq!(cancel(json!({"since": LONG_AGO, "team_id": healthy.id})).await["cancelled"], 1);
    };
    tokio::select! {
        reply = cancel(json!({"since": LONG_AGO})) => panic!("it did not wait for the slow team: {reply}"),
        () = meanwhile => {}
    }
}

async fn what_waited_for_a_costly_filter_is_cancelled_last(engine: Engine) {
    let app = App::start(engine).await;
    let (slow, healthy) = (app.team("slow").await, app.team("healthy").await);
    let filter = json!({"$not": costly(1000)});
    slow.webhook_with("/off", json!({"filter": filter, "disabled": true})).await;
    healthy.webhook_with("/off", json!({"disabled": true})).await;
    for team in [&slow, &healthy] {
        team.publish("slow", json!({"zeros": vec![0; 3000]})).await;
    }
    let reply = app.api.post("/v1/deliveries/cancel", json!({"since": LONG_AGO})).await.expect(200);
    assert_eq!((&reply["cancelled"], slow.deliveries("status=cancelled").await.len()), (&json!(2), 1));
}

/// Nobody waits for these entries, so only their turn in the inbox keeps them in order.
async fn an_event_keeps_its_place_for_a_disabled_destination_while_it_is_judged(engine: Engine) {
    let app = App::start(engine).await;
    let (team, sql) = (app.team("acme").await, app.sql().await);
    let hook = team.webhook_with("/ordered", json!({"ordered": true, "disabled": true})).await;
    team.webhook_with("/never", json!({"event_types": ["slow"], "filter": costly(1000)})).await;
    for (amount, event_type) in ["slow", "quick"].into_iter().enumerate() {
        let data = json!({"amount": amount, "zeros": vec![0; 3000]});
        team.publish_event(json!({"type": event_type, "data": data, "ordering_key": "k"})).await;
    }
    until("their filing", async || sql.count("outhook.queue").await == 2).await;
    app.api.patch(&hook.path, json!({"disabled": false})).await.expect(200);
    drained(&app).await;
    assert_eq!(amounts(&app, "/ordered"), [0, 1]);
}
