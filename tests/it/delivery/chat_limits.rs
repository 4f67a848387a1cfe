//! Keeping to Discord's limits, so that it neither throttles a webhook nor bans the installation.
use crate::harness::*;
use std::sync::{Arc, Mutex};
use std::time::Instant;

on_both_engines!(
    discord_is_sent_no_more_than_its_headers_allow,
    one_teams_rejections_stop_nobody_elses_discord
);

/// Discord's own is 2 s.
const PERIOD: Duration = Duration::from_millis(400);
const ALLOWED: usize = 5;

fn rate_limited() -> Answer {
    let bucket = Mutex::new((Instant::now(), 0));
    Answer::Computed(Arc::new(move || {
        let (now, (resets_at, used)) = (Instant::now(), &mut *bucket.lock().unwrap());
        if now >= *resets_at {
            (*resets_at, *used) = (now + PERIOD, 0);
        }
        *used += 1;
        let remaining = ALLOWED.saturating_sub(*used).to_string();
        let reset_after = format!("{:.3}", (*resets_at - now).as_secs_f64() + 0.001);
        let headers = [("X-RateLimit-Remaining", &*remaining), ("X-RateLimit-Reset-After", &*reset_after)];
        match *used <= ALLOWED {
            true => Answer::reply(200, &headers, "{}"),
            false => Answer::reply(429, &[headers[0], headers[1], ("Retry-After", "1")], "{}"),
        }
    }))
}

async fn discord_is_sent_no_more_than_its_headers_allow(engine: Engine) {
    let app = App::start(engine).await;
    let team = app.team("acme").await;
    team.discord("token").await;
    app.receiver.answer("/api", rate_limited());
    team.publish_many(40).await;

    team.settled().await;
    assert_eq!((team.deliveries("status=delivered").await.len(), app.receiver.count("/api")), (40, 40));
}

async fn one_teams_rejections_stop_nobody_elses_discord(engine: Engine) {
    let app = App::start(engine).await;
    let (broken, healthy) = (app.team("broken").await, app.team("healthy").await);
    let (hook, path) = (broken.discord("forbidden").await, "/api/v10/webhooks/1/forbidden");
    healthy.discord("healthy").await;
    app.receiver.answer(path, Answer::status(403));
    broken.publish_many(200).await;
    let is_paused = async || app.server.logs().contains("Discord rejected") || app.receiver.count(path) > 100;
    until("the pause", is_paused).await;

    healthy.delivery_with(&healthy.publish("ping", json!({})).await, "status", "delivered").await;
    assert_eq!(app.receiver.count(path), 100);
    let logs = app.server.logs();
    let pauses: Vec<_> = logs.lines().filter(|line| line.contains("Discord rejected")).collect();
    assert!(pauses.len() == 1 && pauses[0].contains(&broken.id) && pauses[0].contains(&hook.id), "{logs}");

    app.receiver.answer(path, Answer::status(200));
    app.advance(10 * MINUTE);
    broken.settled().await;
}
