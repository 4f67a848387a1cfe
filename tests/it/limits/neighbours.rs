//! Clients that sit on the memory for bodies and replies, and what is left for others.
use super::{KIB, MIB, Raw};
use crate::harness::*;
use futures_util::future::{join_all, select_all};

on_both_engines!(unread_replies_take_only_their_teams_share);

/// Returns once one is refused, and so the others hold all that they can.
async fn stall_uploads(team: &Team, token: &str, count: usize) -> Vec<Raw> {
    let (request, mut uploads) = (format!("POST {}", team.path("/webhooks")), Vec::new());
    for _ in 0..count {
        uploads.push(Raw::ask(team, token, &request, "content-length: 262144").await);
    }
    select_all(uploads.iter_mut().map(|upload| Box::pin(upload.status()))).await;
    uploads
}

async fn token_of_member(app: &App, team: &Team, role: &str) -> String {
    let account = app.member(&team.id, role, true).await.get("/v1/me").await.expect(200);
    let tokens = format!("/v1/accounts/{}/tokens", text(&account["account"]["id"]));
    text(&app.api.post(&tokens, json!({"name": "raw"})).await.expect(201)["token"])
}

async fn add_large_webhook(api: &Client, team: &Team) {
    let webhook = json!({"kind": "pull", "name": "Large"}).to_string() + &" ".repeat(20 * KIB);
    api.send("POST", &team.path("/webhooks"), webhook).await.expect(201);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_members_stalled_uploads_leave_room_for_everyone_else() {
    let app = App::start(Engine::Sqlite).await;
    let (team, other) = (app.team("acme").await, app.team("other").await);
    let _uploads = stall_uploads(&team, &token_of_member(&app, &team, "member").await, 100).await;
    for team in [&team, &other] {
        add_large_webhook(&app.member(&team.id, "owner", true).await, team).await;
        add_large_webhook(&app.api, team).await;
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn more_stalled_teams_than_there_is_room_for_are_cut_off() {
    let app = App::start(Engine::Sqlite).await;
    let mut teams = Vec::new();
    for number in 0..40 {
        teams.push(app.team(&format!("team-{number}")).await);
    }
    let paths: Vec<_> = teams.iter().map(|team| team.path("/events")).collect();
    let upload = async |path: &String| Raw::post(&teams[0], path, "content-length: 1048576").await;
    let mut stalled = join_all(paths.iter().map(upload)).await;
    let (first, ..) = select_all(stalled.iter_mut().map(|upload| Box::pin(upload.status()))).await;
    assert_eq!(first, 408);
    app.team("other").await.publish("large", json!("x".repeat(500 * KIB))).await;
}

async fn unread_replies_take_only_their_teams_share(engine: Engine) {
    const CONSUMERS: usize = 8;
    let app = App::start(engine).await;
    let (team, other) = (app.team("acme").await, app.team("other").await);
    let mut hooks = Vec::new();
    for _ in 0..CONSUMERS {
        hooks.push(team.pulled(json!({})).await);
    }
    let (others_hook, data) = (other.pulled(json!({})).await, json!("x".repeat(MIB - KIB)));
    let mut event = String::new();
    for _ in 0..5 {
        event = team.publish("large", data.clone()).await;
    }
    other.publish("large", data).await;
    let (sql, owner) = (app.sql().await, token_of_member(&app, &team, "owner").await);
    until("their filing", async || sql.count("outhook.queue").await == 5 * CONSUMERS + 1).await;

    let pull = async |hook: &Hook| {
        let mut pull =
            Raw::ask(&team, hook.token(), &format!("POST {}/pull", hook.path), "content-length: 0").await;
        (pull.status().await, pull)
    };
    let pulls = join_all(hooks.iter().map(pull)).await;
    assert_eq!(sorted(pulls.iter().map(|(status, _)| *status)), [[200; 4], [429; 4]].concat());
    assert_eq!(sql.count("outhook.attempts").await, 4 * 5, "a refused pull hides nothing");

    let (event, owner) = (team.path(&format!("/events/{event}")), app.api.with_token(&owner));
    owner.get(&event).await.expect(429);
    owner.get(&hooks[0].path).await.expect(200);
    app.api.get(&event).await.expect(200);
    let others =
        app.api.with_token(others_hook.token()).post(&format!("{}/pull", others_hook.path), json!({})).await;
    assert_eq!(others.expect(200)["items"].as_array().unwrap().len(), 1);

    drop(pulls);
    owner.get(&event).await.expect(200);
}
