//! The billing routes: their shapes, their refusals, and who may call them.
use super::{billed_team, checked, start_in_january};
use crate::harness::*;

on_both_engines!(
    settings_and_plan_read_back_exactly,
    a_refusal_names_the_field_and_stores_nothing,
    amounts_add_up_exactly,
    the_currency_is_fixed_once_a_period_has_usage,
    a_new_currency_clears_the_budget,
    each_caller_has_its_own_rights,
);

async fn settings_and_plan_read_back_exactly(engine: Engine) {
    let (app, year) = start_in_january(Site::new(engine).await).await;
    let team = app.team("acme").await;
    team.webhook("/").await;
    let (spend, plan) = (team.path("/billing/spend"), team.path("/billing/plan"));
    let settings = |budget, pause| json!({"budget_minor": budget, "pause_on_budget": pause, "thresholds": [50, 75, 100]});
    assert_eq!(app.api.get(&spend).await.expect(200), settings(None, false));
    let unbilled =
        json!({"billed": false, "currency": "USD", "monthly_credit_minor": 0, "period_start_day": 1});
    assert_eq!(app.api.get(&plan).await.expect(200), unbilled);

    for (sent, kept) in [(Some(0), None), (None, None), (Some(700), Some(700))] {
        let saved = app.api.put(&spend, json!({"budget_minor": sent, "pause_on_budget": true})).await;
        assert_eq!(saved.expect(200), settings(kept, true));
        assert_eq!(app.api.get(&spend).await.expect(200), settings(kept, true));
    }
    let won = json!({"billed": true, "currency": "KRW", "monthly_credit_minor": 5, "period_start_day": 15});
    assert_eq!(app.api.put(&plan, won.clone()).await.expect(200), won);
    assert_eq!(app.api.get(&plan).await.expect(200), won);
    let status = json!({
        "period_start": format!("{}-12-15T00:00:00Z", year - 1),
        "period_end": format!("{year}-01-15T00:00:00Z"),
        "spend_minor": 0,
        "budget_minor": 700,
        "currency": "KRW",
        "currency_minor_digits": 0,
        "paused": false,
    });
    assert_eq!(team.spend().await, status);
}

async fn a_refusal_names_the_field_and_stores_nothing(engine: Engine) {
    let (app, _) = start_in_january(Site::new(engine).await).await;
    let team = billed_team(&app, "acme").await;
    let refused = |reply: Reply, field: &str| {
        let error = reply.expect(422)["error"].take();
        assert_eq!(error["field"], field, "{error}");
        text(&error["message"])
    };
    let put = async |settings| app.api.put(&team.path("/billing/spend"), settings).await;
    for budget in [json!(-1), json!(1.5), json!("5"), json!(i64::MAX)] {
        refused(put(json!({"budget_minor": budget, "pause_on_budget": false})).await, "budget_minor");
    }
    refused(put(json!({"pause_on_budget": false})).await, "budget_minor");
    refused(put(json!({"budget_minor": 5})).await, "pause_on_budget");
    refused(put(json!({"budget_minor": 5, "pause_on_budget": true, "thresholds": [1]})).await, "thresholds");
    for (old, value) in [("webhook_url", json!("https://example.com")), ("webhook_secret", Value::Null)] {
        for settings in [json!({"budget_minor": 5, "pause_on_budget": true, old: value}), json!({old: value})]
        {
            assert!(refused(put(settings).await, old).contains("/webhooks"));
        }
    }
    for (field, value) in [
        ("currency", json!("XYZ")),
        ("monthly_credit_minor", json!(-1)),
        ("period_start_day", json!(0)),
        ("period_start_day", json!(32)),
    ] {
        refused(team.set_plan(json!({field: value})).await, field);
    }
    let good = json!({"id": "good", "category": "compute", "amount_minor": 9000});
    for (field, value) in [
        ("id", json!("")),
        ("id", json!("a\0")),
        ("category", json!("storage")),
        ("amount_minor", json!("0.0000001")),
        ("amount_minor", json!(1e16)),
        ("amount_minor", json!("0".repeat(200_000))),
        ("occurred_at", json!("yesterday")),
    ] {
        let mut bad = good.clone();
        bad[field] = value;
        refused(team.report(json!([good, bad])).await, &format!("records[1].{field}"));
    }
    team.report(json!(vec![good; 1001])).await.expect(413);
    let huge = (0..1000).map(|n| json!({"id": n.to_string(), "category": "compute", "amount_minor": 1e15}));
    refused(team.report(huge.collect()).await, "records");

    let spend = team.spend().await;
    assert_eq!((&spend["spend_minor"], &spend["budget_minor"]), (&json!(0), &json!(10_000)));
}

