//! A browser has one person at a time.
use super::guest::{Guest, account, path_of, token_of};
use super::{link, link_with, page};
use crate::harness::*;

async fn paste(browser: &mut Guest, token: &str) {
    browser.get("/console/sign-in").await;
    assert_eq!(browser.post("/console/sign-in", &[("token", token)]).await.status, 303);
}

on_both_engines!(another_persons_link_ends_what_came_before);
async fn another_persons_link_ends_what_came_before(engine: Engine) {
    let app = App::start(engine).await;
    let (acme, globex) = (app.team("acme").await, app.team("globex").await);
    let mut elsewhere = Guest::with_link(&app, &link(&acme, "owner").await).await;
    for bobs_team in [&globex, &acme] {
        let mut browser = Guest::with_link(&app, &link(&acme, "owner").await).await;
        let (mut old_cookie, bobs) = (browser.clone(), link(bobs_team, "member").await);
        let asked = browser.read(path_of(&bobs)).await;
        assert_eq!(browser.post("/console/link", &[("token", "ohk_dead")]).await.status, 410);
        assert!(browser.is_signed_in().await, "neither a look at a link nor a dead one ends anything");

        browser.enter(&bobs).await;
        assert!(!browser.get(&page(&acme, "webhooks")).await.body.contains("owner@example.com"));
        assert!(!old_cookie.is_signed_in().await);
        browser.csrf.clone_from(&old_cookie.csrf);
        let left_open = browser.post(&page(&acme, "billing"), &[("budget", "5")]).await;
        assert_eq!(left_open.header("location"), Some("/console/sign-in"));
        browser.submit("/console/sign-out", &[]).await;
        assert!(!browser.is_signed_in().await);
        assert_contains(&asked, "signs out owner@example.com");
    }
    assert!(elsewhere.is_signed_in().await);
}

on_both_engines!(the_audit_log_names_whoever_signed_in_last);
async fn the_audit_log_names_whoever_signed_in_last(engine: Engine) {
    let app = App::start(engine).await;
    let team = app.team("acme").await;
    let key = app.api.post("/v1/keys", json!({"name": "Support", "scope": "operator"})).await.expect(201);
    let who_saves = async |browser: &mut Guest, budget| {
        browser.read(&page(&team, "billing")).await;
        browser.submit(&page(&team, "billing"), &[("budget", budget)]).await;
        app.api.list("/v1/audit").await[0].to_string()
    };

    let mut browser = Guest::with_token(&app, OPERATOR_TOKEN).await;
    let mut first_key = browser.clone();
    paste(&mut browser, &text(&key["token"])).await;
    assert!(!first_key.is_signed_in().await);

    browser.enter(&link(&team, "owner").await).await;
    assert_eq!(browser.get("/console/keys").await.status, 403, "a customer is left with no key");
    assert_contains(&who_saves(&mut browser, "5").await, "owner@example.com");

    let mut customer = browser.clone();
    paste(&mut browser, &text(&key["token"])).await;
    assert!(!customer.is_signed_in().await);
    assert_contains(&who_saves(&mut browser, "6").await, "Support");
}

on_both_engines!(one_persons_sessions_work_side_by_side_and_end_together);
async fn one_persons_sessions_work_side_by_side_and_end_together(engine: Engine) {
    let app = App::start(engine).await;
    let (acme, globex) = (app.team("acme").await, app.team("globex").await);
    let (person, token) = account(&app, true, &[]).await;
    let own_link = async |team: &Team, embed: bool| {
        let body = json!({"email": person["email"], "role": "owner", "embed": embed});
        text(&team.api.post(&team.path("/console-links"), body).await.expect(201)["url"])
    };
    let (mut browser, mut tabs) = (Guest::new(&app), Vec::new());
    for team in [&acme, &acme, &globex] {
        browser.enter(&own_link(team, false).await).await;
        tabs.push((team, browser.csrf.clone()));
    }
    let (in_frame, _) = browser.enter(&own_link(&globex, true).await).await;
    paste(&mut browser, &text(&token["token"])).await;

    for (budget, (team, csrf)) in ["5", "6", "7"].into_iter().zip(tabs) {
        browser.csrf = csrf;
        assert_contains(&browser.submit(&page(team, "billing"), &[("budget", budget)]).await, "Budget saved");
    }
    let mut old_cookies = browser.clone();
    old_cookies.read(&in_frame).await;
    browser.submit("/console/sign-out", &[]).await;
    assert!(!old_cookies.is_signed_in().await);
    assert_eq!(old_cookies.get(&in_frame).await.status, 403);
}

on_both_engines!(frames_and_tabs_end_each_others_sessions);
async fn frames_and_tabs_end_each_others_sessions(engine: Engine) {
    let app = App::start(engine).await;
    let team = app.team("acme").await;
    let embedded = async |role| link_with(&team, role, json!({"embed": true})).await;
    for mut browser in [Guest::new(&app), Guest::without_cookies(&app)] {
        let (first, _) = browser.enter(&embedded("owner").await).await;
        let mut first_frame = browser.clone();
        browser.enter(&embedded("owner").await).await;
        first_frame.read(&first).await;
        browser.enter(&embedded("member").await).await;
        assert_eq!(first_frame.get(&first).await.status, 403);
    }

    let mut browser = Guest::with_token(&app, OPERATOR_TOKEN).await;
    let (in_frame, _) = browser.enter(&embedded("owner").await).await;
    assert!(!browser.is_signed_in().await);
    browser.enter(&link(&team, "member").await).await;
    assert_eq!(browser.get(&in_frame).await.status, 403);
}

on_both_engines!(frames_that_first_load_at_once_end_together);
async fn frames_that_first_load_at_once_end_together(engine: Engine) {
    let app = App::start(engine).await;
    let team = app.team("acme").await;
    let embedded = async |role| link_with(&team, role, json!({"embed": true})).await;
    for next_link in [embedded("member").await, link(&team, "member").await] {
        let (mut browser, second) = (Guest::new(&app), embedded("owner").await);
        let late_reply = browser.client.get(path_of(&second)).await;
        let (first, _) = browser.enter(&embedded("owner").await).await;
        let mut first_frame = browser.clone();
        browser.learn(late_reply);
        browser.enter(&second).await;
        first_frame.read(&first).await;

        browser.enter(&next_link).await;
        assert_eq!(first_frame.get(&first).await.status, 403);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn signing_out_misses_no_session_that_the_cookie_had_no_room_for() {
    let app = App::start(Engine::Sqlite).await;
    let team = app.team("acme").await;
    let mut browser = Guest::with_link(&app, &link(&team, "owner").await).await;
    let mut first_cookie = browser.clone();
    for _ in 0..12 {
        let url = link(&team, "owner").await;
        browser.submit("/console/link", &[("token", token_of(&url))]).await;
    }
    browser.submit("/console/sign-out", &[]).await;
    assert!(!first_cookie.is_signed_in().await);
}
