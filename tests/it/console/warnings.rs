//! What pages say about settings that will not do what their owner expects.
use super::guest::Guest;
use super::{bill, link, page};
use crate::harness::*;

#[tokio::test(flavor = "multi_thread")]
async fn the_billing_page_shows_the_periods_end_and_a_plan_that_waits() {
    let app = App::start(Engine::Sqlite).await;
    let team = app.team("acme").await;
    let (mut owner, billing) =
        (Guest::with_link(&app, &link(&team, "owner").await).await, page(&team, "billing"));
    owner.submit(&billing, &[("budget", "100")]).await;
    let plan =
        json!({"billed": true, "currency": "KRW", "monthly_credit_minor": 5000, "from": "next_period"});
    app.api.put(&team.path("/billing/plan"), plan).await.expect(200);
    assert_contains(&owner.read(&page(&team, "webhooks")).await, &format!(r#"href="{billing}""#));
    for (language, words) in [
        ("en", ["This period runs through", "A new plan begins", "budget will be cleared", "₩5,000"]),
        ("ko", ["(UTC)까지입니다", "새 요금제가 적용됩니다", "예산이 해제됩니다", "₩5,000"]),
    ] {
        let shown = owner.get(&format!("{billing}?lang={language}")).await.body;
        words.into_iter().for_each(|words| assert_contains(&shown, words));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cleared_budget_is_explained_until_another_is_saved() {
    let app = App::start(Engine::Sqlite).await;
    let team = app.team("acme").await;
    let (mut owner, billing) =
        (Guest::with_link(&app, &link(&team, "owner").await).await, page(&team, "billing"));
    bill(&team, "USD", 0).await;
    owner.submit(&billing, &[("budget", "100")]).await;
    bill(&team, "KRW", 0).await;

    assert_contains(&owner.get(&billing).await.body, "budget of $100.00 was cleared");
    assert_contains(&owner.get(&format!("{billing}?lang=ko")).await.body, "예산($100.00)이 해제");
    assert!(!owner.submit(&billing, &[("budget", "150,000")]).await.contains("$100.00"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_chat_url_under_kind_webhook_is_masked_and_the_right_kind_is_named() {
    let app = App::start(Engine::Sqlite).await;
    for (service, url) in [
        ("Slack", "https://hooks.slack.com/services/T1/B1/private-token"),
        ("Discord", "https://discord.com/api/webhooks/1/private-token"),
    ] {
        let team = app.team(service).await;
        let (mut owner, list) =
            (Guest::with_link(&app, &link(&team, "owner").await).await, page(&team, "webhooks"));
        let advice = format!("choosing the kind {service}");
        let right = [("kind", &*service.to_lowercase()), ("name", "Right"), ("url", url)];
        assert!(!owner.submit(&list, &right).await.contains(&advice));

        let added = owner.submit(&list, &[("kind", "webhook"), ("name", "Wrong"), ("url", url)]).await;
        let id = text(&app.api.list(&team.path("/webhooks")).await[0]["id"]);
        let own = owner.get(&format!("{list}/{id}")).await.body;
        assert_contains(&own, r#"name="url" value="""#);
        for body in [added, own] {
            assert_contains(&body, &advice);
            assert!(!body.contains("private-token"));
        }
        assert_contains(&owner.get(&format!("{list}?lang=ko")).await.body, &format!("{service} 항목을 선택"));
    }
}
