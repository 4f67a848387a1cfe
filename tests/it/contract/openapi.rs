//! Other people's tools, given nothing but `/openapi.json`.
use crate::harness::*;
use std::process::Command;

on_both_engines!(schemathesis_finds_no_reply_outside_the_document);
async fn schemathesis_finds_no_reply_outside_the_document(engine: Engine) {
    // It registers whatever URLs it makes up, so no address may be dialled.
    let site = Site::new(engine).await.without("ALLOW_NETWORKS").with("DENY_NETWORKS", "0.0.0.0/0,::/0");
    let app = site.start().await;
    let team = app.team("acme").await;
    let webhook = team.webhook_with("", json!({"url": "https://nowhere.test/"})).await;
    let event = team.publish("order.paid", json!({"order": 7})).await;
    let delivery = team.delivery_with(&event, "attempts", 1).await;
    let account = app.api.post("/v1/accounts", json!({"email": "owner@example.com"})).await.expect(201);

    // Real IDs take its requests past the 404s. Deletes come last, since they remove what the IDs name.
    for methods in ["--exclude-method=DELETE", "--include-method=DELETE"] {
        let mut command = Command::new("schemathesis");
        command
            .args(["--config-file", &beside_this_file("schemathesis.toml")])
            .args(["run", &app.api.url("/openapi.json"), methods])
            .current_dir(app.path(""))
            .envs([
                ("TOKEN", OPERATOR_TOKEN),
                ("TEAM", &team.id),
                ("WEBHOOK", &webhook.id),
                ("EVENT", &event),
            ])
            .envs([("DELIVERY", text(&delivery["id"])), ("ACCOUNT", text(&account["id"]))]);
        let report = Process::spawn(&mut command).wait_up_to(20 * MINUTE).await.success();
        println!("{report}");
    }
    assert_eq!(app.receiver.connections(), 0);
    assert!(!app.server.logs().contains("panicked"));
}

#[tokio::test]
async fn a_generated_client_registers_a_destination_and_publishes() {
    let app = App::start(Engine::Sqlite).await;
    let mut generate = Command::new("openapi-python-client");
    generate
        .args(["generate", "--meta=none", "--fail-on-warning", "--url", &app.api.url("/openapi.json")])
        .current_dir(app.path(""));
    Process::run(&mut generate).await.success();

    let mut program = Command::new("python3");
    program
        .args([&beside_this_file("use_generated_client.py"), &app.api.url(""), OPERATOR_TOKEN])
        .arg(app.receiver.url("/generated"))
        .env("PYTHONPATH", app.path(""));
    let printed = Process::run(&mut program).await.json();

    let request = app.receiver.first("/generated").await;
    assert!(request.is_signed_with(&text(&printed["secret"])));
    assert_eq!(request.json()["id"], printed["event"]);
    assert_eq!(request.json()["data"], json!({"order": 7}));
}

fn beside_this_file(name: &str) -> String {
    format!("{}/tests/it/contract/{name}", env!("CARGO_MANIFEST_DIR"))
}
