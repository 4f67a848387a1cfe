//! Searching and choosing, with input as people type it.
use super::guest::{Guest, assert_lacks, between, href};
use super::{acme, hook_page, page};
use crate::harness::*;

#[tokio::test(flavor = "multi_thread")]
async fn events_and_deliveries_are_found_by_whatever_a_ticket_quotes() {
    let app = App::start(Engine::Sqlite).await;
    let (team, mut owner) = acme(&app).await;
    let unsent = team.publish("vm.up", json!({})).await;
    team.webhook("/orders").await;
    let event = json!({"type": "refund.made", "data": {}, "dedupe_key": "order-8812", "tags": ["kim"]});
    let event = team.publish_event(event).await;
    let delivery = text(&team.delivery_with(&event, "status", "delivered").await["id"]);
    team.publish_many(60).await;

    for query in [
        format!("deliveries?event_id=del_{delivery}"),
        format!("deliveries?event_id=+{delivery}+"),
        format!("deliveries?event_id={event}"),
        "deliveries?event_id=refund.made".into(),
        format!("events?dedupe_key={event}"),
        "events?dedupe_key=order-8812".into(),
        "events?tag=kim".into(),
        "events?type=refund.made".into(),
    ] {
        let shown = owner.read(&page(&team, &query)).await;
        assert!(shown.contains(">refund.made</a>") && !shown.contains(">order.paid</a>"), "{query}");
    }
    assert_contains(&owner.read(&page(&team, "deliveries?event_id=a+b")).await, "Nothing matches");
    let list = owner.read(&page(&team, &format!("events?dedupe_key={unsent}"))).await;
    assert_contains(&list, "Matched no destination");
    assert_contains(&owner.read(&href(&list, "vm.up")).await, "no destination took its type");

    let (list, mut pages) = (page(&team, "events"), Vec::new());
    let mut shown = owner.read(&format!("{list}?type=order.paid")).await;
    for words in ["Next page", "Next page", "Previous page", "Previous page"] {
        pages.push(between(&shown, "<td class=\"wide\">", "</td>").to_owned());
        shown = owner.read(&format!("{list}{}", href(&shown, words))).await;
        assert_lacks(&shown, "refund.made");
    }
    assert!(pages[1] == pages[3] && pages[0] != pages[1] && shown.contains(&pages[0]));

    app.api.patch(&team.path(""), json!({"name": "Acme Rockets"})).await.expect(200);
    let mut operator = Guest::with_token(&app, OPERATOR_TOKEN).await;
    assert_contains(&operator.read("/console/teams?find=rocket").await, "Acme Rockets");
}

#[tokio::test(flavor = "multi_thread")]
async fn event_types_are_picked_from_the_catalogue_and_a_misspelt_one_is_named() {
    let app = App::start(Engine::Sqlite).await;
    let (team, mut owner) = acme(&app).await;
    let (list, url) = (page(&team, "webhooks"), app.receiver.url("/orders"));
    for name in ["order.paid", "vm.up"] {
        let described = json!({"description": "It is **done**.", "example": {"order": 7}});
        app.api.put(&format!("/v1/event-types/{name}"), described).await.expect(201);
    }
    assert_contains(&owner.read(&page(&team, "event-types/vm.up")).await, "<strong>done</strong>");

    let fields = [("kind", "webhook"), ("name", "Orders"), ("url", &url), ("event_types:vm.up", "on")];
    let added = owner.submit(&list, &[&fields[..], &[("event_types", "order.payed")]].concat()).await;
    assert_contains(&added, "<code>order.payed</code> · Did you mean order.paid?");
    let path = href(&added, "Orders");
    let changes = [("event_types", ""), ("event_types:order.paid", "on"), ("rate_limit", "1,000")];
    let saved = owner.edit(&path, &changes).await;
    assert_lacks(&owner.follow(&saved).await.body, "not listed");
    let stored = &app.api.list(&team.path("/webhooks")).await[0];
    assert_eq!(json!([stored["event_types"], stored["rate_limit"]]), json!([["order.paid", "vm.up"], 1000]));
    assert_eq!(owner.edit(&path, &[("rate_limit", "1,5")]).await.status, 422);

    owner.submit(&format!("{path}/test"), &[("type", "order.paid")]).await;
    assert_eq!(app.receiver.first("/orders").await.json()["data"], json!({"order": 7}));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_chat_url_that_is_cut_or_has_text_after_it_is_refused() {
    let app = App::start(Engine::Sqlite).await;
    let (team, mut owner) = acme(&app).await;
    for (kind, url) in [
        ("slack", "https://hooks.slack.com/services/T1/B1"),
        ("slack", "https://hooks.slack.com/services/T1/B1/token (for ops)"),
        ("discord", "https://discord.com/api/webhooks/1/"),
    ] {
        let refused =
            owner.post(&page(&team, "webhooks"), &[("kind", kind), ("name", "Ops"), ("url", url)]).await;
        assert_contains(&refused.body, "up to its token, and nothing after it");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_plain_header_value_is_not_redacted_from_a_reply() {
    let app = App::start(Engine::Sqlite).await;
    let (team, mut owner) = acme(&app).await;
    let hook = team.webhook_with("/", json!({"headers": {"X-Env": "production", "X-Key": "sesame"}})).await;
    app.receiver.answer("/", Answer::reply(200, &[], "production is up, sesame"));
    assert_contains(
        &owner.submit(&format!("{}/test", hook_page(&team, &hook)), &[]).await,
        "production is up, [redacted]",
    );
}
