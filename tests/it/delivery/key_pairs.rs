//! Signing with Ed25519.
use crate::harness::*;
use aws_lc_rs::signature::{ED25519, UnparsedPublicKey};
use base64::{Engine as _, prelude::BASE64_STANDARD};

on_both_engines!(
    the_official_libraries_verify_a_key_pair_through_rotations,
    format_svix_signs_with_a_key_pair_of_svix,
    a_private_key_and_a_shared_secret_never_become_each_other,
);

const SEED: &str = "AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8=";
const PUBLIC_KEY: &str = "A6EHv/POEL4dcN0Y50vAmWfk1jCbpQ1fHdyGZBJVMbg=";

async fn the_official_libraries_verify_a_key_pair_through_rotations(engine: Engine) {
    let app = App::start(engine).await;
    let team = app.team("acme").await;
    let hook = team.webhook("/hook").await;
    let rotate = async |body| app.api.post(&format!("{}/rotate-secret", hook.path), body).await.expect(200);
    let (first, second) = (rotate(json!({"key_type": "ed25519"})).await, rotate(json!({})).await);
    assert_eq!((second.get("secret"), &second["key_type"]), (None, &json!("ed25519")));
    let read = app.api.get(&hook.path).await.expect(200);
    assert_eq!(read["public_key"], second["public_key"]);
    assert_eq!(app.api.patch(&hook.path, read.clone()).await.expect(200), read);
    assert_eq!(app.api.put(&hook.path, read.clone()).await.expect(200), read);
    let last = rotate(json!({"key_type": "hmac"})).await;
    assert_eq!(last.get("public_key"), None);
    team.publish("a", json!(1)).await;

    let request = app.receiver.first("/hook").await;
    assert!(request.is_signed_with(hook.secret()) && request.is_signed_with(&text(&last["secret"])));
    assert_ne!(first["public_key"], second["public_key"]);
    let other = json!(format!("whpk_{PUBLIC_KEY}"));
    for (key, is_its) in [(&first["public_key"], true), (&second["public_key"], true), (&other, false)] {
        let verdicts = request.in_python_and_javascript("WebhookAsymmetric", json!([hook.id, [key]])).await;
        assert_eq!(verdicts, [is_its; 2]);
    }
}

async fn format_svix_signs_with_a_key_pair_of_svix(engine: Engine) {
    let app = Site::new(engine).await.with("SVIX_API", "true").start().await;
    let team = app.team("acme").await;
    let [seed, public_key] = [SEED, PUBLIC_KEY].map(|key| BASE64_STANDARD.decode(key).unwrap());
    let endpoints = format!("/api/v1/app/{}/endpoint", team.id);
    let new = |second_half: &[u8]| {
        let secret = format!("whsk_{}", BASE64_STANDARD.encode([&seed, second_half].concat()));
        json!({"url": app.receiver.url("/hook"), "secret": secret})
    };
    app.api.post(&endpoints, new(&seed)).await.expect(422);
    let id = text(&app.api.post(&endpoints, new(&public_key)).await.expect(201)["id"]);
    let shown = app.api.get(&format!("{endpoints}/{id}/secret")).await.expect(200);
    assert_eq!(shown["key"], format!("whpk_{PUBLIC_KEY}"));
    team.publish("a", json!(1)).await;

    let request = app.receiver.first("/hook").await;
    let signed = format!("{}.{}.1", request.header("svix-id"), request.header("svix-timestamp"));
    let signature = BASE64_STANDARD.decode(request.header("svix-signature").strip_prefix("v1a,").unwrap());
    UnparsedPublicKey::new(&ED25519, public_key).verify(signed.as_bytes(), &signature.unwrap()).unwrap();
}

async fn a_private_key_and_a_shared_secret_never_become_each_other(engine: Engine) {
    let app = App::start(engine).await;
    let team = app.team("acme").await;
    let hook = team.webhook_with("/hook", json!({"secret": format!("whsk_{SEED}")})).await;
    assert_eq!(
        (hook.created.get("secret"), &hook.created["public_key"]),
        (None, &json!(format!("whpk_{PUBLIC_KEY}")))
    );
    assert_eq!(
        app.api.patch(&hook.path, json!({"format": "nn"})).await.expect(422)["error"]["field"],
        "format"
    );
    let new = json!({"kind": "pull", "name": "New", "format": "nn", "key_type": "ed25519"});
    assert_eq!(app.api.post(&team.path("/webhooks"), new).await.expect(422)["error"]["field"], "key_type");

    let format = json!({"separator": ",", "headers": {"Signature": "${signatures}"}});
    app.api.put("/v1/formats/text", format).await.expect(201);
    app.api.post(&format!("{}/rotate-secret", hook.path), json!({"key_type": "hmac"})).await.expect(200);
    app.api.patch(&hook.path, json!({"format": "text"})).await.expect(200);
    team.publish("a", json!(1)).await;
    assert_eq!(app.receiver.first("/hook").await.header("signature").split(',').count(), 1);

    let shared =
        team.webhook_with("/shared", json!({"format": "text", "secret": format!("whsk_{SEED}")})).await;
    let refusal = app.api.patch(&shared.path, json!({"format": "standard"})).await.expect(422);
    assert_eq!(refusal["error"]["field"], "secret");
}
