//! A customer sets up delivery into its own AWS.
use super::browser::Browser;
use super::{acme, hook_page, link, page};
use crate::aws::{Aws, OUTHOOK};
use crate::harness::*;

#[tokio::test(flavor = "multi_thread")]
async fn an_owner_pastes_the_trust_policy_into_aws_and_gets_events_there() {
    let mut site = Site::new(Engine::Sqlite).await;
    let aws = Aws::beside(&mut site).await;
    let app = site.start().await;
    let (team, mut owner) = acme(&app).await;
    until("the policy", async || owner.get(&page(&team, "webhooks")).await.body.contains(OUTHOOK)).await;
    let browser = Browser::start(&app, "en").await;
    browser.enter(&link(&team, "owner").await).await;
    browser.click("Amazon S3").await;
    assert!(!browser.offers("Bus or stream").await && !browser.offers("Role ARN").await);
    browser.click("Amazon Kinesis").await;
    browser.click("AWS role").await;
    assert!(!browser.offers("Access key ID").await);
    let policy = text(&browser.run("return document.getElementById('trust-policy').innerText").await);
    let arn = aws.create_role("events", &policy);
    for (label, value) in [
        ("Name", "Stream"),
        ("URL", &aws.url("")),
        ("Bus or stream", "orders"),
        ("Region", "eu-west-1"),
        ("Role ARN", "events"),
    ] {
        browser.fill(label, value).await;
    }
    browser.go("Add destination").await;
    browser.assert_shows("A role’s ARN looks like").await;
    browser.fill("Role ARN", &arn).await;
    browser.go("Add destination").await;
    browser.go("Stream").await;
    browser.assert_shows(&policy).await;
    browser.fill("URL", &aws.url("").replace("127.0.0.1", "receiver.test")).await;
    browser.go("Save changes").await;
    browser.assert_shows("http://receiver.test").await;

    let id = team.publish("order.paid", json!({})).await;
    assert_eq!(aws.wait_for("record", 1).await[0]["key"], id);
}

#[tokio::test(flavor = "multi_thread")]
async fn no_role_is_offered_while_outhook_has_no_identity() {
    let app = App::start(Engine::Sqlite).await;
    let (team, mut owner) = acme(&app).await;
    let auth = json!({"type": "aws", "access_key_id": "AKIA", "secret_access_key": "secret"});
    let hook = team.webhook_with("", json!({"kind": "eventbridge", "target": "orders", "auth": auth})).await;
    for path in [page(&team, "webhooks"), hook_page(&team, &hook)] {
        let body = owner.get(&path).await.body;
        assert!(body.contains("Session token") && !body.contains("Role ARN"), "{body}");
    }
    owner.edit(&hook_page(&team, &hook), &[("target", "refunds"), ("region", "eu-west-1")]).await;
    let saved = app.api.get(&hook.path).await.expect(200);
    assert_eq!([&saved["target"], &saved["region"], &saved["auth"]["type"]], ["refunds", "eu-west-1", "aws"]);
}
