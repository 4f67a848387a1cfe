//! What forms make of what people type.
use super::guest::{Guest, between};
use super::{bill, link, page};
use crate::harness::*;

async fn korean_owner(app: &App, team: &Team) -> Guest {
    Guest::with_link(app, &link(team, "owner").await).await.in_korean()
}

/// The message that stands beside a field.
#[track_caller]
fn error_at<'a>(reply: &'a Reply, field: &str) -> &'a str {
    assert_eq!(reply.status, 422, "{reply:?}");
    between(&reply.body, &format!(r#"id="{field}-help" role="alert">"#), "</p>")
}

#[tokio::test(flavor = "multi_thread")]
async fn a_refused_destination_keeps_what_was_typed_and_says_why_in_korean() {
    let app = Site::new(Engine::Sqlite).await.with("MAX_DESTINATIONS", "1").start().await;
    let team = app.team("acme").await;
    let mut owner = korean_owner(&app, &team).await;
    let url = app.receiver.url("/orders");
    let good = [("kind", "webhook"), ("name", "주문"), ("url", &url), ("event_types", "order.*")];

    for (kind, field, typed, says) in [
        ("webhook", "name", "", "입력하세요"),
        ("webhook", "name", &"가".repeat(65), "64자"),
        ("webhook", "url", "receiver.test", "전체 URL"),
        ("webhook", "url", "http://receiver.test/", "https로 시작"),
        ("webhook", "url", "https://me@receiver.test/", "user@"),
        ("webhook", "url", "https://receiver.test/#top", "뒷부분"),
        ("webhook", "url", "https://127.0.0.2/", "공개 주소"),
        ("webhook", "event_types", "order..paid", "접두사"),
        ("slack", "url", &url, "Slack URL은"),
        ("discord", "url", &url, "Discord URL은"),
    ] {
        let reply = owner
            .post(&page(&team, "webhooks"), &[&good[..], &[("kind", kind), (field, typed)]].concat())
            .await;
        assert!(error_at(&reply, field).contains(says), "{typed}: {}", error_at(&reply, field));
        let kept = if kind == "webhook" && !typed.contains('@') { typed } else { "" };
        assert!(reply.body.contains(&format!(r#"name="{field}" value="{kept}""#)));
        assert!(reply.body.contains(&format!(r#"value="{kind}" checked"#)));
    }

    owner.submit(&page(&team, "webhooks"), &good).await;
    let full = owner.post(&page(&team, "billing/webhooks"), &good).await;
    assert!(
        full.status == 409
            && full.body.contains("더 추가할 수 없습니다")
            && full.body.contains(r#"value="주문""#)
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_budget_is_typed_in_the_teams_currency() {
    let app = App::start(Engine::Sqlite).await;
    for (currency, typed, minor, refused, says) in [
        ("USD", " $1,000.5 ", 100_050, "10,50", "1,000.50"),
        ("KRW", "50,000", 50_000, "500.5", "정수를 숫자로"),
        ("KWD", "1.234", 1234, "-1", "1,000.50"),
    ] {
        let team = app.team(currency).await;
        let (mut owner, billing) = (korean_owner(&app, &team).await, page(&team, "billing"));
        let has_tab = async |owner: &mut Guest| {
            owner.get(&billing).await.body.contains(&format!(r#"href="{billing}""#))
        };
        assert!(!has_tab(&mut owner).await);
        bill(&team, currency, 0).await;
        assert!(has_tab(&mut owner).await);

        let saved =
            async || app.api.get(&team.path("/billing/spend")).await.expect(200)["budget_minor"].as_i64();
        owner.submit(&billing, &[("budget", typed)]).await;
        assert!(error_at(&owner.post(&billing, &[("budget", refused)]).await, "budget").contains(says));
        assert_eq!(saved().await, Some(minor));
        owner.submit(&billing, &[("budget", "")]).await;
        assert_eq!(saved().await, None);
    }
}

/// The edit form's hidden record of what it began with.
fn shown_values(page: &Reply) -> String {
    between(&page.body, r#"name="shown" value=""#, "\"").replace("&amp;", "&")
}

#[tokio::test(flavor = "multi_thread")]
async fn saving_undoes_nothing_that_changed_while_the_form_was_open() {
    let app = App::start(Engine::Sqlite).await;
    let team = app.team("acme").await;
    let hook = team.webhook_with("/old", json!({"rate_limit": 5})).await;
    let mut owner = korean_owner(&app, &team).await;
    let path = page(&team, &format!("webhooks/{}", hook.id));
    let shown = shown_values(&owner.get(&path).await);

    let (old, new) = (app.receiver.url("/old"), app.receiver.url("/new"));
    app.api.patch(&hook.path, json!({"url": new, "disabled": true})).await.expect(200);
    owner
        .submit(&path, &[("shown", &shown), ("name", "Renamed"), ("url", &old), ("format", "standard")])
        .await;
    let saved = app.api.get(&hook.path).await.expect(200);
    let fields = ["name", "url", "disabled", "rate_limit"].map(|field| &saved[field]);
    assert_eq!(json!(fields), json!(["Renamed", new, true, null]));
}

on_both_engines!(editing_keeps_what_the_form_does_not_show);
async fn editing_keeps_what_the_form_does_not_show(engine: Engine) {
    let app = App::start(engine).await;
    let team = app.team("acme").await;
    let slack = team.slack("private-token").await;
    let hook = team
        .webhook_with("/orders", json!({"headers": {"x-key": "private-value"}, "external_id": "a"}))
        .await;
    let mut owner = korean_owner(&app, &team).await;

    let (path, url) = (page(&team, &format!("webhooks/{}", hook.id)), app.receiver.url("/orders"));
    let began_with = shown_values(&owner.get(&path).await);
    let fields = [
        ("shown", began_with.as_str()),
        ("name", "New"),
        ("headers", "x-key:"),
        ("url", &url),
        ("format", "standard"),
        ("event_types", "order.*, vm.up"),
        ("rate_limit", "5"),
    ];
    for (typed, says) in [("fast", "정수"), ("0", "100,000")] {
        let reply = owner.post(&path, &[&fields[..], &[("rate_limit", typed)]].concat()).await;
        assert!(error_at(&reply, "rate_limit").contains(says));
    }
    let shown = owner.submit(&path, &fields).await;
    assert!(!shown.contains("private-value") && !shown.contains(hook.secret()));
    let saved = app.api.get(&hook.path).await.expect(200);
    let fields = ["name", "event_types", "rate_limit", "format", "external_id"].map(|field| &saved[field]);
    assert_eq!(json!(fields), json!(["New", ["order.*", "vm.up"], 5, null, "a"]));

    let shown =
        owner.submit(&page(&team, &format!("webhooks/{}", slack.id)), &[("name", "Ops"), ("url", "")]).await;
    assert!(!shown.contains("private-token"));
    team.publish("order.paid", json!({})).await;
    app.receiver.first("/services/T1/B1/private-token").await;
    assert_eq!(app.receiver.first("/orders").await.header("x-key"), "private-value");
}

on_both_engines!(failures_are_paged_and_leave_the_panel_after_fourteen_days);
async fn failures_are_paged_and_leave_the_panel_after_fourteen_days(engine: Engine) {
    let app = super::impatient(engine).await;
    let team = app.team("acme").await;
    let hook = super::stepped(&team, "/orders", "Orders").await;
    app.receiver.answer("/", Answer::status(500));
    team.publish_many(30).await;
    team.settled().await;
    let rows = |reply: &Reply| reply.body.matches(">order.paid</a>").count();

    app.advance(13 * DAY);
    let mut operator = Guest::with_token(&app, OPERATOR_TOKEN).await;
    let first = operator.get(&page(&team, "failed")).await;
    let second = operator
        .get(&page(&team, &format!("failed?cursor={}", between(&first.body, "?cursor=", "\""))))
        .await;
    assert_eq!((rows(&first), rows(&second)), (25, 5));
    let overview = operator.get("/console/overview").await.body;
    assert!(overview.contains(&page(&team, &format!("webhooks/{}", hook.id))), "{overview}");

    app.advance(DAY + MINUTE);
    let mut operator = Guest::with_token(&app, OPERATOR_TOKEN).await;
    assert_eq!(rows(&operator.get(&page(&team, "failed")).await), 0);
    assert_eq!(rows(&operator.get(&page(&team, "deliveries?status=failed&period=336")).await), 0);
    assert_eq!(rows(&operator.get(&page(&team, "deliveries?status=failed&period=720")).await), 25);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_operator_adds_a_team_an_account_and_a_key() {
    let app = App::start(Engine::Sqlite).await;
    let mut operator = Guest::with_token(&app, OPERATOR_TOKEN).await;

    let team = [("name", "Acme Ltd"), ("external_id", "acme")];
    operator.submit("/console/teams", &team).await;
    assert!(operator.post("/console/teams", &team).await.body.contains("already has this external ID"));
    assert!(operator.get("/console/teams?find=acme").await.body.contains("Acme Ltd"));
    assert!(operator.get("/console/teams?find=globex").await.body.contains("Nothing matches"));

    assert!(
        error_at(&operator.post("/console/accounts", &[("email", "kim")]).await, "email").contains("name@")
    );
    operator.submit("/console/accounts", &[("email", "kim@example.com"), ("verified", "on")]).await;
    assert_eq!(app.api.list("/v1/accounts").await[0]["verified"], true);

    let shown = operator.submit("/console/keys", &[("name", "Grafana"), ("scope", "monitor")]).await;
    let token = between(&shown, r#"id="secret">"#, "<");
    assert_eq!(app.api.with_token(token).get("/v1/me").await.expect(200)["scope"], "monitor");
    assert!(!operator.get("/console/keys").await.body.contains(token));
    let id = text(&app.api.list("/v1/keys").await[0]["id"]);
    operator.submit(&format!("/console/keys/{id}/delete"), &[]).await;
    app.api.with_token(token).get("/v1/me").await.expect(401);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_pending_delivery_says_what_it_waits_for() {
    let app = App::start(Engine::Sqlite).await;
    app.receiver.answer("/moved", Answer::status(301));
    app.receiver.answer("/busy", Answer::reply(429, &[("retry-after", "600")], ""));
    let mut operator = Guest::with_token(&app, OPERATOR_TOKEN).await;

    for (name, waiting_for, says, health) in [
        ("moved", "backoff", ["The next retry", "redirects are not followed"], "Failing"),
        ("busy", "retry_after", ["The pause that the receiver asked for", "answered 429"], "On hold"),
        ("off", "disabled", ["The destination to be enabled", "No attempts yet"], "Disabled"),
    ] {
        let team = app.team(name).await;
        let hook = team.webhook_with(&format!("/{name}"), json!({"disabled": name == "off"})).await;
        let event = team.publish("order.paid", json!({})).await;
        let delivery = team.delivery_with(&event, "waiting_for", waiting_for).await;
        let shown = operator.get(&page(&team, &format!("deliveries/{}", text(&delivery["id"])))).await.body;
        assert!(says.iter().all(|words| shown.contains(words)), "{shown}");
        // The chart counts a delivery once it is filed.
        until("it is filed", async || app.sql().await.count("outhook.inbox").await == 0).await;
        let shown = operator.get(&page(&team, &format!("webhooks/{}", hook.id))).await.body;
        assert!(
            shown.contains(&format!(">{health}</span>")) && shown.contains("Pending</dt><dd>1<"),
            "{shown}"
        );
    }
}
