//! The guide's sample receivers, copied from the page and given real deliveries.
use super::guest::{Guest, between};
use crate::harness::*;
use std::path::Path;
use std::process::Command;
use tempfile::TempDir;

/// The text of one of the page's files.
pub fn source(guide: &str, id: &str) -> String {
    let escaped = between(guide, &format!(r#"<code id="{id}">"#), "</code>");
    let entities = [("&quot;", "\""), ("&lt;", "<"), ("&gt;", ">"), ("&amp;", "&")];
    entities.iter().fold(escaped.to_owned(), |source, (from, to)| source.replace(from, to))
}

/// Saves the page's two files of one language, and gives the command that runs them.
async fn install(guide: &str, extension: &str, folder: &Path) -> Command {
    for name in ["verify", "receiver"].map(|stem| format!("{stem}.{extension}")) {
        std::fs::write(folder.join(&name), source(guide, &name)).unwrap();
    }
    let mut command = match extension {
        "mjs" => Command::new("node"),
        "py" => Command::new("python3"),
        _ => {
            // `go run` would leave the program running when it is killed itself.
            let build = ["build", "-o", "receiver", "receiver.go", "verify.go"];
            Process::run(Command::new("go").args(build).env("CGO_ENABLED", "0").current_dir(folder))
                .await
                .success();
            Command::new(folder.join("receiver"))
        }
    };
    command.arg(format!("receiver.{extension}")).current_dir(folder).env("PORT", "0");
    command
}

/// The request's own headers, on a client for the sample receiver.
pub fn forwarding(address: &str, request: &Request) -> Client {
    let headers = request.headers.keys().map(|name| name.as_str()).filter(|name| *name != "content-length");
    headers.fold(Client::new(address.parse().unwrap()), |client, name| {
        client.with_header(name, request.header(name))
    })
}

async fn accepts_only_genuine_deliveries(extension: &str) {
    let app = Site::new(Engine::Sqlite).await.with("HEADER_PREFIX", "Acme").start().await;
    let team = app.team("acme").await;
    let standard = team.webhook("/standard").await;
    let nn = team.webhook_with("/nn", json!({"format": "nn"})).await;
    let svix = team.webhook_with("/svix", json!({"format": "svix"})).await;
    // With two signatures on each request, the receiver's own is the second.
    app.api.post(&format!("{}/rotate-secret", standard.path), json!({})).await.expect(200);
    for (count, event_type) in [(1, "billing.spend.threshold_reached"), (2, "order.paid")] {
        team.publish(event_type, json!({"note": "예산 ✓", "threshold": 50})).await;
        app.receiver.wait_for("/", 3 * count).await;
    }
    team.settled().await;
    std::fs::write(app.path("clock"), "-600000").unwrap();
    for hook in [&standard, &nn, &svix] {
        app.api.post(&format!("{}/test", hook.path), json!({})).await.expect(200);
    }

    let folder = TempDir::new().unwrap();
    let mut command =
        install(&Guest::new(&app).get("/console/guide").await.body, extension, folder.path()).await;
    for (format, hook, headers) in [
        ("standard", &standard, ["webhook-id", "webhook-timestamp", "webhook-signature"]),
        ("svix", &svix, ["webhook-id", "webhook-timestamp", "webhook-signature"]),
        ("nn", &nn, ["acme-delivery-id", "acme-timestamp", "acme-signature"]),
    ] {
        command.env("WEBHOOK_SECRET", hook.secret());
        let mut receiver = Process::spawn(command.env("TEAM_ID", &team.id));
        let address = receiver.line_after("Listening on ").await;
        let [genuine, another, stale] = &app.receiver.requests(&format!("/{format}"))[..] else {
            panic!("not 3")
        };
        let answer = async |client: Client, body: &str| client.send("POST", "/", body).await.status;
        let client = forwarding(&address, genuine);

        assert_eq!(answer(client.clone(), &genuine.body.replace(":50", ":75")).await, 401, "a changed body");
        assert_eq!(answer(forwarding(&address, stale), &stale.body).await, 401, "a stale timestamp");
        for header in headers {
            assert_eq!(answer(client.without_header(header), &genuine.body).await, 401, "no {header}");
            for junk in ["", "../x", &"9".repeat(400).replace("99", "9,")] {
                assert_eq!(
                    answer(client.with_header(header, junk), &genuine.body).await,
                    401,
                    "{header}: {junk}"
                );
            }
        }
        for request in [genuine, genuine, another] {
            assert_eq!(answer(forwarding(&address, request), &request.body).await, 204);
        }
        let inbox = folder.path().join("inbox");
        let stored =
            std::fs::read_to_string(inbox.join(format!("{}.json", genuine.header(headers[0])))).unwrap();
        assert_eq!((&stored, inbox.read_dir().unwrap().count()), (&genuine.body, 2));

        for (team, status) in [(Some("another"), if format == "standard" { 403 } else { 204 }), (None, 204)] {
            let mut receiver =
                Process::spawn(command.env_remove("TEAM_ID").envs(team.map(|id| ("TEAM_ID", id))));
            let address = receiver.line_after("Listening on ").await;
            assert_eq!(
                answer(forwarding(&address, genuine), &genuine.body).await,
                status,
                "{format}, {team:?}"
            );
        }
        std::fs::remove_dir_all(inbox).unwrap();
    }
    assert_contains(
        &Process::run(command.env_remove("WEBHOOK_SECRET")).await.failure(),
        "set WEBHOOK_SECRET",
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn node() {
    accepts_only_genuine_deliveries("mjs").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn go() {
    accepts_only_genuine_deliveries("go").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn python() {
    accepts_only_genuine_deliveries("py").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_guides_command_feeds_pulled_events_to_its_receiver() {
    let app = App::start(Engine::Sqlite).await;
    let (guide, folder) = (Guest::new(&app).get("/console/guide").await.body, TempDir::new().unwrap());
    let mut receiver = install(&guide, "py", folder.path()).await;
    for (format, id_prefix) in [("standard", ""), ("nn", "del_")] {
        let team = app.team(format).await;
        let hook = team.pulled(json!({"format": format})).await;
        receiver.env("WEBHOOK_SECRET", hook.secret()).env("TEAM_ID", &team.id);
        let mut receiver = Process::spawn(&mut receiver);
        let address = receiver.line_after("Listening on ").await;

        let line =
            between(&guide, r#"<code id="pull-forward">"#, "</code>").replace("127.0.0.1:8080", &address);
        let line = line.replace("outhook listen", r#"exec "$0" listen"#);
        let mut shell = app.command_under(&["bash", "-c", &line], &[]);
        shell.env("TOKEN", hook.token()).env("TEAM_ID", &team.id).env("WEBHOOK_ID", &hook.id);
        let mut consumer = Process::spawn(&mut shell);

        let event = team.publish("order.paid", json!({"note": "예산 ✓"})).await;
        let delivery = team.delivery_with(&event, "status", "delivered").await;
        let id = if format == "nn" { text(&delivery["id"]) } else { event };
        let stored =
            std::fs::read_to_string(folder.path().join(format!("inbox/{id_prefix}{id}.json"))).unwrap();
        assert_eq!(stored, team.attempts(&delivery).await[0]["request"]["body"]);

        app.api.post(&format!("{}/rotate-secret", hook.path), json!({"overlap": "0s"})).await.expect(200);
        team.publish("order.paid", json!({})).await;
        consumer.line_after("answered 401").await;
        assert_eq!(team.deliveries("status=pending").await.len(), 1);
    }
}
