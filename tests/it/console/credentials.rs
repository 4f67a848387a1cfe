//! Headers, authentication and certificates, as a customer sets them.
use super::browser::Browser;
use super::guest::{assert_lacks, href};
use super::{acme, hook_page, link, page};
use crate::harness::certificates::Identity;
use crate::harness::*;

#[tokio::test(flavor = "multi_thread")]
async fn moving_to_another_host_names_what_would_be_lost_and_takes_it_again() {
    let app = App::start(Engine::Sqlite).await;
    let team = app.team("acme").await;
    app.dns.set("new.receiver.test", &["127.0.0.1"]);
    let browser = Browser::start(&app, "en").await;
    browser.enter(&link(&team, "owner").await).await;
    browser.fill("Name", "Orders").await;
    browser.fill("URL", &app.receiver.url("/old")).await;
    browser.click("Format, event types and more").await;
    browser.click("Headers, authentication and certificates").await;
    browser.fill("Extra headers", "X-Shop-Token: first-value\nX-Other: second-value").await;
    browser.click("Basic").await;
    browser.fill("User name", "shop").await;
    browser.fill("Password", "sesame").await;
    browser.go("Add destination").await;
    browser.go("Orders").await;
    let html = browser.html().await;
    assert!(!html.contains("first-value") && !html.contains("sesame"));

    browser.fill("Name", "Renamed").await;
    browser.go("Save changes").await;
    browser.go("Send a test").await;
    let request = app.receiver.first("/old").await;
    assert_eq!(
        [request.header("x-shop-token"), request.header("authorization")],
        ["first-value", "Basic c2hvcDpzZXNhbWU="]
    );

    browser.fill("URL", &app.receiver.url("/new").replace("//", "//new.")).await;
    browser.go("Save changes").await;
    for words in
        ["Nothing is saved yet", "The header X-Shop-Token", "The header X-Other", "The password or secret"]
    {
        browser.assert_shows(words).await;
    }
    browser.fill("Extra headers", "X-Shop-Token: again\nX-Other:").await;
    browser.fill("Password", "sesame").await;
    browser.go("Save changes").await;
    browser.go("Send a test").await;
    let moved = app.receiver.first("/new").await;
    assert_eq!(
        [moved.header("x-shop-token"), moved.header("authorization")],
        ["again", request.header("authorization")]
    );
    assert!(!moved.headers.contains_key("x-other"));
}

#[tokio::test(flavor = "multi_thread")]
async fn certificates_and_keys_are_checked_shown_by_subject_and_removed() {
    let app = App::start(Engine::Sqlite).await;
    let (team, mut owner) = acme(&app).await;
    let auth = json!({"type": "oauth2", "token_url": app.receiver.url("/token"), "client_id": "shop", "client_secret": "sesame"});
    let hook = team.webhook_with("/orders", json!({"auth": auth})).await;
    let (path, own, other) =
        (hook_page(&team, &hook), Identity::new("Shop", None, |_| {}), Identity::new("Other", None, |_| {}));

    for (changes, says) in [
        (&[("auth.token_url", &*app.receiver.url("/elsewhere"))][..], "Enter this again"),
        (&[("headers", "Host: a")], "used for signing or framing"),
        (&[("headers", "no colon")], "as Name: value"),
        (&[("tls.client_certificate", &own.pem())], "Paste both"),
        (&[("tls.client_certificate", &own.pem()), ("tls.client_key", &other.key_pem())], "does not belong"),
    ] {
        let refused = owner.edit(&path, changes).await;
        assert!(refused.status == 422 && refused.body.contains(says), "{says}: {refused:?}");
    }
    let saved = owner
        .edit(&path, &[("tls.client_certificate", &own.pem()), ("tls.client_key", &own.key_pem())])
        .await;
    let shown = owner.follow(&saved).await.body;
    assert!(shown.contains("CN=Shop") && !shown.contains("PRIVATE KEY") && !shown.contains("sesame"));
    let saved = owner.edit(&path, &[("tls.remove", "on"), ("auth.type", "")]).await;
    assert_lacks(&owner.follow(&saved).await.body, "CN=Shop");
    assert!(app.api.get(&hook.path).await.expect(200)["auth"].is_null());

    let queue = [("kind", "sqs"), ("name", "Queue"), ("url", &app.receiver.url("/123456789012/orders"))];
    let key = [("auth.access_key_id", "AKIAEXAMPLE"), ("auth.secret_access_key", "sesame")];
    assert_contains(&owner.post(&page(&team, "webhooks"), &queue).await.body, "Fill in this field");
    let added = owner.submit(&page(&team, "webhooks"), &[&queue[..], &key].concat()).await;
    let saved = owner.edit(&href(&added, "Queue"), &[("name", "Orders")]).await;
    assert_contains(&owner.follow(&saved).await.body, "AKIAEXAMPLE");
}

#[tokio::test(flavor = "multi_thread")]
async fn an_edit_keeps_credentials_as_they_are_and_gives_an_error_before_a_warning() {
    let app = App::start(Engine::Sqlite).await;
    let team = app.team("acme").await;
    let basic = json!({"type": "basic", "username": "key_1", "password": ""});
    let oauth2 = json!({
        "type": "oauth2", "token_url": app.receiver.url("/token"),
        "client_id": "shop", "client_secret": "old", "scopes": ["read,write"],
    });
    let basic = team.webhook_with("/basic", json!({"auth": basic})).await;
    let oauth2 = team.webhook_with("/oauth2", json!({"auth": oauth2})).await;
    let browser = Browser::start(&app, "en").await;
    browser.enter(&link(&team, "owner").await).await;

    for (hook, label, typed, field, stored) in [
        (&basic, "User name", "key_2", "username", json!("key_2")),
        (&oauth2, "Client secret", "new", "scopes", json!(["read,write"])),
        (&oauth2, "Scopes", "read,write admin, audit", "scopes", json!(["read,write", "admin", "audit"])),
    ] {
        browser.open(&hook_page(&team, hook)).await;
        browser.click("Headers, authentication and certificates").await;
        browser.fill(label, typed).await;
        if label == "Scopes" {
            browser.go("Save changes").await;
            browser.assert_shows("Enter this again").await;
            browser.fill("Client secret", "new").await;
        }
        browser.go("Save changes").await;
        browser.assert_shows("Changes saved.").await;
        assert_eq!(app.api.get(&hook.path).await.expect(200)["auth"][field], stored);
    }

    browser.fill("URL", "http://other.receiver.test/").await;
    browser.go("Save changes").await;
    browser.assert_shows("Use a URL that starts with https.").await;
    assert_lacks(&browser.text().await, "Nothing is saved yet");
}
