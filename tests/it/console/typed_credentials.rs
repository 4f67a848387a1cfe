//! A form that comes back has all that was typed, but for the credentials.
use super::guest::assert_lacks;
use super::open_form::OpenForm;
use super::{acme, hook_page, page};
use crate::harness::*;

const KEY: &str = "-----BEGIN PRIVATE KEY-----\nsesame\n-----END PRIVATE KEY-----";
const AGAIN: &str = "Enter this again";

#[tokio::test(flavor = "multi_thread")]
async fn a_refused_form_asks_for_each_credential_again_and_keeps_the_rest() {
    let app = App::start(Engine::Sqlite).await;
    let (team, mut owner) = acme(&app).await;
    let hook = team.webhook("/orders").await;
    let add = OpenForm::on(&owner.read(&page(&team, "webhooks")).await, "Add destination");
    let edit = OpenForm::on(&owner.read(&hook_page(&team, &hook)).await, "Save changes");
    let kept = [("name", ""), ("description", "For orders"), ("auth.username", "shop")];

    for (form, button) in [(&add, "Add destination"), (&edit, "Save changes")] {
        for (field, typed, left) in [
            ("auth.password", "sesame", ""),
            ("auth.client_secret", "sesame", ""),
            ("auth.token_url", "https://login.test/token?key=sesame", ""),
            ("headers", "X-Key: sesame\nsesame\nBearer sesame:1", "X-Key:"),
            ("tls.client_key", KEY, ""),
            ("tls.client_certificate", KEY, ""),
            ("tls.ca", KEY, ""),
            ("url", "https://receiver.test/?token=sesame", ""),
            ("url", "https://shop:sesame@receiver.test/", ""),
            ("url", "https://hooks.slack.com/services/T1/B1/sesame", ""),
            ("url", "hooks.slack.com/services/T1/B1/sesame (for ops)", ""),
            ("url", "http://discord.com/api/webhooks/1/sesame", ""),
        ] {
            let refused = form.post(&mut owner, &[&kept[..], &[(field, typed)]].concat()).await;
            assert_lacks(&refused.body, "sesame");
            assert_eq!((refused.status, refused.body.matches(AGAIN).count()), (422, 1), "{typed}");
            let again = OpenForm::on(&refused.body, button);
            assert_eq!(
                [field, "description", "auth.username"].map(|name| again.value(name)),
                [left, "For orders", "shop"]
            );
        }
    }
    for typed in [
        [("kind", "sqs"), ("auth.secret_access_key", "sesame")],
        [("kind", "slack"), ("url", "https://hooks.slak.test/services/T1/B1/sesame")],
    ] {
        let refused = add.post(&mut owner, &typed).await;
        assert_contains(&refused.body, AGAIN);
        assert_lacks(&refused.body, "sesame");
    }
    assert_lacks(&owner.post("/console/sign-in", &[("token", "sesame")]).await.body, "sesame");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_warning_holds_no_credential_and_warns_again_of_one_that_is_then_left_out() {
    let app = App::start(Engine::Sqlite).await;
    app.dns.set("new.receiver.test", &["127.0.0.1"]);
    let (team, mut owner) = acme(&app).await;
    let auth = json!({"type": "basic", "username": "shop", "password": "old"});
    let hook = team.webhook_with("/orders", json!({"auth": auth, "headers": {"x-key": "old"}})).await;
    let form = OpenForm::on(&owner.read(&hook_page(&team, &hook)).await, "Save changes");

    let url = app.receiver.url("/orders").replace("//", "//new.");
    let warned = form.post(&mut owner, &[("url", &url), ("auth.password", "sesame")]).await.body;
    assert_contains(&warned, "The header x-key");
    assert_lacks(&warned, "sesame");
    let warned = OpenForm::on(&warned, "Save changes").post(&mut owner, &[]).await.body;
    assert_contains(&warned, "The password or secret does not follow");
}
