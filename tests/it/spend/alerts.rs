//! When alerts and pauses are raised, and how they arrive.
use super::{ALERT, billed_team, checked, start_in_january};
use crate::harness::*;
use futures_util::future::join_all;

on_both_engines!(
    a_plan_that_cannot_be_read_holds_up_no_other,
    each_threshold_is_raised_once,
    an_alert_stays_raised_after_its_event_is_deleted,
    racing_reports_and_leaders_raise_no_alert_twice,
    the_operator_hears_of_each_pause_and_resume,
    each_new_pause_is_announced,
    the_pause_sequence_outlives_a_restore,
    a_new_period_starts_from_nothing,
    a_team_that_is_not_billed_is_left_alone,
    an_alert_arrives_signed_and_readable,
    a_pause_stops_no_delivery,
    teams_with_different_periods_are_checked_together,
);

async fn each_threshold_is_raised_once(engine: Engine) {
    let (mut app, _) = start_in_january(Site::new(engine).await).await;
    let team = billed_team(&app, "acme").await;
    let records = json!([
        {"id": "a", "category": "traffic", "amount_minor": 3000},
        {"id": "b", "category": "compute", "amount_minor": 3999.5},
        {"id": "c", "category": "platform_fee", "amount_minor": 900_000},
        {"id": "d", "category": "flat_rate_cdn", "amount_minor": 900_000},
        {"id": "e", "category": "operator_credit", "amount_minor": -700_000},
    ]);
    team.report(records.clone()).await.expect(202);
    assert_eq!(team.spend().await["spend_minor"], 4999);
    assert!(team.alerts(&app).await.is_empty());

    team.use_compute("f", "0.5").await;
    assert_eq!(team.alerts(&app).await, [[10_000, 50, 5000]]);

    app.restart().await;
    app.advance(10 * MINUTE);
    team.report(records).await.expect(202);
    team.use_compute("f", 0.5).await;
    team.set_budget(10_000, false).await;
    assert_eq!(team.alerts(&app).await, [[10_000, 50, 5000]]);

    team.use_compute("g", 9000).await;
    let all_three = [[10_000, 50, 5000], [10_000, 75, 14_000], [10_000, 100, 14_000]];
    assert_eq!(team.alerts(&app).await, all_three);
    assert_eq!(team.spend().await["paused"], false);

    team.set_budget(20_000, false).await;
    assert_eq!(team.alerts(&app).await[3..], [[20_000, 50, 14_000]]);
    team.set_budget(10_000, false).await;
    assert_eq!(team.alerts(&app).await.len(), 4);
}

async fn an_alert_stays_raised_after_its_event_is_deleted(engine: Engine) {
    let (app, _) = start_in_january(Site::new(engine).await).await;
    let team = billed_team(&app, "acme").await;
    team.use_compute("a", 7000).await;
    assert_eq!(team.alerts(&app).await.len(), 1);

    app.api.patch(&team.path(""), json!({"retain_for": "1d"})).await.expect(200);
    app.advance(2 * DAY);
    let events = team.path("/events");
    until("retention to delete the alert", async || app.api.list(&events).await.is_empty()).await;
    team.use_compute("a", 7000).await;
    team.use_compute("b", 1).await;
    assert!(team.alerts(&app).await.is_empty());
    assert_eq!(team.spend().await["spend_minor"], 5001);
}

async fn racing_reports_and_leaders_raise_no_alert_twice(engine: Engine) {
    let partitions = if engine == Engine::Postgres { "2" } else { "1" };
    let (mut app, _) = start_in_january(Site::new(engine).await.with("PARTITIONS", partitions)).await;
    let other = app.serve().await;
    let team = billed_team(&app, "acme").await;
    let there = team.through(&other.api);

    let ids: Vec<_> = (0..40).map(|n| n.to_string()).collect();
    join_all(ids.iter().flat_map(|id| [&team, &there].map(|team| team.use_compute(id, "175.000001")))).await;
    assert_eq!(team.alerts(&app).await, [[10_000, 50, 5000]]);

    app.server.terminate().await;
    there.use_compute("after the handover", 2500).await;
    assert_eq!(there.alerts(&app).await, [[10_000, 50, 5000], [10_000, 75, 7500]]);
}

