//! What an entry says, and when there is none.
use super::{actions, change, latest, log};
use crate::harness::*;
use futures_util::future::join_all;

on_both_engines!(
    who_changed_this_url,
    a_credential_shows_only_that_it_changed,
    what_changes_nothing_writes_nothing,
    a_change_whose_entry_cannot_be_written_is_not_made,
    racing_changes_form_one_chain,
    outhook_records_its_own_disabling_once,
    a_recovery_is_one_entry_with_its_count,
    links_and_deleted_accounts_show_in_the_teams_log,
    a_new_currency_records_the_budget_that_it_clears,
);

async fn who_changed_this_url(engine: Engine) {
    let mut app = App::start(engine).await;
    let team = app.team("acme").await;
    let key = app.api.post("/v1/keys", json!({"name": "Terraform", "scope": "operator"})).await.expect(201);
    let hook = team.through(&app.api.with_token(&text(&key["token"]))).webhook("/old").await;
    let owner = app.member(&team.id, "owner", true).await;
    let email = text(&owner.get("/v1/me").await.expect(200)["account"]["email"]);
    let (old, new) = (app.receiver.url("/old"), app.receiver.url("/new"));
    app.advance(HOUR);
    owner.patch(&hook.path, json!({"url": new, "name": "Receiver", "ordered": true})).await.expect(200);

    let entries = owner.list(&team.path(&format!("/audit?target={}", hook.id))).await;
    let [changed, created] = &entries[..] else { panic!("{entries:?}") };
    let expected = json!({
        "id": changed["id"], "created_at": changed["created_at"], "team_id": team.id,
        "actor": email, "actor_kind": "account",
        "action": "webhook.updated", "target": hook.id, "target_name": "Receiver",
        "changes": {"url": change(&*old, &*new), "ordered": change(false, true)},
    });
    assert_eq!(*changed, expected);
    assert_eq!((&created["actor"], &created["actor_kind"]), (&json!("Terraform"), &json!("key")));
    let set = json!({
        "kind": change((), "webhook"), "name": change((), "Receiver"),
        "url": change((), &*old), "secret": change((), "[hidden]"),
    });
    assert_eq!(created["changes"], set);

    let at = text(&changed["created_at"]);
    for (filter, found) in [
        (format!("since={at}"), changed),
        (format!("until={at}&target={}", hook.id), created),
        ("actor=Terraform".into(), created),
        ("action=webhook.updated".into(), changed),
    ] {
        assert_eq!(json!(app.api.list(&format!("/v1/audit?{filter}")).await), json!([found]), "{filter}");
    }
    app.api.get("/v1/audit?actor=%00").await.expect(422);

    let url = app.api.url("");
    app.set("URL", &url);
    app.set("TOKEN", OPERATOR_TOKEN);
    let table = app.run(&["audit", "ext:acme", "--target", &hook.id]).await.success();
    assert_contains(&table, &format!("ordered: no → yes; url: {old} → {new}"));
    assert_eq!(app.run(&["audit", "--limit", "1", "--json"]).await.json()["items"], json!([expected]));
}

async fn a_credential_shows_only_that_it_changed(engine: Engine) {
    let app = App::start(engine).await;
    let team = app.team("acme").await;
    let hidden = change("[hidden]", "[hidden]");
    let hook = team.webhook_with("/hook", json!({"headers": {"X-Key": "first-credential"}})).await;
    app.api.patch(&hook.path, json!({"headers": {"X-Key": "second-credential"}})).await.expect(200);
    assert_eq!(latest(&app).await["changes"], json!({"headers": change(["X-Key"], ["X-Key"])}));
    let rotated = app.api.post(&format!("{}/rotate-secret", hook.path), json!({})).await.expect(200);
    assert_eq!(latest(&app).await["changes"]["secret"], hidden);

    let pulled = team.pulled(json!({})).await;
    let reissued = app.api.post(&format!("{}/rotate-token", pulled.path), json!({})).await.expect(200);
    assert_eq!(latest(&app).await["changes"], json!({"token": hidden}));

    // The two URLs have the same mask.
    let slack = team.slack("third-credential").await;
    let url = "https://hooks.slack.com/services/T1/B1/fourth-credential";
    app.api.patch(&slack.path, json!({"url": url})).await.expect(200);
    let mask = "https://hooks.slack.com/…tial";
    assert_eq!(latest(&app).await["changes"], json!({"url": change(mask, mask)}));

    for hook in [&hook, &pulled, &slack] {
        app.api.delete(&hook.path).await.expect(204);
    }
    let key = app.api.post("/v1/keys", json!({"name": "CI", "scope": "publish"})).await.expect(201);
    let stored = app.sql().await.rows("SELECT * FROM outhook.audit").await.concat().concat();
    let issued = [&rotated["secret"], &reissued["token"], &key["token"]].map(text);
    for secret in issued.iter().map(String::as_str).chain([hook.secret(), pulled.token(), "-credential"]) {
        assert!(!stored.contains(secret), "{secret}");
    }
}

