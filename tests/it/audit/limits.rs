//! Who reads the log, how much a customer can add to it, and how long it is kept.
use super::{actions, change, latest, log};
use crate::harness::*;

on_both_engines!(
    an_owner_reads_only_what_is_the_teams,
    an_account_cannot_flood_the_log_nor_lock_out_another,
    a_page_of_large_entries_ends_early,
    an_erased_team_leaves_only_its_deletion,
    entries_are_kept_for_400_days,
);

/// A change of about 100 KB.
fn large_change(round: usize) -> Value {
    let metadata: Value = (0..50).map(|n| (format!("{round}-{n}"), "x".repeat(1000))).collect();
    json!({"metadata": metadata})
}

async fn an_owner_reads_only_what_is_the_teams(engine: Engine) {
    let app = App::start(engine).await;
    let (team, other) = (app.team("acme").await, app.team("other").await);
    let owner = app.member(&team.id, "owner", true).await;
    let theirs = other.webhook("/theirs").await;
    app.api.post("/v1/keys", json!({"name": "CI", "scope": "operator"})).await.expect(201);
    app.api.patch(&team.path(""), json!({"metadata": {"risk": "high"}})).await.expect(200);

    assert_eq!(actions(&owner.list(&team.path("/audit")).await), ["member.created"]);
    for filter in [format!("target={}", theirs.id), "action=team.updated".into(), "action=key.created".into()]
    {
        assert!(owner.list(&team.path(&format!("/audit?{filter}"))).await.is_empty(), "{filter}");
    }
    let for_operator = app.api.list(&team.path("/audit")).await;
    assert_eq!(actions(&for_operator), ["team.updated", "member.created", "team.created"]);
}

async fn an_account_cannot_flood_the_log_nor_lock_out_another(engine: Engine) {
    let app = App::start(engine).await;
    // Clear of midnight, when the allowance begins again.
    let next_day = (app.now().as_second() / 86_400 + 1) * 86_400;
    app.advance_to(jiff::Timestamp::from_second(next_day).unwrap());
    let team = app.team("acme").await;
    let hook = team.webhook("/hook").await;
    let (flooder, owner) =
        (app.member(&team.id, "billing", true).await, app.member(&team.id, "owner", true).await);

    let mut statuses = Vec::new();
    for round in 0..13 {
        statuses.push(flooder.patch(&hook.path, large_change(round)).await.status);
    }
    assert_eq!(statuses, [vec![200; 11], vec![429; 2]].concat());
    assert_eq!(app.api.get(&hook.path).await.expect(200)["metadata"], large_change(10)["metadata"]);
    let refused = flooder.delete(&hook.path).await;
    assert_contains(&text(&refused.expect(429)["error"]["message"]), "too many changes");
    assert!(refused.header("retry-after").unwrap().parse::<u32>().unwrap() > 80_000);

    owner.patch(&hook.path, json!({"disabled": true})).await.expect(200);
    app.api.patch(&hook.path, large_change(20)).await.expect(200);
    app.advance(DAY);
    flooder.delete(&hook.path).await.expect(204);
}

async fn a_page_of_large_entries_ends_early(engine: Engine) {
    let app = App::start(engine).await;
    let team = app.team("acme").await;
    for round in 0..45 {
        app.api.patch(&team.path(""), large_change(round)).await.expect(200);
    }
    let page = app.api.get("/v1/audit").await;
    assert!(page.body.len() < 4_400_000 && page.json()["next_cursor"].is_string());
    assert_eq!(log(&app).await.len(), 46);
}

async fn an_erased_team_leaves_only_its_deletion(engine: Engine) {
    let app = App::start(engine).await;
    let team = app.team("acme").await;
    team.webhook("/hook").await;
    app.api.delete(&team.path("")).await.expect(204);

    until("the erasure", async || log(&app).await.len() == 1).await;
    let entry = latest(&app).await;
    assert_eq!((&entry["action"], &entry["target"]), (&json!("team.deleted"), &json!(team.id)));
    assert_eq!((&entry["actor"], &entry["target_name"]), (&json!("operator"), &Value::Null));
    assert_eq!(entry["changes"], json!({"external_id": change("acme", ())}));
}

async fn entries_are_kept_for_400_days(engine: Engine) {
    let mut app = App::start(engine).await;
    app.team("old").await;
    app.advance(2 * DAY);
    let young = app.team("young").await;
    app.advance(399 * DAY);
    until("the old entry to go", async || log(&app).await.len() < 2).await;
    assert_eq!(latest(&app).await["target"], young.id);

    app.set("AUDIT_FOR", "30d");
    app.restart().await;
    until("the other to go", async || log(&app).await.is_empty()).await;
}
