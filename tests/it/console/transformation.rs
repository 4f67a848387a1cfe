//! Writing a destination's script in the console.
use super::browser::Browser;
use super::guest::Guest;
use super::{link, page};
use crate::harness::*;

const SCRIPT: &str = "function handler(webhook) {\n  webhook.payload = { note: '</textarea>' + webhook.eventType };\n  return webhook;\n}";

#[tokio::test(flavor = "multi_thread")]
async fn a_script_is_previewed_saved_and_removed() {
    let app = Site::new(Engine::Sqlite).await.with("TRANSFORMATIONS", "true").start().await;
    let team = app.team("acme").await;
    team.publish("order.paid", json!({})).await;
    let hook = team.webhook("/hook").await;
    let stored = async || app.api.get(&hook.path).await.expect(200)["transformation"].take();
    let browser = Browser::start(&app, "en").await;
    browser.enter(&link(&team, "owner").await).await;
    browser.open(&page(&team, &format!("webhooks/{}", hook.id))).await;
    assert!(!browser.text().await.contains("Save script"));

    browser.click("Add a script").await;
    browser.fill("Script", "\nfunction handler(webhook) {\n  return 1 1;\n}").await;
    browser.go("Save script").await;
    browser.assert_shows("line 3").await;
    for (statement, words) in
        [("throw 'broken'", "failed: broken"), ("return { cancel: true }", "would be cancelled")]
    {
        browser.fill("Script", &format!("function handler() {{ {statement} }}")).await;
        browser.go("Preview").await;
        browser.assert_shows(words).await;
    }
    browser.fill("Script", SCRIPT).await;
    browser.choose("Preview with", "order.paid").await;
    browser.fill("Name", "Renamed").await;
    browser.click("Headers, authentication and certificates").await;
    browser.fill("Extra headers", "X-Key: sesame").await;
    browser.go("Preview").await;
    browser.assert_shows(r#"{"note":"</textarea>order.paid"}"#).await;
    assert_ne!(app.api.get(&hook.path).await.expect(200)["name"], "Renamed");

    // Neither form has lost what was typed into it to the other's button.
    browser.go("Save changes").await;
    browser.assert_shows("Changes saved.").await;
    let saved = app.api.get(&hook.path).await.expect(200);
    assert!(saved["name"] == "Renamed" && saved["headers"].to_string().contains("X-Key"), "{saved}");
    assert_eq!(stored().await, Value::Null);
    browser.go("Save script").await;
    browser.go("Save changes").await;
    assert_eq!(stored().await, SCRIPT);
    browser.click("Show the script").await;
    browser.click("Remove script").await;
    browser.assert_shows("Remove the script?").await;
    assert_eq!(stored().await, SCRIPT);
    browser.go("Remove script").await;
    assert_eq!(browser.complaints().await, [Value::Null; 0]);
    assert_eq!((stored().await, app.receiver.connections()), (Value::Null, 0));
}

#[tokio::test(flavor = "multi_thread")]
async fn the_card_shows_only_where_it_applies() {
    let mut app = Site::new(Engine::Sqlite).await.with("TRANSFORMATIONS", "true").start().await;
    let team = app.team("acme").await;
    let scripted = team.webhook_with("/hook", json!({"transformation": SCRIPT})).await;
    let [scripted, plain, slack] = [scripted, team.webhook("/plain").await, team.slack("token").await]
        .map(|it| page(&team, &format!("webhooks/{}", it.id)));
    let mut owner = Guest::with_link(&app, &link(&team, "owner").await).await;
    let mut member = Guest::with_link(&app, &link(&team, "member").await).await;
    assert!(!owner.get(&slack).await.body.contains("card-transformation"));
    let read = member.get(&scripted).await.body;
    assert_contains(&read, "This destination has a script");
    assert!(!read.contains("function handler") && !read.contains("/transformation"), "{read}");
    for action in ["transformation", "transformation/preview"] {
        assert_eq!(member.post(&format!("{scripted}/{action}"), &[]).await.status, 403);
    }
    assert_contains(&owner.get(&format!("{plain}?lang=ko")).await.body, "스크립트 추가");

    app.set("TRANSFORMATIONS", "false");
    app.restart().await;
    assert!(!owner.get(&plain).await.body.contains("card-transformation"));
    assert_contains(&owner.get(&format!("{scripted}?lang=en")).await.body, "switched off");
    assert!(!owner.submit(&format!("{scripted}/transformation"), &[]).await.contains("card-transformation"));
}
