//! Signing secrets: shown once, sealed in the database, brought from elsewhere, and rotated.
use super::{acme, invalid};
use crate::harness::*;
use aws_lc_rs::{digest, hmac};
use base64::{Engine as _, prelude::BASE64_STANDARD};
use std::process::Command;

on_both_engines!(
    a_secret_is_shown_once_and_sealed,
    both_secrets_sign_during_the_overlap,
    the_svix_library_takes_both_secrets_during_the_overlap,
    a_rotation_sent_twice_keeps_the_old_secret_signing,
    each_old_secret_signs_until_its_own_overlap_ends,
    ten_old_secrets_sign_and_none_is_pushed_out,
    format_nn_changes_its_secret_at_once,
    a_bad_rotation_changes_nothing,
);

const BROUGHT: &str = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw";

async fn rotate(app: &App, hook: &Hook, body: Value) -> String {
    text(&app.api.post(&format!("{}/rotate-secret", hook.path), body).await.expect(200)["secret"])
}

/// The request that the team's one destination gets for a new event.
async fn next_request(app: &App, team: &Team) -> Request {
    team.delivery_with(&team.publish("order.paid", json!({})).await, "status", "delivered").await;
    app.receiver.requests("/").pop().unwrap()
}

async fn a_secret_is_shown_once_and_sealed(engine: Engine) {
    let app = Site::new(engine).await.with("LOG", "debug").start().await;
    let team = app.team("acme").await;
    let hook = team.webhook_with("/hook", json!({"headers": {"X-Key": "header-credential"}})).await;
    let key = hook.secret().strip_prefix("whsec_").unwrap();
    assert_eq!(BASE64_STANDARD.decode(key).unwrap().len(), 32);
    team.slack("slack-credential").await;
    let rotated = rotate(&app, &hook, json!({})).await;
    team.publish("order.paid", json!({})).await;
    team.settled().await;

    let mut shown = app.server.logs();
    shown += &app.api.get(&team.path("/webhooks")).await.body;
    shown += &app.api.patch(&hook.path, json!({})).await.body;
    for delivery in team.deliveries("").await {
        shown += &json!(team.attempts(&delivery).await).to_string();
    }
    shown += &app.sql().await.rows("SELECT * FROM outhook.destinations").await.concat().concat();
    for secret in [key, &rotated, "header-credential", "slack-credential"] {
        assert!(!shown.contains(secret) && !shown.to_lowercase().contains(&hex::encode(secret)), "{secret}");
    }
}

async fn both_secrets_sign_during_the_overlap(engine: Engine) {
    let (app, team) = acme(engine).await;
    let hook = team.webhook_with("/hook", json!({"secret": BROUGHT})).await;
    assert!(next_request(&app, &team).await.is_signed_with(BROUGHT));

    let second = rotate(&app, &hook, json!({"overlap": "2m"})).await;
    let during = next_request(&app, &team).await;
    assert!(during.is_signed_with(BROUGHT) && during.is_signed_with(&second));
    let fingerprint =
        |secret: &str| hex::encode(&digest::digest(&digest::SHA256, secret.as_bytes()).as_ref()[..4]);
    let attempt = &team.attempts(&team.deliveries("").await[0]).await[0];
    assert_eq!(attempt["request"]["secrets"], json!([fingerprint(&second), fingerprint(BROUGHT)]));

    app.advance(2 * MINUTE);
    let after = next_request(&app, &team).await;
    assert!(!after.is_signed_with(BROUGHT) && after.is_signed_with(&second));

    let third = rotate(&app, &hook, json!({"overlap": "0s"})).await;
    let at_once = next_request(&app, &team).await;
    assert!(!at_once.is_signed_with(&second) && at_once.is_signed_with(&third));

    // The verifier keeps the real time, so the default overlap shows in the number of signatures.
    app.api.send("POST", &format!("{}/rotate-secret", hook.path), "").await.expect(200);
    for (wait, signatures) in [(23 * HOUR, 2), (HOUR, 1)] {
        app.advance(wait);
        assert_eq!(
            next_request(&app, &team).await.header("webhook-signature").split(' ').count(),
            signatures
        );
    }
}

async fn the_svix_library_takes_both_secrets_during_the_overlap(engine: Engine) {
    let (app, team) = acme(engine).await;
    let hook = team.webhook_with("/hook", json!({"format": "svix", "secret": BROUGHT})).await;
    let new = rotate(&app, &hook, json!({})).await;
    let request = next_request(&app, &team).await;

    let names = ["svix-id", "svix-timestamp", "svix-signature"];
    let headers: Value = names.into_iter().map(|name| (name, request.header(name))).collect();
    let verify = "import json, sys, svix\n\
        for secret in sys.argv[3:]: svix.Webhook(secret).verify(sys.argv[1], json.loads(sys.argv[2]))";
    let arguments = ["-c", verify, &request.body, &headers.to_string(), BROUGHT, &new];
    Process::run(Command::new("python3").args(arguments)).await.success();
}