async fn the_operator_hears_of_each_pause_and_resume(engine: Engine) {
    let site =
        Site::new(engine).await.without("ALLOW_NETWORKS").with("OPERATOR_ALLOW_NETWORKS", "127.0.0.1/32");
    let (app, _) = start_in_january(site).await;
    Team::find(&app.api, &app.receiver, "outhook").await.webhook("/operator").await;
    let (team, _bystander) = (billed_team(&app, "acme").await, billed_team(&app, "other").await);
    let own_receiver = json!({"kind": "webhook", "name": "Mine", "url": app.receiver.url("/")});
    app.api.post(&team.path("/webhooks"), own_receiver).await.expect(422);

    let expect = async |sequence: usize, paused: bool| {
        let notices = app.receiver.wait_for("/operator", sequence).await;
        let notice = notices[sequence - 1].json();
        let number = |place: usize| notices[place - 1].json()["data"]["sequence"].as_i64().unwrap();
        assert_eq!(notice["type"], if paused { "outhook.team.paused" } else { "outhook.team.resumed" });
        assert_eq!(
            notice["data"],
            json!({"team_id": team.id, "external_id": "acme", "sequence": number(sequence)})
        );
        assert!(sequence == 1 || number(sequence) > number(sequence - 1));
        assert_eq!(team.spend().await["paused"], paused);
        let listed: Vec<_> =
            app.api.list("/v1/teams?paused=true").await.iter().map(|t| text(&t["id"])).collect();
        assert_eq!(listed, Vec::from_iter(paused.then(|| team.id.clone())));
    };
    team.set_budget(10_000, true).await;
    team.use_compute("a", 16_000).await;
    expect(1, true).await;
    team.set_budget(12_000, true).await;
    checked(&app).await;
    expect(1, true).await;
    team.set_budget(20_000, true).await;
    expect(2, false).await;
    team.use_compute("b", 6000).await;
    expect(3, true).await;
    team.set_budget(20_000, false).await;
    expect(4, false).await;
    team.set_budget(20_000, true).await;
    expect(5, true).await;
    app.advance(31 * DAY);
    expect(6, false).await;
}

async fn each_new_pause_is_announced(engine: Engine) {
    let (app, _) = start_in_january(Site::new(engine).await).await;
    let team = billed_team(&app, "acme").await;
    team.set_budget(10_000, true).await;
    for (id, amount, alerts) in [("a", 12_000, 3), ("refund", -500, 3), ("again", 501, 4), ("more", 1, 4)] {
        team.use_compute(id, amount).await;
        assert_eq!(team.alerts(&app).await.len(), alerts, "{id}");
    }
    assert_eq!(team.alerts(&app).await[3], [10_000, 100, 10_001]);
}

async fn the_pause_sequence_outlives_a_restore(engine: Engine) {
    let (app, _) = start_in_january(Site::new(engine).await).await;
    let (team, operator) =
        (billed_team(&app, "acme").await, Team::find(&app.api, &app.receiver, "outhook").await);
    team.use_compute("a", 12_000).await;
    for _ in 0..2 {
        team.set_budget(10_000, true).await;
        checked(&app).await;
        // As a backup from before the pause has it.
        let restore =
            "UPDATE outhook.billing SET paused = FALSE, pause_on_budget = FALSE, pause_sequence = 0";
        app.sql().await.execute(restore).await;
    }
    let mut pauses = operator.events_of("outhook.team.paused").await;
    pauses.sort_by_key(|event| text(&event["id"]));
    assert!(pauses[1]["data"]["sequence"].as_i64() > pauses[0]["data"]["sequence"].as_i64(), "{pauses:?}");
}

async fn a_new_period_starts_from_nothing(engine: Engine) {
    let (app, year) = start_in_january(Site::new(engine).await).await;
    let at = |day_and_time: &str| format!("{year}-{day_and_time}Z");
    let team = billed_team(&app, "acme").await;
    team.set_plan(json!({"period_start_day": 31})).await.expect(200);
    app.advance_to(at("02-27T12:00:00").parse().unwrap());
    let dated =
        |id, time| json!({"id": id, "category": "traffic", "amount_minor": 7000, "occurred_at": at(time)});
    team.report(json!([dated("before", "01-30T23:59:59.999"), dated("first", "01-31T00:00:00")]))
        .await
        .expect(202);
    assert_eq!(team.spend().await["period_start"], at("01-31T00:00:00"));
    assert_eq!(team.alerts(&app).await, [[10_000, 50, 5000]]);

    app.advance(DAY);
    team.report(json!([dated("late", "02-27T23:59:59"), dated("early", "03-31T00:00:00")])).await.expect(202);
    let spend = team.spend().await;
    assert_eq!((&spend["period_start"], &spend["spend_minor"]), (&json!(at("02-28T00:00:00")), &json!(0)));
    assert_eq!(team.alerts(&app).await[1..], [[10_000, 75, 12_000], [10_000, 100, 12_000]]);

    team.use_compute("again", 7001).await;
    assert_eq!(team.alerts(&app).await[..2], [[10_000, 50, 5000], [10_000, 50, 5001]]);

    // Usage dated ahead is checked when its period comes, with no report to prompt it.
    app.advance_to(at("03-31T00:00:01").parse().unwrap());
    checked(&app).await;
    let starts = team.events_of(ALERT).await;
    assert!(starts.iter().any(|event| event["data"]["period_start"] == at("03-31T00:00:00")));
}

async fn a_team_that_is_not_billed_is_left_alone(engine: Engine) {
    let (app, _) = start_in_january(Site::new(engine).await).await;
    let team = app.team("acme").await;
    team.set_budget(10_000, true).await;
    team.use_compute("a", 50_000).await;
    assert!(team.alerts(&app).await.is_empty());
    let spend = team.spend().await;
    assert_eq!((&spend["budget_minor"], &spend["paused"]), (&json!(10_000), &json!(false)));

    team.set_plan(json!({})).await.expect(200);
    assert_eq!(team.alerts(&app).await.len(), 3);
    assert_eq!(team.spend().await["paused"], true);
    team.set_plan(json!({"billed": false})).await.expect(200);
    checked(&app).await;
    assert_eq!(team.spend().await["paused"], false);
}

