//! The operator's own formats, and key pairs: in the forms, and in the guide.
use super::browser::Browser;
use super::guest::{Guest, assert_lacks, between};
use super::snippets::{forwarding, source};
use super::{acme, hook_page, link, page};
use crate::harness::*;
use std::process::Command;

on_both_engines!(a_customer_is_offered_the_default_standard_and_its_own);

async fn put_format(app: &App, name: &str, title: &str) {
    let format = json!({"title": title, "key": "hex", "headers": {"Shop-Signature": "${signatures}"}});
    app.api.put(&format!("/v1/formats/{name}"), format).await.expect(201);
}

fn offered(page: &str) -> Vec<&str> {
    between(page, r#"<select id="format""#, "</select>")
        .split("<option")
        .skip(1)
        .map(|it| between(it, ">", "<"))
        .collect()
}

async fn a_customer_is_offered_the_default_standard_and_its_own(engine: Engine) {
    let app = Site::new(engine).await.with("DEFAULT_FORMAT", "current").start().await;
    let (team, mut owner) = acme(&app).await;
    let (list, guide) = (page(&team, "webhooks"), page(&team, "guide"));
    assert_eq!(offered(&owner.read(&list).await), ["current", "Standard Webhooks"]);
    assert_lacks(&owner.read(&guide).await, "Your team’s format");
    for (name, title) in [("current", "Shop <v2>"), ("legacy", "Shop v1"), ("partner", "For a partner")] {
        put_format(&app, name, title).await;
    }
    app.team("globex").await.webhook_with("/other", json!({"format": "partner"})).await;
    assert_eq!(offered(&owner.read(&list).await), ["Shop &lt;v2&gt;", "Standard Webhooks"]);

    let hook = team.webhook_with("/old", json!({"format": "legacy"})).await;
    for path in [&list, &hook_page(&team, &hook)] {
        assert_eq!(offered(&owner.read(path).await), ["Shop &lt;v2&gt;", "Shop v1", "Standard Webhooks"]);
    }
    let explained = owner.in_korean().read(&guide).await;
    for words in ["이 팀의 형식", "<h3>Shop v1</h3>", "<h3>Shop &lt;v2&gt;</h3>", "키는 시크릿을 16진수로"]
    {
        assert_contains(&explained, words);
    }
    assert_lacks(&explained, "partner");
    let mut operator = Guest::with_token(&app, OPERATOR_TOKEN).await;
    assert_eq!(offered(&operator.read(&list).await).len(), 6);
    assert_lacks(&operator.read(&guide).await, "partner");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_key_pair_is_chosen_shown_rotated_and_given_up_for_another_format() {
    let app = Site::new(Engine::Sqlite).await.with("DEFAULT_FORMAT", "shop").start().await;
    put_format(&app, "shop", "Shop v1").await;
    let (team, browser) = (app.team("acme").await, Browser::start(&app, "en").await);
    let stored = async || app.api.list(&team.path("/webhooks")).await.remove(0);
    browser.enter(&link(&team, "owner").await).await;
    browser.fill("Name", "Orders").await;
    browser.fill("URL", &app.receiver.url("/orders")).await;
    browser.click("Format, event types and more").await;
    browser.choose("Signing key", "Key pair").await;
    browser.go("Add destination").await;
    browser.assert_shows("Only the Standard Webhooks and Svix-compatible formats").await;
    browser.choose("Format", "Standard").await;
    browser.go("Add destination").await;
    let first = text(&stored().await["public_key"]);
    browser.assert_shows("Give your receiver this public key").await;
    browser.assert_shows(&first).await;

    browser.go("Orders").await;
    browser.click("Rotate secret").await;
    browser.go("Rotate secret").await;
    browser.assert_shows("Give your receiver this public key").await;
    browser.reload().await;
    let second = text(&stored().await["public_key"]);
    for words in [&first, &second, "Old public key", "Endpoint ID"] {
        browser.assert_shows(words).await;
    }
    assert!(first != second && !browser.html().await.contains("whsk_"));

    browser.click("Rotate secret").await;
    browser.choose("Signing key", "Shared").await;
    browser.choose("Format from now on", "Shop").await;
    browser.go("Rotate secret").await;
    let secret = text(&browser.run("return document.getElementById('secret').textContent").await);
    assert_eq!((hex::decode(secret).unwrap().len(), &stored().await["format"]), (32, &json!("shop")));

    browser.open(&page(&team, "guide")).await;
    browser.assert_shows("createHmac(FORMAT.algorithm").await;
    browser.click("Python").await;
    browser.assert_shows("def key_of").await;
    assert!(!browser.text().await.contains("createHmac(FORMAT.algorithm"));
    assert_eq!(browser.complaints().await, [Value::Null; 0]);
}

/// Text that would end a string, a comment or the page's element, or that a regular expression would act on.
const AWKWARD: &str = r#"'''"""`\ */ </code> = {} $& \u0041 (.*)+ 예산 😀"#;

async fn the_guides_receiver_accepts_only_genuine_deliveries(extension: &str, program: &str) {
    let app = App::start(Engine::Sqlite).await;
    let awkward = json!({
        "title": AWKWARD, "algorithm": "hmac-sha512", "key": "hex", "encoding": "base64",
        "body": format!(r#"{{{}:[${{test}},{{"id":${{id}}}}],"at":${{created_unix}},"data":${{data}}}}"#, json!(AWKWARD)),
        "signed": format!("{AWKWARD}\n${{url}}${{test}}${{id}}${{type}}${{team_external_id}}${{created_unix}}${{body}}${{timestamp_ms}}"),
        "signature": "v1,${digest}", "separator": ",",
        "headers": {"X-Sig": format!("{AWKWARD}${{timestamp_ms}};${{signatures}}"), "X-What": "${type}.${delivery_id}/${team_external_id}"},
    });
    let formats = [
        ("stripe", include_str!("../../../examples/formats/stripe.json").into(), true),
        ("github", include_str!("../../../examples/formats/github.json").into(), false),
        ("cloudevents", include_str!("../../../examples/formats/cloudevents.json").into(), true),
        ("awkward", awkward.to_string(), true),
    ];
    let (team, mut owner) = acme(&app).await;
    app.api.patch(&team.path(""), json!({"external_id": "가게 7"})).await.expect(200);
    let mut hooks = Vec::new();
    for (name, definition, overlaps) in &formats {
        app.api.send("PUT", &format!("/v1/formats/{name}"), definition.clone()).await.expect(201);
        let hook = team.webhook_with(&format!("/{name}"), json!({"format": name})).await;
        if *overlaps {
            app.api.post(&format!("{}/rotate-secret", hook.path), json!({})).await.expect(200);
        }
        hooks.push(hook);
    }
    for count in [1, 2] {
        team.publish("order.paid", json!({"note": "예산 ✓", "threshold": 50})).await;
        app.receiver.wait_for("/", count * hooks.len()).await;
    }
    team.settled().await;
    let guide = owner.read(&page(&team, "guide")).await;
    std::fs::write(app.path("clock"), "-600000").unwrap();

    for ((name, _, signs_time), hook) in formats.iter().zip(&hooks) {
        app.api.post(&format!("{}/test", hook.path), json!({})).await.expect(200);
        let [genuine, another, stale] = &app.receiver.requests(&format!("/{name}"))[..] else {
            panic!("not 3")
        };
        let (folder, file) = (tempfile::tempdir().unwrap(), format!("receiver.{extension}"));
        std::fs::write(folder.path().join(&file), source(&guide, &format!("{name}.{file}"))).unwrap();
        let mut command = Command::new(program);
        command
            .arg(file)
            .current_dir(&folder)
            .env("PORT", "0")
            .env("WEBHOOK_URL", text(&hook.created["url"]));
        assert_contains(&Process::run(&mut command).await.failure(), "set WEBHOOK_SECRET");
        let mut receiver = Process::spawn(command.env("WEBHOOK_SECRET", hook.secret()));
        let address = receiver.line_after("Listening on ").await;
        let answer = async |client: Client, body: &str| client.send("POST", "/", body).await.status;

        let client = forwarding(&address, genuine);
        for body in [&genuine.body.replace(":50", ":75"), "[", "null"] {
            assert_eq!(answer(client.clone(), body).await, 401, "{name}: {body}");
        }
        let signature =
            genuine.headers.keys().map(|name| name.as_str()).find(|name| name.contains("-sig")).unwrap();
        for client in [client.without_header(signature), client.with_header(signature, "t=9,v1=%")] {
            assert_eq!(answer(client, &genuine.body).await, 401, "{name}");
        }
        for request in [genuine, genuine, another] {
            assert_eq!(answer(forwarding(&address, request), &request.body).await, 204, "{name}");
        }
        let stored = folder
            .path()
            .join("inbox")
            .read_dir()
            .unwrap()
            .map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap());
        assert_eq!(sorted(stored), sorted([genuine.body.clone(), another.body.clone()]));
        assert_eq!(
            answer(forwarding(&address, stale), &stale.body).await,
            if *signs_time { 401 } else { 204 },
            "{name}"
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn node_receiver() {
    the_guides_receiver_accepts_only_genuine_deliveries("mjs", "node").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn python_receiver() {
    the_guides_receiver_accepts_only_genuine_deliveries("py", "python3").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn no_receiver_is_offered_where_none_can_work() {
    let app = App::start(Engine::Sqlite).await;
    let format = json!({"signed": "${delivery_id}${body}", "headers": {"Signature": "${signatures}"}});
    app.api.put("/v1/formats/blind", format).await.expect(201);
    let (team, mut owner) = acme(&app).await;
    team.webhook_with("/hook", json!({"format": "blind"})).await;
    let guide = owner.read(&page(&team, "guide")).await;
    assert_contains(&guide, "how to get them: <code>${delivery_id}</code>");
    assert_lacks(&guide, "blind.receiver");
}
