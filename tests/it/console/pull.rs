//! A pull destination's life in the console, with the fields that are folded away.
use super::browser::Browser;
use super::guest::Guest;
use super::{link, page};
use crate::harness::*;

#[tokio::test(flavor = "multi_thread")]
async fn a_pull_destination_is_added_edited_and_given_a_new_token() {
    let app = App::start(Engine::Sqlite).await;
    let team = app.team("acme").await;
    let browser = Browser::start(&app, "en").await;
    let shown = async |id: &str| {
        text(&browser.run(&format!("return document.getElementById('{id}').textContent")).await)
    };
    let is_live = async |token: &str| app.api.with_token(token).get("/v1/me").await.status != 401;
    browser.enter(&link(&team, "owner").await).await;
    browser.fill("Name", "Laptop").await;
    browser.fill("URL", "typed before the kind was chosen").await;
    browser.click("Pull").await;
    browser.click("Format, event types and more").await;
    browser.fill("Channels", "eu, project-7").await;
    browser.click("Deliver in order").await;
    browser.go("Add destination").await;
    let token = shown("token").await;
    assert!(is_live(&token).await && shown("secret").await.starts_with("whsec_"));
    browser.reload().await;
    assert!(!browser.html().await.contains(&token));
    let refusal = Guest::with_link(&app, &link(&team, "member").await)
        .await
        .post("/console/sign-in", &[("token", &token)])
        .await;
    assert!(refusal.status == 422 && refusal.body.contains("cannot open the console"), "{refusal:?}");

    let added = app.api.list(&team.path("/webhooks")).await.remove(0);
    assert_eq!(
        json!([added["kind"], added["channels"], added["ordered"]]),
        json!(["pull", ["eu", "project-7"], true])
    );
    let path = format!("webhooks/{}", text(&added["id"]));
    let route = team.path(&format!("/{path}"));
    app.api.patch(&route, json!({"description": "two\nlines"})).await.expect(200);
    browser.open(&page(&team, &path)).await;
    browser.go("Send a test").await;
    browser.assert_shows("The next pull gets it.").await;
    let pulled = app.api.with_token(&token).post(&format!("{route}/pull"), json!({})).await.expect(200);
    assert_contains(&text(&pulled["items"][0]["body"]), "outhook.test");
    browser.click("Deliver in order").await;
    browser.go("Save changes").await;
    let edited = app.api.get(&route).await.expect(200);
    assert_eq!(
        json!([edited["channels"], edited["ordered"], edited["description"]]),
        json!([added["channels"], null, "two\nlines"])
    );

    browser.click("Replace token").await;
    browser.go("Replace token").await;
    assert!(!is_live(&token).await && is_live(&shown("secret").await).await);
}
