//! Forms that are saved after something else has changed what they show.
use super::browser::Browser;
use super::guest::{assert_lacks, between};
use super::open_form::OpenForm;
use super::{acme, bill, hook_page, link, page};
use crate::harness::certificates::Identity;
use crate::harness::*;

const SAVE: &str = "Save changes";

/// What a refusal says has changed.
#[track_caller]
fn changed(reply: &Reply) -> &str {
    assert_eq!(reply.status, 409, "{reply:?}");
    between(&reply.body, "changed while this page was open", "save again")
}

async fn describe(app: &App, name: &str, archived: bool) {
    let described = json!({"description": "It happened.", "archived": archived});
    assert!(app.api.put(&format!("/v1/event-types/{name}"), described).await.status < 300);
}

fn script(note: &str) -> String {
    format!("function handler(webhook) {{ return webhook }} // {note}")
}

#[tokio::test(flavor = "multi_thread")]
async fn the_back_button_brings_no_old_choice_into_a_fresh_page() {
    let app = App::start(Engine::Sqlite).await;
    let team = app.team("acme").await;
    for name in ["order.paid", "vm.up"] {
        describe(&app, name, false).await;
    }
    let hook = team.webhook_with("/orders", json!({"event_types": ["order.paid"]})).await;
    let browser = Browser::start(&app, "en").await;
    browser.enter(&link(&team, "owner").await).await;
    browser.open(&hook_page(&team, &hook)).await;
    // A page that listens for this is not kept whole, so going back draws it afresh.
    browser.run("addEventListener('unload', () => {})").await;
    browser.go("Send earlier events").await;

    let auth = json!({"type": "basic", "username": "shop", "password": "sesame"});
    let change =
        json!({"auth": auth, "disabled": true, "event_types": ["order.paid", "vm.up"], "retry": "stepped"});
    let mut expected = app.api.patch(&hook.path, change).await.expect(200);
    browser.back().await;
    browser.assert_shows("Authentication").await;
    browser.fill("Name", "Renamed").await;
    browser.go(SAVE).await;
    browser.assert_shows("Changes saved").await;
    let saved = app.api.get(&hook.path).await.expect(200);
    (expected["name"], expected["updated_at"]) = (json!("Renamed"), saved["updated_at"].clone());
    assert_eq!(saved, expected);
}

on_both_engines!(what_was_added_to_a_list_meanwhile_is_named_and_kept);
async fn what_was_added_to_a_list_meanwhile_is_named_and_kept(engine: Engine) {
    let app = App::start(engine).await;
    let (team, mut owner) = acme(&app).await;
    let lists = json!({"headers": {"x-old": "1"}, "event_types": ["a.old", "a.kept"], "channels": ["eu"]});
    let hook = team.webhook_with("/orders", lists).await;
    let form = OpenForm::on(&owner.read(&hook_page(&team, &hook)).await, SAVE);
    let added = json!({
        "headers": {"x-old": "1", "x-added": "2"}, "event_types": ["a.old", "a.kept", "a.added"],
        "channels": ["eu", "us"], "rate_limit": 5,
    });
    let before = app.api.patch(&hook.path, added).await.expect(200);

    let typed = [
        ("headers", "x-typed: 3"),
        ("event_types", "a.kept, a.typed"),
        ("channels", "eu, kr"),
        ("name", "New"),
    ];
    let refused = form.post(&mut owner, &typed).await;
    for words in ["Extra headers", "x-added", "Event types", "a.added", "Channels"] {
        assert_contains(changed(&refused), words);
    }
    assert_lacks(changed(&refused), "Rate limit");
    assert_eq!(app.api.get(&hook.path).await.expect(200), before);

    let form = OpenForm::on(&refused.body, SAVE);
    assert_eq!(form.value("headers"), "x-added:\r\nx-typed:");
    form.save(&mut owner, &[("headers", "x-added:\r\nx-typed: 3")]).await;
    let saved = app.api.get(&hook.path).await.expect(200);
    assert_eq!(
        json!(["name", "headers", "event_types", "channels", "rate_limit"].map(|field| &saved[field])),
        json!(["New", ["x-added", "x-typed"], ["a.kept", "a.added", "a.typed"], ["eu", "us", "kr"], 5])
    );
}

