//! `ETag` and `If-Match`.
use super::acme;
use crate::harness::*;

#[track_caller]
fn tag(reply: Reply) -> String {
    assert!(reply.status < 300, "{reply:?}");
    reply.header("etag").expect("an ETag").into()
}

on_both_engines!(a_destination_changes_only_if_it_is_as_it_was_read);
async fn a_destination_changes_only_if_it_is_as_it_was_read(engine: Engine) {
    let (app, team) = acme(engine).await;
    let (path, whole) = (team.path("/webhooks/ext:mine"), json!({"kind": "pull", "name": "Mine"}));
    let matching = |tag: &str| app.api.with_header("if-match", tag);
    matching("*").put(&path, whole.clone()).await.expect(412);
    let first = tag(app.api.put(&path, whole.clone()).await);
    assert_eq!(tag(app.api.get(&path).await), first);

    let mut latest = tag(matching(&first).patch(&path, json!({"name": "Renamed"})).await);
    for (method, route, body) in [
        ("PATCH", "", json!({"disabled": true})),
        ("PUT", "", whole),
        ("POST", "/rotate-secret", json!({})),
        ("POST", "/rotate-token", json!({})),
    ] {
        let send =
            async |tag: &str| matching(tag).send(method, &format!("{path}{route}"), body.to_string()).await;
        assert_eq!(send(&first).await.expect(412)["error"]["code"], "precondition_failed");
        assert_eq!(tag(app.api.get(&path).await), latest);
        let next = tag(send(&format!("{first}, W/{latest}")).await);
        assert_ne!(std::mem::replace(&mut latest, next), latest);
    }
    matching("*").patch(&path, json!({})).await.expect(200);
    for stale in [&*first, "", "nonsense"] {
        matching(stale).delete(&path).await.expect(412);
    }
    matching(&latest).delete(&path).await.expect(204);
}

on_both_engines!(a_tag_follows_credentials_and_not_outhooks_own_notes);
async fn a_tag_follows_credentials_and_not_outhooks_own_notes(engine: Engine) {
    let (app, team) = acme(engine).await;
    let hook = team.webhook_with("/busy", json!({"headers": {"x-key": "one"}})).await;
    let first = tag(app.api.get(&hook.path).await);
    app.receiver.answer("/busy", Answer::reply(429, &[("retry-after", "600")], ""));
    team.publish("order.paid", json!({})).await;
    let held = "outhook.destinations WHERE held_until IS NOT NULL";
    until("it is held", async || app.sql().await.count(held).await == 1).await;

    let api = app.api.with_header("if-match", &first);
    assert_ne!(tag(api.patch(&hook.path, json!({"headers": {"x-key": "two"}})).await), first);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_tag_cannot_be_worked_out_without_the_key() {
    let mut app = App::start(Engine::Sqlite).await;
    let hook = app.team("acme").await.webhook_with("/orders", json!({"headers": {"x-key": "1234"}})).await;
    let mut tags = Vec::new();
    app.set("PREVIOUS_SECRET_KEY", SECRET_KEY);
    for key in ["A", "A", "B"] {
        app.set("SECRET_KEY", &format!("{}A=", key.repeat(42)));
        app.restart().await;
        tags.push(tag(app.api.get(&hook.path).await));
    }
    assert!(tags[0] == tags[1] && tags[1] != tags[2], "{tags:?}");
}

on_both_engines!(a_budget_rests_on_its_currency_and_a_plan_on_itself);
async fn a_budget_rests_on_its_currency_and_a_plan_on_itself(engine: Engine) {
    let (app, team) = acme(engine).await;
    let (plan, spend) = (team.path("/billing/plan"), team.path("/billing/spend"));
    let matching = |tag: &str| app.api.with_header("if-match", tag);
    let in_currency = |currency| json!({"billed": true, "currency": currency, "monthly_credit_minor": 0});
    let budget = json!({"budget_minor": 200, "pause_on_budget": true});
    let of_plan = tag(app.api.put(&plan, in_currency("USD")).await);
    let of_budget = tag(app.api.get(&spend).await);

    let changed = tag(matching(&of_plan).put(&plan, in_currency("KRW")).await);
    matching(&of_plan).put(&plan, in_currency("EUR")).await.expect(412);
    assert_eq!(tag(app.api.get(&plan).await), changed);
    matching(&of_budget).put(&spend, budget.clone()).await.expect(412);
    assert_eq!(app.api.get(&spend).await.expect(200)["budget_minor"], Value::Null);
    let saved = tag(matching(&tag(app.api.get(&spend).await)).put(&spend, budget).await);
    assert_eq!(tag(app.api.get(&spend).await), saved);
}
