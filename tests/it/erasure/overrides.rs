//! A team's own `retain_for` and `max_destinations`.
use crate::console::guest::Guest;
use crate::harness::*;

on_both_engines!(
    each_team_keeps_its_events_for_its_own_time,
    what_a_team_keeps_for_longer_is_not_read_in_every_round,
    a_teams_own_limit_holds_up_and_down,
    only_the_operator_changes_an_override_and_no_put_drops_it,
    a_svix_message_is_held_to_its_teams_retention,
);

async fn team_with(app: &App, name: &str, overrides: Value) -> Team {
    let team = app.team(name).await;
    app.api.patch(&team.path(""), overrides).await.expect(200);
    team
}

async fn until_it_has(app: &App, team: &Team, count: usize) {
    let (sql, events) = (app.sql().await, format!("outhook.events WHERE team_id = '{}'", team.id));
    until(&format!("{count} events"), async || sql.count(&events).await == count).await;
}

async fn each_team_keeps_its_events_for_its_own_time(engine: Engine) {
    let app = Site::new(engine).await.with("EXPIRE_AFTER", "1000d").start().await;
    let long = team_with(&app, "long", json!({"retain_for": "400d"})).await;
    let freed = team_with(&app, "freed", json!({"retain_for": "100years"})).await;
    let short = team_with(&app, "short", json!({"retain_for": "1d"})).await;
    let week = team_with(&app, "week", json!({"retain_for": "7d"})).await;
    let usual = app.team("usual").await;
    short.webhook_with("/off", json!({"disabled": true, "event_types": ["stuck"]})).await;
    short.publish("stuck", json!({})).await;
    short.publish_many(350).await;
    let keyed = json!({"type": "order.paid", "data": {}, "dedupe_key": "order-7"});
    let mut firsts = Vec::new();
    for team in [&long, &short, &freed, &week, &usual] {
        firsts.push(team.publish_event(keyed.clone()).await);
    }

    app.advance(2 * DAY);
    until_it_has(&app, &short, 1).await;
    until_it_has(&app, &week, 1).await;
    assert_ne!(short.publish_event(keyed.clone()).await, firsts[1], "its dedupe key is free again");
    app.advance(6 * DAY);
    until_it_has(&app, &week, 0).await;
    until_it_has(&app, &usual, 1).await;
    app.advance(23 * DAY);
    until_it_has(&app, &usual, 0).await;
    assert_eq!(app.api.post(&long.path("/events"), keyed).await.expect(200)["id"], firsts[0]);

    until_it_has(&app, &freed, 1).await;
    app.api.patch(&freed.path(""), json!({"retain_for": null})).await.expect(200);
    until_it_has(&app, &freed, 0).await;
    until_it_has(&app, &long, 1).await;
    app.advance(370 * DAY);
    until_it_has(&app, &long, 0).await;
    assert_eq!(short.deliveries("status=pending").await.len(), 1);
}

/// An event that lies among them shows when they are read again, once nothing else keeps it.
async fn what_a_team_keeps_for_longer_is_not_read_in_every_round(engine: Engine) {
    let app = Site::new(engine).await.with("RETAIN_FOR", "1m").start().await;
    let long = team_with(&app, "long", json!({"retain_for": "400d"})).await;
    let freed = team_with(&app, "freed", json!({"retain_for": "400d"})).await;
    let (usual, sql) = (app.team("usual").await, app.sql().await);
    freed.publish("order.paid", json!({})).await;
    for _ in 0..15 {
        long.publish_many(1000).await;
    }
    // The first jump begins a round, after which 15,000 kept rows put the next off by 150 s.
    for jump in [HOUR, 61 * SECOND] {
        usual.publish("order.paid", json!({})).await;
        // A round passes over what is not filed yet.
        until("their filing", async || sql.count("outhook.inbox").await == 0).await;
        app.advance(jump);
        until_it_has(&app, &usual, 0).await;
        app.api.patch(&freed.path(""), json!({"retain_for": null})).await.expect(200);
    }
    until_it_has(&app, &freed, 1).await;
    app.advance(5 * 60 * SECOND);
    until_it_has(&app, &freed, 0).await;
    until_it_has(&app, &long, 15_000).await;
}

