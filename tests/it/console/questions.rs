//! A question says what it covers, and its button acts on exactly that.
use super::browser::Browser;
use super::{bill, hook_page, link, page};
use crate::harness::*;

async fn publish_two_bad_and_four_good(team: &Team) {
    for event_type in ["bad.one", "bad.one", "good.one", "good.one", "good.one", "good.one"] {
        team.publish_event(json!({"type": event_type, "data": {}, "tags": [event_type]})).await;
    }
}

/// Types over the field of this ID, which has to withdraw the question and its `button`, and counts again.
async fn change(browser: &Browser, field: &str, value: &str, button: &str) {
    let button = format!(
        "return [...document.querySelectorAll('main button')]
            .some((it) => it.textContent === '{button}' && it.checkVisibility({{visibilityProperty: true}}))"
    );
    assert_eq!(browser.run(&button).await, true);
    browser.run(&format!("{field}.focus(); {field}.select()")).await;
    browser.press(value).await;
    browser.assert_shows("The selection has changed. Count them again.").await;
    assert_eq!(browser.run(&button).await, false);
    browser.go("Count them").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_changed_field_withdraws_the_question() {
    let app = App::start(Engine::Sqlite).await;
    let (team, other) = (app.team("acme").await, app.team("globex").await);
    team.publish("bad.one", json!({})).await;
    app.advance(8 * DAY);
    let held = team.webhook_with("/held", json!({"disabled": true})).await;
    other.webhook_with("/held", json!({"disabled": true})).await;
    publish_two_bad_and_four_good(&team).await;
    other.publish("bad.one", json!({})).await;
    let new = team.webhook("/new").await;
    let browser = Browser::start(&app, "en").await;
    browser.sign_in(OPERATOR_TOKEN).await;

    browser.open(&hook_page(&team, &new)).await;
    browser.go("Send earlier events").await;
    browser.choose("Period", "Last 7 days").await;
    browser.go("Count them").await;
    browser.assert_shows("Send 6 earlier events?").await;
    change(&browser, "types", "bad.one", "Send them").await;
    browser
        .assert_shows("Team\nacme\nDestination\nReceiver\nEvent types\nbad.one\nPeriod\nLast 7 days")
        .await;
    browser.go("Send them").await;
    browser.assert_shows("Sending 2 earlier events.").await;
    until("their arrival", async || team.deliveries("status=delivered").await.len() == 2).await;

    browser.open("/console/incidents").await;
    browser.go("Choose deliveries").await;
    browser.choose("Period", "Last 1 hour").await;
    browser.go("Count them").await;
    browser.assert_shows("Cancel 7 pending deliveries?\nTeam\nAll teams\nEvent types\nEvery type").await;
    change(&browser, "team", "acme", "Cancel them").await;
    change(&browser, "types", "bad.one", "Cancel them").await;
    browser.assert_shows("Cancel 2 pending deliveries?\nTeam\nacme\nEvent types\nbad.one").await;
    // The hour is the one that was counted.
    app.advance(2 * HOUR);
    team.publish("bad.one", json!({})).await;
    browser.go("Cancel them").await;
    browser.assert_shows("Cancelled 2 deliveries.").await;

    browser.open(&hook_page(&team, &held)).await;
    browser.go("Recover").await;
    browser.assert_shows("Send 5 deliveries again?").await;
    browser.click("Cancelled").await;
    browser.assert_shows("The selection has changed.").await;
    browser.click("Pending").await;
    browser.go("Count them").await;
    browser.assert_shows("Status\nFailed, Cancelled").await;
    browser.go("Send them").await;
    browser.assert_shows("2 deliveries are queued, and will wait").await;
    assert_eq!(team.deliveries("status=cancelled").await.len(), 0);

    browser.open(&page(&team, "erase?tag=good.one")).await;
    change(&browser, "tag", "bad.one", "Erase").await;
    browser.assert_shows("Erase 2 events with this tag?\nTeam\nacme\nTag\nbad.one").await;
    team.publish_event(json!({"type": "bad.one", "data": {}, "tags": ["bad.one"]})).await;
    browser.go("Erase").await;
    browser.assert_shows("so nothing was done").await;
    browser.assert_shows("Erase 3 events with this tag?").await;
    browser.go("Erase").await;
    browser.assert_shows("Erased 3 events").await;
    assert_eq!(browser.complaints().await, [] as [Value; 0]);
}

#[tokio::test(flavor = "multi_thread")]
async fn what_was_delivered_since_the_count_is_not_sent_again_unasked() {
    let app = App::start(Engine::Sqlite).await;
    let team = app.team("acme").await;
    let hook = team.webhook("/orders").await;
    team.publish_many(2).await;
    team.settled().await;
    app.api.patch(&hook.path, json!({"disabled": true})).await.expect(200);
    team.publish_many(5).await;
    let browser = Browser::start(&app, "en").await;
    browser.enter(&link(&team, "owner").await).await;
    browser.open(&page(&team, &format!("recover?destination={}&delivered=on", hook.id))).await;
    browser.assert_shows("Send 2 deliveries again?").await;

    app.api.patch(&hook.path, json!({"disabled": false})).await.expect(200);
    team.settled().await;
    browser.go("Send them").await;
    browser.assert_shows("Send 7 deliveries again?").await;
    assert_eq!((team.deliveries("status=delivered").await.len(), app.receiver.count("/orders")), (7, 7));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_failure_is_recovered_by_when_it_failed_however_old() {
    let app = App::start(Engine::Sqlite).await;
    let team = app.team("acme").await;
    let hook = team.webhook_with("/orders", json!({"disabled": true})).await;
    let expire = async |count, after| {
        team.publish_many(count).await;
        app.advance(after);
        team.settled().await;
    };
    expire(1, 4 * DAY).await;
    app.advance(11 * DAY);
    expire(2, 4 * DAY).await;
    app.api.patch(&hook.path, json!({"disabled": false})).await.expect(200);
    let browser = Browser::start(&app, "en").await;
    browser.enter(&link(&team, "owner").await).await;

    browser.go("Deliveries").await;
    browser.choose("Period", "Last 1 hour").await;
    browser.go("Recover").await;
    browser.assert_shows("Send 2 deliveries again?").await;
    browser.go("Send them").await;
    browser.assert_shows("Sending 2 deliveries again.").await;
    team.settled().await;

    browser.go("Deliveries").await;
    browser.assert_shows("Only older failures").await;
    browser.go("Recover").await;
    browser.assert_shows("Send 1 delivery again?").await;
    browser.go("Send them").await;
    team.settled().await;
    assert_eq!(app.receiver.count("/orders"), 3);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_budget_is_saved_as_it_was_meant_or_refused() {
    let app = App::start(Engine::Sqlite).await;
    let team = app.team("acme").await;
    bill(&team, "KRW", 0).await;
    let browser = Browser::start(&app, "ko").await;
    browser.enter(&link(&team, "owner").await).await;
    browser.open(&page(&team, "billing")).await;
    browser.run("pause_on_budget.checked = true").await;
    for (typed, words, budget) in [
        ("5만원", "₩50,000", json!(50_000)),
        ("0", "0보다 큰 금액을 입력하세요", json!(50_000)),
        ("1억 2천5백만 3,000원", "₩125,003,000", json!(125_003_000)),
        ("5만 6만원", "정수를 숫자로 입력하세요", json!(125_003_000)),
        ("", "이제 설정된 예산이 없습니다", Value::Null),
    ] {
        browser.fill("결제 주기별 예산", typed).await;
        browser.go("예산 저장").await;
        browser.assert_shows(words).await;
        assert_eq!(app.api.get(&team.path("/billing/spend")).await.expect(200)["budget_minor"], budget);
    }
}
