//! The commands of `/docs`, pasted into a shell.
use crate::harness::*;
use std::process::Command;

fn commands(page: &str) -> Vec<String> {
    let blocks = page.split("<pre>").skip(1).map(|rest| rest.split("</pre>").next().unwrap());
    blocks.map(|block| block.replace("&quot;", "\"")).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn every_example_works_and_harms_nothing() {
    let app = App::start(Engine::Sqlite).await;
    let team = app.team("acme").await;
    let (hook, pulled) = (team.webhook("/orders").await, team.pulled(json!({})).await);
    let event = team.publish_event(json!({"type": "order.paid", "data": {}, "tags": ["text"]})).await;
    let account = app.api.post("/v1/accounts", json!({"email": "kim@example.com"})).await.expect(201);
    let described =
        app.api.put("/v1/event-types/order.paid", json!({"description": "Ours"})).await.expect(201);

    let mut commands = commands(&app.api.get("/docs").await.body);
    assert!(commands.len() > 30, "{commands:?}");
    // As the page says, one makes the team that others name.
    commands.sort_by_key(|command| !command.contains("/v1/teams "));
    for command in commands {
        let is_pull = ["/pull ", "/ack "].iter().any(|end| command.contains(end));
        let filled = command
            .replace("{team}", &team.id)
            .replace("{id}", if is_pull { &pulled.id } else { &hook.id })
            .replace("{account}", &text(&account["id"]))
            .replace("{name}", "example")
            .replace("https://shop.example", &app.receiver.url(""));
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("{filled} --silent --fail-with-body --noproxy '*'")]);
        let output =
            Process::run(shell.envs([("OUTHOOK_URL", &*app.api.url("")), ("TOKEN", OPERATOR_TOKEN)])).await;
        assert_eq!(output.code, Some(0), "{command}\n{}", output.stdout);
    }

    let waiting = team.deliveries(&format!("event_id={event}&webhook_id={}", pulled.id)).await;
    assert_eq!(waiting[0]["status"], "pending");
    assert_ne!(waiting[0]["waiting_for"], "suspended");
    assert_eq!(app.api.get("/v1/event-types/order.paid").await.expect(200), described);
    assert!(app.api.list("/v1/keys").await.iter().all(|key| key["scope"] == "monitor"));
    let spend = app.api.get(&team.path("/billing/spend")).await.expect(200);
    assert_eq!(spend["pause_on_budget"], false);
    assert!(
        app.api.list(&team.path("/billing/usage")).await.iter().all(|record| record["amount_minor"] == "0")
    );
}
