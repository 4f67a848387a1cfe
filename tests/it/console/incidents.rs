//! Suspending, bulk actions and the audit log, in the console.
use super::guest::{Guest, assert_lacks};
use super::{acme, bill, hook_page, link, page};
use crate::harness::*;

const LONG_AGO: &str = "2020-01-01T00:00";

#[tokio::test(flavor = "multi_thread")]
async fn the_operator_suspends_counts_cancels_and_resumes() {
    let app = App::start(Engine::Sqlite).await;
    let (team, mut owner) = acme(&app).await;
    team.publish_many(2).await;
    let path = hook_page(&team, &team.webhook("/orders").await);
    let mut operator = Guest::with_token(&app, OPERATOR_TOKEN).await;
    assert_contains(
        &operator.post("/console/incidents", &[("team", "nobody")]).await.body,
        "No team has this ID",
    );
    assert_contains(&operator.submit("/console/incidents", &[("team", "acme")]).await, ">acme</a>");
    assert_contains(&owner.read(&page(&team, "events")).await, "Sending is suspended");

    let question = owner.read(&format!("{path}/replay?since={LONG_AGO}")).await;
    assert_contains(&question, "Send 2 earlier events?");
    assert_contains(&owner.confirm(&question).await, "2 deliveries are queued, and will wait");
    team.publish("order.wrong", json!({})).await;
    let cancel = format!("/console/incidents/cancel?since={LONG_AGO}&types=order.wrong");
    let question = operator.read(&cancel).await;
    assert_contains(&question, "Cancel 1 pending delivery?");
    app.advance(SECOND);
    team.publish("order.wrong", json!({})).await;
    assert_contains(&operator.confirm(&question).await, "Cancelled 1 delivery.");
    assert_contains(&operator.read("/console/incidents/cancel?since=").await, "Fill in this field");
    for path in ["/console/incidents", &cancel, "/console/audit"] {
        assert_eq!(owner.get(path).await.status, 403, "{path}");
    }

    let resumed = operator.submit("/console/incidents/resume", &[("team", &team.id)]).await;
    assert_contains(&resumed, "Nothing is suspended");
    team.settled().await;
    assert_eq!(app.receiver.count("/orders"), 3);
    assert_contains(&operator.read("/console/audit").await, "deliveries.cancelled");
    assert_contains(&owner.read(&page(&team, "audit?action=webhook.replayed")).await, "count: 2");
    let mut member = Guest::with_link(&app, &link(&team, "member").await).await;
    assert_lacks(&member.read(&page(&team, "events")).await, "Audit log");
    assert_eq!(member.get(&page(&team, "audit")).await.status, 403);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_operator_is_told_of_a_hold_and_ends_it() {
    let app = App::start(Engine::Sqlite).await;
    let (team, mut owner) = acme(&app).await;
    app.run(&["restored"]).await.success();
    let mut operator = Guest::with_token(&app, OPERATOR_TOKEN).await;
    for path in ["/console/overview", "/console/incidents"] {
        let shown = operator.read(path).await;
        assert_contains(&shown, "This database was restored");
        assert_contains(&shown, "Age of the data");
    }
    let mut korean = Guest::with_token(&app, OPERATOR_TOKEN).await.in_korean();
    assert_contains(&korean.read("/console/incidents").await, "복원된 데이터베이스");
    let for_members = owner.read(&page(&team, "events")).await;
    assert_contains(&for_members, "Sending is suspended");
    assert_lacks(&for_members, "restored");

    let timed = operator.post("/console/incidents", &[("until", "2999-01-01T00:00")]).await;
    assert_contains(&timed.body, "cannot end by itself");
    assert_contains(&operator.submit("/console/incidents/resume", &[]).await, "Nothing is suspended");
}

/// The routes that take a form are counted in the router's source, so a new one cannot be left out.
#[tokio::test(flavor = "multi_thread")]
async fn each_form_that_changes_something_is_audited() {
    const UNAUDITED: [&str; 7] = ["sign-in", "sign-out", "link", "test", "preview", "retry", "try"];
    let app = Site::new(Engine::Sqlite).await.with("TRANSFORMATIONS", "true").start().await;
    let team = app.team("acme").await;
    bill(&team, "USD", 0).await;
    team.publish_event(json!({"type": "order.missed", "data": {}, "tags": ["user:42"]})).await;
    let hook = team.webhook_with("/orders", json!({"disabled": true})).await;
    let event = team.publish_many(2).await.remove(0);
    let delivery = text(&team.delivery_with(&event, "status", "pending").await["id"]);
    let (own, pulled) = (hook_page(&team, &hook), hook_page(&team, &team.pulled(json!({})).await));
    let key = app.api.post("/v1/keys", json!({"name": "Old", "scope": "monitor"})).await.expect(201);
    Guest::with_link(&app, &super::guest::staff_link(&app, "viewer", json!({})).await).await;
    let new = [("kind", "pull"), ("name", "New")];
    let forms = [
        (page(&team, "webhooks"), &new[..]),
        (page(&team, "billing/webhooks"), &new),
        (page(&team, "billing"), &[("budget", "5")]),
        (own.clone(), &[("name", "Renamed")]),
        (format!("{own}/rotate-secret"), &[]),
        (format!("{pulled}/rotate-token"), &[]),
        (
            format!("{own}/transformation"),
            &[("transformation", "function handler(webhook) { return webhook }")],
        ),
        (format!("{pulled}/filter"), &[("filter", r#"{"data": {"order": 1}}"#)]),
        (format!("{own}/replay"), &[("since", LONG_AGO), ("count", "9")]),
        (page(&team, "failed"), &[("destination", &hook.id), ("count", "9")]),
        (page(&team, &format!("deliveries/{delivery}/cancel")), &[]),
        ("/console/incidents".into(), &[]),
        ("/console/incidents/cancel".into(), &[("since", LONG_AGO), ("count", "9")]),
        ("/console/incidents/resume".into(), &[]),
        (format!("{own}/delete"), &[]),
        (page(&team, "erase"), &[("tag", "user:42"), ("count", "9")]),
        (page(&team, "limits"), &[("retain_for", "7d")]),
        ("/console/teams".into(), &[("name", "Globex")]),
        ("/console/staff/end".into(), &[("email", "viewer@example.com")]),
        ("/console/accounts".into(), &[("email", "kim@example.com")]),
        ("/console/keys".into(), &[("name", "New"), ("scope", "monitor")]),
        (format!("/console/keys/{}/delete", text(&key["id"])), &[]),
    ];
    assert_eq!(
        include_str!("../../../src/console/mod.rs").matches("post(").count(),
        forms.len() + UNAUDITED.len()
    );

    let mut operator = Guest::with_token(&app, OPERATOR_TOKEN).await;
    for (path, fields) in forms {
        let before = app.api.list("/v1/audit").await.len();
        operator.submit(&path, fields).await;
        assert_eq!(app.api.list("/v1/audit").await.len(), before + 1, "{path}");
    }
}