async fn a_rotation_sent_twice_keeps_the_old_secret_signing(engine: Engine) {
    let (app, team) = acme(engine).await;
    let hook = team.webhook("/hook").await;
    for _ in 0..2 {
        assert_eq!(rotate(&app, &hook, json!({"secret": BROUGHT})).await, BROUGHT);
    }
    let request = next_request(&app, &team).await;
    assert!(request.is_signed_with(hook.secret()) && request.is_signed_with(BROUGHT));
}

async fn assert_signers(app: &App, team: &Team, secrets: &[&str]) {
    let request = next_request(app, team).await;
    assert_eq!(request.header("webhook-signature").split(' ').count(), secrets.len());
    assert!(secrets.iter().all(|secret| request.is_signed_with(secret)));
}

async fn each_old_secret_signs_until_its_own_overlap_ends(engine: Engine) {
    let (app, team) = acme(engine).await;
    let hook = team.webhook("/hook").await;
    let (first, second) = (hook.secret(), rotate(&app, &hook, json!({"overlap": "1h"})).await);
    let third = rotate(&app, &hook, json!({"overlap": "2m"})).await;
    assert_signers(&app, &team, &[first, &second, &third]).await;

    for _ in 0..2 {
        rotate(&app, &hook, json!({"secret": BROUGHT, "overlap": "0s"})).await;
        assert_signers(&app, &team, &[first, &second, BROUGHT]).await;
    }
    app.advance(2 * MINUTE);
    assert_signers(&app, &team, &[first, BROUGHT]).await;

    // Going back to an old secret does not make it sign twice, and a repeat can end the overlap that it began.
    rotate(&app, &hook, json!({"secret": first})).await;
    assert_signers(&app, &team, &[first, BROUGHT]).await;
    rotate(&app, &hook, json!({"secret": first, "overlap": "0s"})).await;
    assert_signers(&app, &team, &[first]).await;
}

async fn ten_old_secrets_sign_and_none_is_pushed_out(engine: Engine) {
    let app = Site::new(engine).await.with("SVIX_API", "true").start().await;
    let team = app.team("acme").await;
    let hook = team.webhook("/hook").await;
    let mut secrets = vec![hook.secret().to_owned(), rotate(&app, &hook, json!({"overlap": "2m"})).await];
    for _ in 1..10 {
        secrets.push(rotate(&app, &hook, json!({})).await);
    }
    let refused = app.api.post(&format!("{}/rotate-secret", hook.path), json!({})).await;
    assert_eq!(refused.expect(409)["error"]["code"], "limit_reached");
    let as_svix =
        format!("/api/v1/app/acme/endpoint/{}/secret/rotate", hook.path.rsplit('/').next().unwrap());
    assert_eq!(app.api.post(&as_svix, json!({})).await.expect(400)["code"], "limit_reached");

    // A secret that has leaked can always be replaced.
    secrets[10] = rotate(&app, &hook, json!({"overlap": "0s"})).await;
    assert_signers(&app, &team, &Vec::from_iter(secrets.iter().map(String::as_str))).await;
    app.advance(2 * MINUTE);
    secrets[0] = rotate(&app, &hook, json!({})).await;
    assert_signers(&app, &team, &Vec::from_iter(secrets.iter().map(String::as_str))).await;
}

async fn format_nn_changes_its_secret_at_once(engine: Engine) {
    let (app, team) = acme(engine).await;
    let hook = team.webhook_with("/hook", json!({"format": "nn"})).await;
    let overlapping = app.api.post(&format!("{}/rotate-secret", hook.path), json!({"overlap": "24h"})).await;
    assert_contains(&invalid(&overlapping, "overlap"), "room for one signature");
    rotate(&app, &hook, json!({"overlap": "0s"})).await;
    rotate(&app, &hook, json!({"secret": " any text "})).await;

    let request = next_request(&app, &team).await;
    let signed = format!("{}.{}", request.header("nn-timestamp"), request.body);
    let signature = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, b" any text "), signed.as_bytes());
    assert_eq!(request.header("nn-signature"), format!("sha256={}", hex::encode(signature)));
}

async fn a_bad_rotation_changes_nothing(engine: Engine) {
    let (app, team) = acme(engine).await;
    let hook = team.webhook("/hook").await;
    let path = format!("{}/rotate-secret", hook.path);
    for (field, value) in [("secret", "plain"), ("secret", ""), ("overlap", "soon"), ("overlap", "-1h")] {
        invalid(&app.api.post(&path, json!({field: value})).await, field);
    }
    let request = next_request(&app, &team).await;
    assert!(request.is_signed_with(hook.secret()) && !request.header("webhook-signature").contains(' '));

    invalid(
        &app.api.post(&format!("{}/rotate-secret", team.slack("token").await.path), json!({})).await,
        "secret",
    );
}