on_both_engines!(of_saves_at_one_moment_only_one_is_made);
async fn of_saves_at_one_moment_only_one_is_made(engine: Engine) {
    let app = App::start(engine).await;
    let (team, mut owner) = acme(&app).await;
    let hook = team.webhook("/orders").await;
    let form = OpenForm::on(&owner.read(&hook_page(&team, &hook)).await, SAVE);
    let mut tabs = tokio::task::JoinSet::new();
    for name in ["A", "B", "C", "D"] {
        let (form, mut tab) = (form.clone(), owner.clone());
        tabs.spawn(async move { form.post(&mut tab, &[("name", name)]).await.status });
    }
    assert_eq!(sorted(tabs.join_all().await), [303, 409, 409, 409]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_newer_script_is_shown_and_is_neither_replaced_nor_removed_unseen() {
    let app = Site::new(Engine::Sqlite).await.with("TRANSFORMATIONS", "true").start().await;
    let (team, mut owner) = acme(&app).await;
    let hook = team.webhook_with("/orders", json!({"transformation": script("old")})).await;
    let stored = async || text(&app.api.get(&hook.path).await.expect(200)["transformation"]);
    let shown = owner.read(&hook_page(&team, &hook)).await;
    let newer = script("newer\n");
    app.api.patch(&hook.path, json!({"transformation": newer})).await.expect(200);

    for button in ["Save script", "Remove script"] {
        assert_contains(changed(&OpenForm::on(&shown, button).post(&mut owner, &[]).await), &newer);
    }
    OpenForm::on(&owner.read(&hook_page(&team, &hook)).await, "Save script").save(&mut owner, &[]).await;
    assert_eq!(stored().await, newer);

    let refused =
        OpenForm::on(&shown, "Save script").post(&mut owner, &[("transformation", &script("typed"))]).await;
    assert_eq!(stored().await, newer);
    OpenForm::on(&refused.body, "Save script").save(&mut owner, &[]).await;
    assert_eq!(stored().await, script("typed"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_key_that_was_typed_for_one_host_is_not_saved_for_another() {
    let app = Site::new(Engine::Sqlite).await.with("TRANSFORMATIONS", "true").start().await;
    app.dns.set("new.receiver.test", &["127.0.0.1"]);
    let (team, mut owner) = acme(&app).await;
    let hook = team.webhook("/orders").await;
    let shown = owner.read(&hook_page(&team, &hook)).await;
    let url = app.receiver.url("/orders").replace("//", "//new.");
    let moved = app.api.patch(&hook.path, json!({"url": url})).await.expect(200);

    let own = Identity::new("Shop", None, |_| {});
    for (button, typed) in [
        (SAVE, &[("headers", "X-Key: sesame")][..]),
        (SAVE, &[("auth.type", "basic"), ("auth.username", "shop"), ("auth.password", "sesame")]),
        (SAVE, &[("tls.client_certificate", &own.pem()), ("tls.client_key", &own.key_pem())]),
        ("Save script", &[("transformation", &script("sesame"))]),
    ] {
        assert_contains(changed(&OpenForm::on(&shown, button).post(&mut owner, typed).await), &url);
    }
    assert_eq!(app.api.get(&hook.path).await.expect(200), moved);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_authority_and_a_client_certificate_are_replaced_apart() {
    let app = App::start(Engine::Sqlite).await;
    app.dns.set("new.receiver.test", &["127.0.0.1"]);
    let (team, mut owner) = acme(&app).await;
    let [old, new] = ["Old", "New"].map(|name| Identity::new(name, None, |_| {}));
    let tls = json!({"client_certificate": old.pem(), "client_key": old.key_pem()});
    let hook = team.webhook_with("/orders", json!({"tls": tls})).await;
    let (path, authority) = (hook_page(&team, &hook), Identity::authority("Private", None).pem());
    let subjects = async || {
        let tls = app.api.get(&hook.path).await.expect(200)["tls"].take();
        json!([tls["client_certificate"]["subject"], tls["ca"][0]["subject"]])
    };

    OpenForm::on(&owner.read(&path).await, SAVE).save(&mut owner, &[("tls.ca", &authority)]).await;
    assert_eq!(subjects().await, json!(["CN=Old", "CN=Private"]));
    let typed = [("tls.client_certificate", &*new.pem()), ("tls.client_key", &new.key_pem())];
    OpenForm::on(&owner.read(&path).await, SAVE).save(&mut owner, &typed).await;
    assert_eq!(subjects().await, json!(["CN=New", "CN=Private"]));

    let typed = [("url", &*app.receiver.url("/").replace("//", "//new.")), ("tls.ca", &authority)];
    let warned = OpenForm::on(&owner.read(&path).await, SAVE).post(&mut owner, &typed).await;
    assert_contains(&warned.body, "Certificates do not follow");
    OpenForm::on(&warned.body, SAVE).save(&mut owner, &[]).await;
    assert_eq!(subjects().await, json!([null, "CN=Private"]));
}

on_both_engines!(a_budget_that_was_typed_in_one_currency_is_not_saved_in_another);
async fn a_budget_that_was_typed_in_one_currency_is_not_saved_in_another(engine: Engine) {
    let app = App::start(engine).await;
    let (team, mut owner) = acme(&app).await;
    let spend = team.path("/billing/spend");
    bill(&team, "USD", 0).await;
    app.api.put(&spend, json!({"budget_minor": 10_000, "pause_on_budget": true})).await.expect(200);
    let form = OpenForm::on(&owner.read(&page(&team, "billing")).await, "Save budget");
    bill(&team, "KRW", 0).await;

    let refused = form.post(&mut owner, &[("budget", "200")]).await;
    assert_contains(changed(&refused), "Currency: KRW");
    assert_eq!(app.api.get(&spend).await.expect(200)["budget_minor"], Value::Null);
    let form = OpenForm::on(&refused.body, "Save budget");
    assert_eq!(form.value("budget"), "200");

    app.api.put(&spend, json!({"budget_minor": null, "pause_on_budget": false})).await.expect(200);
    let refused = form.post(&mut owner, &[("budget", "280,000")]).await;
    assert_contains(changed(&refused), "Pause at 100%: Off");
    OpenForm::on(&refused.body, "Save budget").save(&mut owner, &[]).await;
    let saved = app.api.get(&spend).await.expect(200);
    assert_eq!(json!([saved["budget_minor"], saved["pause_on_budget"]]), json!([280_000, false]));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_type_that_is_archived_meanwhile_stays_chosen_in_a_refused_form() {
    let app = App::start(Engine::Sqlite).await;
    let (team, mut owner) = acme(&app).await;
    for name in ["order.paid", "vm.up"] {
        describe(&app, name, false).await;
    }
    let hook = team.webhook_with("/orders", json!({"event_types": ["vm.up"]})).await;
    let edit = OpenForm::on(&owner.read(&hook_page(&team, &hook)).await, SAVE);
    let add = OpenForm::on(&owner.read(&page(&team, "webhooks")).await, "Add destination");
    describe(&app, "vm.up", true).await;

    let typed = [("name", ""), ("url", &*app.receiver.url("/orders")), ("event_types:vm.up", "on")];
    for (form, button) in [(edit, SAVE), (add, "Add destination")] {
        let refused = form.post(&mut owner, &typed).await;
        OpenForm::on(&refused.body, button).save(&mut owner, &[("name", "Machines")]).await;
    }
    let saved = app.api.list(&team.path("/webhooks")).await;
    assert_eq!(json!([saved[0]["event_types"], saved[1]["event_types"]]), json!([["vm.up"], ["vm.up"]]));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_secret_or_token_that_was_replaced_meanwhile_is_not_replaced_again() {
    let app = App::start(Engine::Sqlite).await;
    let (team, mut owner) = acme(&app).await;
    let hook = team.pulled(json!({})).await;
    let shown = owner.read(&hook_page(&team, &hook)).await;
    for (route, button, says) in [
        ("rotate-secret", "Rotate secret", "secret was rotated while"),
        ("rotate-token", "Replace token", "token was replaced while"),
    ] {
        app.api.post(&format!("{}/{route}", hook.path), json!({})).await.expect(200);
        let entries = app.api.list(&team.path("/audit")).await;
        let refused = OpenForm::on(&shown, button).post(&mut owner, &[]).await;
        let next = owner.follow(&refused).await.body;
        assert_contains(&next, says);
        assert_eq!(app.api.list(&team.path("/audit")).await, entries);
        let done = OpenForm::on(&next, button).post(&mut owner, &[]).await;
        assert_contains(&owner.follow(&done).await.body, r#"id="secret""#);
    }
}