async fn what_changes_nothing_writes_nothing(engine: Engine) {
    let app = App::start(engine).await;
    let team = app.team("acme").await;
    let account =
        text(&app.api.post("/v1/accounts", json!({"email": "a@example.com"})).await.expect(201)["id"]);
    let webhook =
        json!({"kind": "webhook", "name": "A", "url": app.receiver.url("/"), "headers": {"A": "b"}});
    let calls = [
        ("PUT", "/v1/teams/ext:acme".into(), json!({"name": "Acme"})),
        ("PATCH", team.path(""), json!({"metadata": {"plan": "pro"}})),
        ("PATCH", format!("/v1/accounts/{account}"), json!({"verified": true})),
        ("PUT", team.path(&format!("/members/{account}")), json!({"role": "owner"})),
        ("POST", team.path("/console-links"), json!({"email": "a@example.com", "role": "billing"})),
        ("PUT", team.path("/webhooks/ext:a"), webhook),
        ("PUT", team.path("/billing/spend"), json!({"budget_minor": 5, "pause_on_budget": true})),
        (
            "PUT",
            team.path("/billing/plan"),
            json!({"billed": true, "currency": "USD", "monthly_credit_minor": 0}),
        ),
        ("PUT", "/v1/event-types/a".into(), json!({"description": "A", "example": 1})),
    ];
    for (method, path, body) in calls {
        let before = log(&app).await.len();
        for _ in 0..2 {
            let reply = app.api.send(method, &path, body.to_string()).await;
            assert!(matches!(reply.status, 200 | 201), "{reply:?}");
            assert_eq!(log(&app).await.len(), before + 1, "{method} {path}");
        }
    }

    let before = log(&app).await;
    app.api
        .post(&team.path("/webhooks/ext:a/recover"), json!({"since": "2020-01-01T00:00:00Z"}))
        .await
        .expect(202);
    app.api.patch(&team.path("/webhooks/ext:a"), json!({"name": ""})).await.expect(422);
    app.api.post("/v1/teams", json!({"name": "Again", "external_id": "acme"})).await.expect(409);
    assert_eq!(log(&app).await, before);
}

async fn a_change_whose_entry_cannot_be_written_is_not_made(engine: Engine) {
    let app = App::start(engine).await;
    let (team, sql) = (app.team("acme").await, app.sql().await);
    let hook = team.webhook("/hook").await;
    let state = async || (app.api.list(&team.path("/webhooks")).await, app.api.list("/v1/keys").await);
    let before = state().await;

    sql.execute("ALTER TABLE outhook.audit RENAME COLUMN changes TO gone").await;
    for reply in [
        app.api.patch(&hook.path, json!({"name": "Unrecorded"})).await,
        app.api.delete(&hook.path).await,
        app.api.post("/v1/keys", json!({"name": "Unrecorded", "scope": "operator"})).await,
    ] {
        assert!(reply.status >= 500, "{reply:?}");
    }
    assert_eq!(state().await, before);
}

async fn racing_changes_form_one_chain(engine: Engine) {
    let app = App::start(engine).await;
    let team = app.team("acme").await;
    let hook = team.webhook("/hook").await;
    for (path, target) in [(hook.path, hook.id), (team.path(""), team.id)] {
        let renames = (0..20).map(|n| app.api.patch(&path, json!({"name": format!("Name {n}")})));
        assert!(join_all(renames).await.iter().all(|reply| reply.status == 200));

        let mut name = app.api.get(&path).await.expect(200)["name"].take();
        let entries = app.api.list(&format!("/v1/audit?target={target}")).await;
        for entry in &entries {
            assert_eq!(entry["changes"]["name"]["to"], name);
            name = entry["changes"]["name"]["from"].clone();
        }
        assert_eq!((entries.len(), name), (21, Value::Null));
    }
}