async fn a_teams_own_limit_holds_up_and_down(engine: Engine) {
    let app = Site::new(engine).await.with("MAX_DESTINATIONS", "2").start().await;
    let (team, mut operator) = (app.team("acme").await, Guest::with_token(&app, OPERATOR_TOKEN).await);
    let page = format!("/console/teams/{}", team.id);
    for (own, limit) in [("1", 1), ("", 2), ("3", 3)] {
        let fields = [("max_destinations", own), ("retain_for", "")];
        assert_contains(&operator.submit(&format!("{page}/limits"), &fields).await, "Limits saved");
        team.pulled(json!({})).await;
        let refusal = app.api.post(&team.path("/webhooks"), json!({"kind": "pull", "name": "More"})).await;
        assert_contains(&refusal.expect(409).to_string(), &format!("at most {limit} "));
        assert_contains(&operator.read(&format!("{page}/webhooks")).await, &format!("{limit} of {limit}"));
    }
    let refusal = operator.post(&format!("{page}/limits"), &[("retain_for", "0d")]).await;
    assert_contains(&refusal.body, "Enter a time above zero");
}

async fn only_the_operator_changes_an_override_and_no_put_drops_it(engine: Engine) {
    let mut app =
        Site::new(engine).await.with("SVIX_API", "true").with("TOKEN", OPERATOR_TOKEN).start().await;
    let url = app.api.url("");
    app.set("URL", &url);
    let create = ["teams", "create", "Acme", "--external-id", "acme", "--retain-for", "7d"];
    app.run(&[&create[..], &["--max-destinations", "50"]].concat()).await.success();
    let team = Team::find(&app.api, &app.receiver, "acme").await;
    let overrides = async || {
        let team = app.api.get(&team.path("")).await.expect(200);
        json!([team["retain_for"], team["max_destinations"]])
    };

    let owner = app.member(&team.id, "owner", true).await;
    let mine = json!({"name": "Mine", "retain_for": "9d", "max_destinations": 9});
    owner.patch(&team.path(""), mine.clone()).await.expect(403);
    for path in [&team.path(""), "/v1/teams/ext:acme"] {
        owner.put(path, mine.clone()).await.expect(403);
        app.api.put(path, json!({"name": path})).await.expect(200);
    }
    app.api.put("/api/v1/app/acme", json!({"name": "Svix", "uid": "acme"})).await.expect(200);
    app.api.put("/api/v1/app/acme", mine).await.expect(422);
    for bad in [json!("0s"), json!("101years"), json!("soon"), json!(7)] {
        app.api.patch(&team.path(""), json!({"retain_for": bad})).await.expect(422);
    }
    for bad in [0, 1001, -1] {
        app.api.put("/v1/teams/ext:acme", json!({"name": "A", "max_destinations": bad})).await.expect(422);
    }
    assert_eq!(overrides().await, json!(["7d", 50]));

    app.api.put("/v1/teams/ext:acme", json!({"name": "Svix", "retain_for": null})).await.expect(200);
    let entry = app.api.list("/v1/audit?action=team.updated").await.remove(0);
    assert_eq!(entry["changes"], json!({"retain_for": {"from": "7d", "to": null}}));
    app.run(&["teams", "update", "ext:acme", "--unset", "max-destinations"]).await.success();
    assert_eq!(overrides().await, json!([null, null]));
}

async fn a_svix_message_is_held_to_its_teams_retention(engine: Engine) {
    let app = Site::new(engine).await.with("SVIX_API", "true").start().await;
    team_with(&app, "short", json!({"retain_for": "7d"})).await;
    team_with(&app, "long", json!({"retain_for": "400d"})).await;
    // The SDKs send 90 unasked.
    for (team, days, status) in [("short", 7, 202), ("short", 6, 422), ("long", 90, 202), ("long", 100, 422)]
    {
        let message = json!({"eventType": "order.paid", "payload": {}, "payloadRetentionPeriod": days});
        app.api.post(&format!("/api/v1/app/{team}/msg"), message).await.expect(status);
    }
}
