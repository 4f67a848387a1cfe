//! Standing in for Svix: its SDKs against Outhook, and the import from it.
mod access;
mod defaults;
mod import;
mod messages;
mod sdks;
mod stand_in;

use crate::harness::*;
use std::process::Command;

const SECRET: &str = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw";

on_both_engines!(
    the_newest_python_sdk,
    the_last_python_sdk_of_version_1,
    the_newest_node_sdk,
    the_last_node_sdk_of_version_1
);

async fn start(engine: Engine) -> App {
    let site = Site::new(engine).await.with("SVIX_API", "true").with("TRANSFORMATIONS", "true");
    site.start().await
}

/// Makes the application `shop` with the endpoint `main` at `/main`.
async fn shop(app: &App) -> Team {
    app.api.post("/api/v1/app", json!({"name": "Shop", "uid": "shop"})).await.expect(201);
    let endpoint = json!({"url": app.receiver.url("/main"), "uid": "main", "secret": SECRET});
    app.api.post("/api/v1/app/shop/endpoint", endpoint).await.expect(201);
    Team::find(&app.api, &app.receiver, "shop").await
}

async fn the_newest_python_sdk(engine: Engine) {
    drive(engine, "2", Command::new("python3").arg("tests/it/svix/drive_sdk.py")).await;
}

async fn the_last_python_sdk_of_version_1(engine: Engine) {
    let mut python = Command::new("python3");
    drive(engine, "1", python.arg("tests/it/svix/drive_sdk.py").env("PYTHONPATH", "target/venv/svix-1"))
        .await;
}

async fn the_newest_node_sdk(engine: Engine) {
    drive(engine, "2", Command::new("node").arg("tests/it/svix/drive_sdk.mjs")).await;
}

async fn the_last_node_sdk_of_version_1(engine: Engine) {
    drive(engine, "1", Command::new("node").arg("tests/it/svix/drive_sdk.mjs")).await;
}

/// The script checks what the SDK is told, and this what the receivers get.
async fn drive(engine: Engine, major: &str, script: &mut Command) {
    let site = Site::new(engine).await.with("SVIX_API", "true").with("TRANSFORMATIONS", "true");
    let app = site.with("RETRY_BASE", "50m").with("EXPIRE_AFTER", "3s").start().await;
    app.receiver.answer("/down", Answer::reply(500, &[], "broken"));
    script.env("SDK_MAJOR", major).env("SERVER_URL", app.api.url("")).env("TOKEN", OPERATOR_TOKEN);
    Process::run(script.env("RECEIVER_URL", app.receiver.url("")).env("SECRET", SECRET)).await.success();

    let requests = app.receiver.requests("/up");
    let bodies =
        requests.iter().map(|request| (request.header("content-type"), request.body.replace(' ', "")));
    let json = |body: &str| ("application/json", body.to_owned());
    let (paid, raw) = (json(r#"{"order":7}"#), ("application/xml", "<order>8</order>".into()));
    assert_eq!(sorted(bodies), [paid.clone(), paid, json("{}"), raw]);
    for request in &requests {
        assert!(request.is_signed_with(SECRET) && request.header("svix-id") == request.header("webhook-id"));
        assert_eq!((request.header("x-a"), request.header("authorization")), ("3", "s"));
    }
    let transformed = Vec::from_iter(app.receiver.requests("/eu").iter().map(Request::json));
    assert_eq!(transformed, [json!({"order": 0, "seen": true}), json!({"order": 7, "seen": true})]);
}