async fn amounts_add_up_exactly(engine: Engine) {
    let (app, _) = start_in_january(Site::new(engine).await).await;
    let (team, other) = (app.team("acme").await, app.team("other").await);
    let record =
        |id: usize, amount| json!({"id": id.to_string(), "category": "traffic", "amount_minor": amount});
    let tenths = (0..10).chain([0]).map(|id| record(id, 0.1));
    assert_eq!(team.report(tenths.collect()).await.expect(202), json!({"accepted": 10, "duplicates": 1}));
    assert_eq!(team.spend().await["spend_minor"], 1);

    // A float would round this up to 10^15.
    let body =
        r#"{"records": [{"id": "big", "category": "compute", "amount_minor": 999999999999999.999999}]}"#;
    app.api.send("POST", &team.path("/billing/usage"), body).await.expect(202);
    team.use_compute("correction", -999_999_999_999_990_i64).await;
    assert_eq!(team.spend().await["spend_minor"], 10);
    app.advance(DAY);
    team.use_compute("the last millionth", 1e-6).await;
    assert_eq!(team.spend().await["spend_minor"], 11);
    team.use_compute("refund", "-50").await;
    assert_eq!(team.spend().await["spend_minor"], 0);

    other.use_compute("0", 3).await;
    assert_eq!(other.spend().await["spend_minor"], 3);
    assert_eq!(team.report(json!([])).await.expect(202), json!({"accepted": 0, "duplicates": 0}));
}

async fn the_currency_is_fixed_once_a_period_has_usage(engine: Engine) {
    let (app, _) = start_in_january(Site::new(engine).await).await;
    let team = billed_team(&app, "acme").await;
    team.report(json!([{"id": "a", "category": "platform_fee", "amount_minor": 5}])).await.expect(202);
    assert_eq!(team.set_plan(json!({"currency": "EUR"})).await.expect(409)["error"]["field"], "currency");
    team.set_plan(json!({"monthly_credit_minor": 1})).await.expect(200);

    app.advance(20 * DAY);
    team.set_plan(json!({"currency": "EUR", "period_start_day": 15})).await.expect(409);
    app.advance(20 * DAY);
    assert_eq!(team.set_plan(json!({"currency": "EUR"})).await.expect(200)["currency"], "EUR");
}

async fn a_new_currency_clears_the_budget(engine: Engine) {
    let (app, _) = start_in_january(Site::new(engine).await).await;
    let team = billed_team(&app, "acme").await;
    team.set_budget(10_000, true).await;
    team.use_compute("january", 20_000).await;
    until("the pause", async || team.spend().await["paused"] == true).await;
    assert_eq!(
        team.set_plan(json!({"monthly_credit_minor": 1})).await.expect(200).get("cleared_budget"),
        None
    );

    app.advance(40 * DAY);
    let reply = team.set_plan(json!({"currency": "KRW"})).await.expect(200);
    assert_eq!(reply["cleared_budget"], json!({"budget_minor": 10_000, "currency": "USD"}));
    team.use_compute("february", 50_000).await;
    checked(&app).await;
    let spend = team.spend().await;
    assert_eq!((&spend["budget_minor"], &spend["paused"]), (&Value::Null, &json!(false)));
    assert_eq!(team.set_plan(json!({"currency": "KRW"})).await.expect(200).get("cleared_budget"), None);
}

async fn each_caller_has_its_own_rights(engine: Engine) {
    let app = App::start(engine).await;
    let (team, other) = (app.team("acme").await, app.team("other").await);
    let key = async |scope| {
        let key = app.api.post("/v1/keys", json!({"name": scope, "scope": scope})).await.expect(201);
        app.api.with_token(&text(&key["token"]))
    };
    // Reading, setting the budget, setting the plan, reporting usage.
    for (api, [read, budget, plan, usage]) in [
        (app.api.clone(), [200, 200, 200, 202]),
        (app.member(&team.id, "owner", true).await, [200, 200, 403, 403]),
        (app.member(&team.id, "billing", true).await, [200, 200, 403, 403]),
        (app.member(&team.id, "member", true).await, [200, 403, 403, 403]),
        (app.member(&team.id, "owner", false).await, [200, 403, 403, 403]),
        (app.member(&other.id, "owner", true).await, [404; 4]),
        (key("publish").await, [403, 403, 403, 202]),
        (key("monitor").await, [403; 4]),
        (app.api.anonymous(), [401; 4]),
    ] {
        for route in ["spend", "plan", "status"] {
            api.get(&team.path(&format!("/billing/{route}"))).await.expect(read);
        }
        let settings = json!({"budget_minor": 1, "pause_on_budget": false});
        api.put(&team.path("/billing/spend"), settings).await.expect(budget);
        team.through(&api).set_plan(json!({})).await.expect(plan);
        team.through(&api).report(json!([])).await.expect(usage);
    }
}