async fn an_alert_arrives_signed_and_readable(engine: Engine) {
    let app = Site::new(engine).await.with("PUBLIC_URL", "https://hooks.example.com").start().await;
    for (currency, digits, spend) in [("USD", 2, "$50.00"), ("KRW", 0, "₩5,000"), ("KWD", 3, "KWD 5.000")] {
        let team = billed_team(&app, currency).await;
        team.set_plan(json!({"currency": currency})).await.expect(200);
        team.set_budget(10_000, false).await;
        let hook = team.webhook(&format!("/{currency}")).await;
        team.slack(currency).await;
        team.discord(currency).await;
        team.use_compute("a", 7000).await;

        let request = app.receiver.first(&format!("/{currency}")).await;
        assert!(request.is_signed_with(hook.secret()));
        let data = json!({
            "period_start": team.spend().await["period_start"],
            "threshold": 50,
            "budget_minor": 10_000,
            "spend_minor": 5000,
            "currency": currency,
            "currency_minor_digits": digits,
        });
        assert_eq!((&request.json()["type"], &request.json()["data"]), (&json!(ALERT), &data));

        let page = format!("https://hooks.example.com/console/teams/{}/billing", team.id);
        let slack = app.receiver.first(&format!("/services/T1/B1/{currency}")).await.json();
        assert!(text(&slack["blocks"][1]["text"]["text"]).contains(spend), "{slack}");
        assert!(slack.to_string().contains(&format!("<{page}|")), "{slack}");
        let discord = app.receiver.first(&format!("/api/v10/webhooks/1/{currency}")).await.json();
        assert!(text(&discord["embeds"][0]["description"]).contains(spend), "{discord}");
        assert_eq!(discord["embeds"][0]["url"], page);
    }
}

async fn teams_with_different_periods_are_checked_together(engine: Engine) {
    let (app, year) = start_in_january(Site::new(engine).await).await;
    let mut teams = Vec::new();
    for (start_day, amount) in [(2, 7000), (2, 6999), (3, 12_000), (4, 12_000), (2, 12_000)] {
        let team = billed_team(&app, &format!("team-{}", teams.len())).await;
        team.set_plan(json!({"period_start_day": start_day})).await.expect(200);
        let at = format!("{year}-01-05T00:00:00Z");
        let record = json!({"id": "a", "category": "compute", "amount_minor": amount, "occurred_at": at});
        team.report(json!([record])).await.expect(202);
        teams.push(team);
    }
    app.api.delete(&teams.pop().unwrap().path("")).await.expect(204);
    app.advance(2 * DAY);

    let mut counts = Vec::new();
    for team in &teams {
        counts.push(team.alerts(&app).await.len());
    }
    assert_eq!(counts, [1, 0, 3, 0]);
    assert_eq!(app.sql().await.count("outhook.events").await, 4);
}

async fn a_pause_stops_no_delivery(engine: Engine) {
    let app = App::start(engine).await;
    let team = billed_team(&app, "acme").await;
    team.set_budget(1, true).await;
    team.use_compute("a", 2001).await;
    until("the pause", async || team.spend().await["paused"] == true).await;

    team.webhook("/orders").await;
    let event = team.publish("order.paid", json!({})).await;
    team.delivery_with(&event, "status", "delivered").await;
}

async fn a_plan_that_cannot_be_read_holds_up_no_other(engine: Engine) {
    let (app, _) = start_in_january(Site::new(engine).await).await;
    let (odd, plain) = (billed_team(&app, "odd").await, billed_team(&app, "plain").await);
    let damage =
        format!("UPDATE outhook.billing SET currency = 'ZZZ', check_at = 0 WHERE team_id = '{}'", odd.id);
    app.sql().await.execute(&damage).await;
    plain.use_compute("half", 7000).await;
    assert_eq!(plain.alerts(&app).await, [[10_000, 50, 5000]]);
}

#[tokio::test]
async fn usage_that_waits_for_its_team_leaves_connections_for_the_others() {
    let app = App::start(Engine::Postgres).await;
    let (busy, other, sql) = (billed_team(&app, "busy").await, app.team("other").await, app.sql().await);
    checked(&app).await;
    sql.begin().await;
    sql.execute(&format!("SELECT FROM outhook.billing WHERE team_id = '{}' FOR UPDATE", busy.id)).await;

    let ids = Vec::from_iter((0..32).map(|id| id.to_string()));
    let reports = futures_util::future::join_all(ids.iter().map(|id| busy.use_compute(id, 100)));
    let meanwhile = async {
        app.until_a_lock_is_awaited().await;
        other.webhook("/hook").await;
        sql.execute("COMMIT").await;
    };
    tokio::join!(reports, meanwhile);
    assert_eq!(busy.spend().await["spend_minor"], 1200);
}