async fn outhook_records_its_own_disabling_once(engine: Engine) {
    let app = Site::new(engine).await.with("DISABLE_ON_GONE", "true").start().await;
    let team = app.team("acme").await;
    let hook = team.webhook("/gone").await;
    app.receiver.answer("/gone", Answer::status(410));
    team.publish_many(4).await;
    let reason = eventually("its disabling", async || {
        app.api.get(&hook.path).await.expect(200).get("disabled_reason").cloned()
    })
    .await;
    app.catch_up().await;

    let entries = app.api.list(&team.path("/audit?action=webhook.updated")).await;
    let [entry] = &entries[..] else { panic!("{entries:?}") };
    assert_eq!((&entry["actor_kind"], &entry["target"]), (&json!("system"), &json!(hook.id)));
    assert_eq!(
        entry["changes"],
        json!({"disabled": change(false, true), "disabled_reason": change((), reason)})
    );
}

async fn a_recovery_is_one_entry_with_its_count(engine: Engine) {
    let app = App::start(engine).await;
    let team = app.team("acme").await;
    let hook = team.webhook_with("/hook", json!({"disabled": true})).await;
    team.publish_many(600).await;
    let since = json!({"since": "2020-01-01T00:00:00Z"});
    app.api.post(&format!("{}/recover", hook.path), since.clone()).await.expect(202);

    let entries = log(&app).await;
    assert_eq!(actions(&entries), ["team.created", "webhook.created", "webhook.recovered"]);
    let details = &entries[2]["details"];
    assert_eq!((&details["count"], &details["since"]), (&json!(600), &since["since"]));
}

async fn links_and_deleted_accounts_show_in_the_teams_log(engine: Engine) {
    let app = App::start(engine).await;
    let team = app.team("acme").await;
    for role in ["member", "owner"] {
        app.api
            .post(&team.path("/console-links"), json!({"email": "a@example.com", "role": role}))
            .await
            .expect(201);
    }
    let account = text(&latest(&app).await["target"]);
    app.api.post(&format!("/v1/accounts/{account}/tokens"), json!({"name": "CI"})).await.expect(201);
    app.api.delete(&format!("/v1/accounts/{account}")).await.expect(204);

    let all = "team.created account.created member.created member.updated token.created \
               token.deleted member.deleted account.deleted";
    assert_eq!(actions(&log(&app).await).join(" "), all);
    let entries = app.api.list(&team.path(&format!("/audit?target={account}"))).await;
    let roles: Vec<_> = entries.iter().rev().map(|entry| entry["changes"]["role"].clone()).collect();
    assert_eq!(roles, [change((), "member"), change("member", "owner"), change("owner", ())]);
    assert!(entries.iter().all(|entry| entry["target_name"] == "a@example.com"));
}

async fn a_new_currency_records_the_budget_that_it_clears(engine: Engine) {
    let app = App::start(engine).await;
    let team = app.team("acme").await;
    let plan = |currency| json!({"billed": true, "currency": currency, "monthly_credit_minor": 0});
    app.api.put(&team.path("/billing/plan"), plan("USD")).await.expect(200);
    let budget = json!({"budget_minor": 500, "pause_on_budget": false});
    app.api.put(&team.path("/billing/spend"), budget).await.expect(200);
    app.api.put(&team.path("/billing/plan"), plan("KRW")).await.expect(200);

    let entries = &log(&app).await[2..];
    assert_eq!(actions(entries), ["budget.updated", "plan.updated", "budget.updated"]);
    assert_eq!(entries[1]["changes"], json!({"currency": change("USD", "KRW")}));
    assert_eq!(entries[2]["changes"], json!({"budget_minor": change(500, ())}));
}

#[tokio::test]
async fn a_target_may_be_a_destinations_external_id() {
    let app = App::start(Engine::Sqlite).await;
    let team = app.team("acme").await;
    let hook = team.webhook_with("/hook", json!({"external_id": "orders"})).await;
    let by = async |target: &str| app.api.list(&team.path(&format!("/audit?target={target}"))).await;
    assert_eq!((by("ext:orders").await, by(&hook.id).await.len()), (by(&hook.id).await, 1));
}
