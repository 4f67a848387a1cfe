//! What an attempt shows of a redirect.
use super::{delivery_pages, test_send};
use crate::harness::*;

on_both_engines!(a_redirects_location_shows_in_the_console_and_goes_with_the_payload);

#[tokio::test]
async fn a_redirects_location_is_shown_whole_and_masked() {
    let app = App::start(Engine::Sqlite).await;
    let fields = json!({"headers": {"X-Key": "swordfish"}});
    let hook = app.team("acme").await.webhook_with("/hook?key=sesame", fields).await;
    let long = format!("https://new.test/{}", "a".repeat(1500));
    for (location, shown) in [
        (&*long, &*long),
        ("/hook/?key=other", &app.receiver.url("/hook/?…")),
        ("https://ann:word@new.test/swordfish#token", "https://new.test/[redacted]"),
        ("https://hooks.slack.com/services/T1/B1/SecretToken", "https://hooks.slack.com/…oken"),
    ] {
        app.receiver.answer("/hook", Answer::reply(308, &[("Location", location)], ""));
        let error = text(&test_send(&app, &hook).await["error"]);
        assert!(error.ends_with(&format!("give the final URL. It points to {shown}")), "{error}");
    }
}

async fn a_redirects_location_shows_in_the_console_and_goes_with_the_payload(engine: Engine) {
    let app = Site::new(engine).await.with("SVIX_API", "true").start().await;
    let team = app.team("acme").await;
    team.webhook("/hook").await;
    app.receiver.answer("/hook", Answer::reply(303, &[("location", "https://new.test/people/ann")], ""));
    let event = team.publish("person.added", json!("ann")).await;
    let delivery = team.delivery_with(&event, "attempts", 1).await;
    let pages = delivery_pages(&app, &team, &delivery).await;
    for words in ["and points to", "안내한 주소", "https://new.test/people/ann"] {
        assert_contains(&pages, words);
    }

    app.api.delete(&format!("/api/v1/app/{}/msg/{event}/content", team.id)).await.expect(204);
    assert!(!(json!(team.attempts(&delivery).await).to_string() + &app.server.logs()).contains("people/ann"));
}
