//! Teams' workflows: their hosts, and the pace that they take.
use crate::harness::*;

on_both_engines!(a_workflow_is_paced_unless_its_owner_sets_a_rate);

#[tokio::test]
async fn a_workflow_in_any_of_microsofts_clouds_is_accepted_and_masked() {
    let app = App::start(Engine::Sqlite).await;
    let team = app.team("acme").await;
    for host in [
        "prod-1.chinaeast2.logic.azure.cn",
        "a.b.environment.api.powerplatform.partner.microsoftonline.cn",
        "a.b.environment.api.high.powerplatform.microsoft.us",
        "a.b.environment.api.appsplatform.us",
    ] {
        let fields = json!({"kind": "msteams", "url": format!("https://{host}/workflows/1?sig=SecretToken")});
        assert_eq!(team.webhook_with("", fields).await.created["url"], format!("https://{host}/…oken"));
    }
}

async fn a_workflow_is_paced_unless_its_owner_sets_a_rate(engine: Engine) {
    let app = App::start(engine).await;
    let team = app.team("acme").await;
    let url = "https://prod-1.westeurope.logic.azure.com/workflows/1?sig=SecretToken";
    let hook = team.webhook_with("", json!({"kind": "msteams", "url": url})).await;
    let started = app.now();
    team.publish_many(40).await;
    for count in 1..=5 {
        app.receiver.wait_for("/workflows", count).await;
        app.catch_up().await;
        let sent = app.receiver.count("/workflows") as i64;
        assert!(sent <= 1 + app.now().duration_since(started).as_secs() / 12, "{sent}");
        app.advance(Duration::from_millis(12_100));
    }
    assert_eq!(team.deliveries("status=pending").await[0]["waiting_for"], "rate_limit");
    // Its backlog is its own, and must not read as Outhook falling behind.
    until("no overdue delivery", async || app.server.status().await["oldest_due_seconds"] == 0.0).await;

    app.api.patch(&hook.path, json!({"rate_limit": 1000})).await.expect(200);
    app.advance(MINUTE);
    team.settled().await;
}
