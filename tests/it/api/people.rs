//! Teams, accounts, members and tokens.
use super::{acme, column, invalid, key, keys, refused};
use crate::harness::*;
use futures_util::future::join_all;

on_both_engines!(
    a_team_is_named_by_its_id_or_its_external_id,
    racing_puts_make_one_team,
    a_deleted_team_is_gone_at_once_and_erased_within_the_hour,
    the_built_in_team_stays,
    an_email_has_one_account,
    a_change_of_role_or_verification_holds_at_once,
    a_token_is_shown_once_and_stored_hashed,
    a_token_stops_when_revoked_expired_or_orphaned,
);

async fn account(app: &App, email: &str) -> String {
    text(&app.api.post("/v1/accounts", json!({"email": email})).await.expect(201)["id"])
}

async fn token(app: &App, account: &str, body: Value) -> (Value, Client) {
    let token = app.api.post(&format!("/v1/accounts/{account}/tokens"), body).await.expect(201);
    let client = app.api.with_token(&text(&token["token"]));
    (token, client)
}

async fn a_team_is_named_by_its_id_or_its_external_id(engine: Engine) {
    let app = App::start(engine).await;
    let team =
        app.api.post("/v1/teams", json!({"name": " Acme ", "external_id": "org/1 한"})).await.expect(201);
    assert_eq!(keys(&team), ["created_at", "external_id", "id", "name", "paused", "updated_at"]);
    assert_eq!(team["name"], "Acme");
    let (by_id, by_external_id) =
        (format!("/v1/teams/{}", text(&team["id"])), "/v1/teams/ext:org%2F1%20%ED%95%9C");
    assert_eq!(app.api.get(&by_id).await.expect(200), team);
    assert_eq!(app.api.get(by_external_id).await.expect(200), team);

    let repeat = app.api.post("/v1/teams", json!({"name": "Again", "external_id": "org/1 한"})).await;
    refused(&repeat, 409, "conflict", Some("external_id"));
    app.team("taken").await;
    refused(
        &app.api.patch(&by_id, json!({"external_id": "taken"})).await,
        409,
        "conflict",
        Some("external_id"),
    );
    invalid(&app.api.patch(&by_id, json!({"name": " "})).await, "name");
    invalid(&app.api.put(by_external_id, json!({"name": "A", "external_id": "b"})).await, "external_id");

    let renamed = app.api.patch(&by_id, json!({"name": "Acme Inc"})).await.expect(200);
    assert_eq!((&renamed["name"], &renamed["external_id"]), (&json!("Acme Inc"), &team["external_id"]));
    assert_eq!(
        app.api.patch(&by_id, json!({"external_id": null})).await.expect(200)["external_id"],
        Value::Null
    );
    app.api.get(by_external_id).await.expect(404);
}

async fn racing_puts_make_one_team(engine: Engine) {
    let app = App::start(engine).await;
    let replies = join_all((0..8).map(|_| app.api.put("/v1/teams/ext:acme", json!({"name": "Acme"})))).await;
    assert_eq!(sorted(replies.iter().map(|reply| reply.status)), [200, 200, 200, 200, 200, 200, 200, 201]);

    let renamed = app.api.put("/v1/teams/ext:acme", json!({"name": "Acme Inc"})).await.expect(200);
    assert!(replies.iter().all(|reply| reply.json()["id"] == renamed["id"]));
    assert_eq!(column(&app.api.list("/v1/teams").await, "name"), ["Acme Inc", "Outhook"]);
}

async fn a_deleted_team_is_gone_at_once_and_erased_within_the_hour(engine: Engine) {
    let (app, team) = acme(engine).await;
    let owner = app.member(&team.id, "owner", true).await;
    team.webhook("/hook").await;
    team.delivery_with(&team.publish("order.paid", json!({})).await, "status", "delivered").await;

    app.api.delete(&team.path("")).await.expect(204);
    for caller in [&app.api, &owner] {
        caller.get(&team.path("/webhooks")).await.expect(404);
    }
    app.api.post(&team.path("/events"), json!({"type": "a", "data": 1})).await.expect(404);
    assert_eq!(owner.get("/v1/me").await.expect(200)["teams"], json!([]));
    let successor = app.team("acme").await;
    assert_eq!(column(&app.api.list("/v1/teams").await, "name"), ["acme", "Outhook"]);
    assert!(app.api.list(&successor.path("/events")).await.is_empty());

    // Erasure looks twice, since an application's open transaction may still commit an event.
    let (sql, its_row) = (app.sql().await, format!("outhook.teams WHERE id = '{}'", team.id));
    until("the first erasure", async || sql.count(&format!("{its_row} AND NOT is_emptied")).await == 0).await;
    app.advance(45 * MINUTE);
    until("the second", async || sql.count(&its_row).await == 0).await;
    for table in ["events", "deliveries", "queue", "attempts", "destinations", "members"] {
        assert_eq!(sql.count(&format!("outhook.{table}")).await, 0, "{table}");
    }
}

async fn the_built_in_team_stays(engine: Engine) {
    let app = App::start(engine).await;
    let path = "/v1/teams/ext:outhook";
    refused(&app.api.delete(path).await, 409, "conflict", None);
    refused(&app.api.patch(path, json!({"external_id": "mine"})).await, 409, "conflict", Some("external_id"));
    app.api.post("/v1/teams", json!({"name": "Mine", "external_id": "outhook"})).await.expect(409);
    assert_eq!(app.api.patch(path, json!({"name": "On call"})).await.expect(200)["name"], "On call");
}

async fn an_email_has_one_account(engine: Engine) {
    let app = App::start(engine).await;
    let created = app.api.post("/v1/accounts", json!({"email": " Owner@Example.com "})).await.expect(201);
    assert_eq!((&created["email"], &created["verified"]), (&json!("owner@example.com"), &json!(false)));
    refused(
        &app.api.post("/v1/accounts", json!({"email": "OWNER@example.com"})).await,
        409,
        "conflict",
        Some("email"),
    );
    for email in ["", "owner", "@example.com", "owner@", "an owner@example.com", "a@example.com\r\nbcc:b"] {
        invalid(&app.api.post("/v1/accounts", json!({"email": email})).await, "email");
    }

    let other = format!("/v1/accounts/{}", account(&app, "other@example.com").await);
    refused(
        &app.api.patch(&other, json!({"email": "owner@example.com"})).await,
        409,
        "conflict",
        Some("email"),
    );
    assert_eq!(
        app.api.patch(&other, json!({"email": "b@example.com"})).await.expect(200)["email"],
        "b@example.com"
    );
    assert_eq!(app.api.list("/v1/accounts?email=OWNER%40example.com").await, [created]);
    assert!(app.api.list("/v1/accounts?email=other%40example.com").await.is_empty());
    invalid(&app.api.get("/v1/accounts?email=%00").await, "email");
}

async fn a_change_of_role_or_verification_holds_at_once(engine: Engine) {
    let (app, team) = acme(engine).await;
    let hook = team.webhook("/hook").await;
    let account = account(&app, "someone@example.com").await;
    let (_, caller) = token(&app, &account, json!({"name": "CI"})).await;
    let member = team.path(&format!("/members/{account}"));
    let write = async || caller.patch(&hook.path, json!({"name": "Renamed"})).await;

    write().await.expect(404);
    app.api.put(&member, json!({"role": "billing"})).await.expect(201);
    refused(&write().await, 403, "unverified", None);
    app.api.patch(&format!("/v1/accounts/{account}"), json!({"verified": true})).await.expect(200);
    write().await.expect(200);

    let demoted = app.api.put(&member, json!({"role": "member"})).await.expect(200);
    refused(&write().await, 403, "forbidden", None);
    assert_eq!(app.api.list(&team.path("/members")).await, [demoted]);
    let me = caller.get("/v1/me").await.expect(200);
    assert_eq!((&me["kind"], &me["account"]["email"]), (&json!("account"), &json!("someone@example.com")));
    assert_eq!((&me["teams"][0]["id"], &me["teams"][0]["role"]), (&json!(team.id), &json!("member")));

    app.api.delete(&member).await.expect(204);
    caller.get(&hook.path).await.expect(404);
    app.api.delete(&member).await.expect(404);
    app.api.put(&team.path(&format!("/members/{}", team.id)), json!({"role": "owner"})).await.expect(404);
}

async fn a_token_is_shown_once_and_stored_hashed(engine: Engine) {
    let app = Site::new(engine).await.with("LOG", "debug").start().await;
    let account = account(&app, "someone@example.com").await;
    let key = app.api.post("/v1/keys", json!({"name": "CI", "scope": "publish"})).await.expect(201);
    let (access, _) = token(&app, &account, json!({"name": "CI"})).await;
    let publisher = app.api.with_token(&text(&key["token"]));

    let stored = app.sql().await.rows("SELECT * FROM outhook.tokens").await.concat().concat();
    for (mut issued, list) in [(key, "/v1/keys"), (access, &format!("/v1/accounts/{account}/tokens"))] {
        let token = text(&issued.as_object_mut().unwrap().remove("token").unwrap());
        assert_eq!(app.api.list(list).await, [issued]);
        assert!(!stored.contains(&token) && !stored.contains(&hex::encode(&token)));
        assert!(!app.server.logs().contains(&token));
    }
    assert_eq!(publisher.get("/v1/me").await.expect(200), json!({"kind": "key", "scope": "publish"}));
}

async fn a_token_stops_when_revoked_expired_or_orphaned(engine: Engine) {
    let app = App::start(engine).await;
    let works = async |caller: &Client| caller.get("/v1/me").await.status == 200;
    let (owner, other) = (account(&app, "a@example.com").await, account(&app, "b@example.com").await);

    let publisher = key(&app, "publish").await;
    assert!(works(&publisher).await);
    let key_id = text(&app.api.list("/v1/keys").await[0]["id"]);
    app.api.delete(&format!("/v1/keys/{key_id}")).await.expect(204);
    assert!(!works(&publisher).await);

    let (revoked, caller) = token(&app, &owner, json!({"name": "Revoked"})).await;
    let id = text(&revoked["id"]);
    app.api.delete(&format!("/v1/keys/{id}")).await.expect(404);
    app.api.delete(&format!("/v1/accounts/{other}/tokens/{id}")).await.expect(404);
    assert!(works(&caller).await);
    app.api.delete(&format!("/v1/accounts/{owner}/tokens/{id}")).await.expect(204);
    assert!(!works(&caller).await);

    let for_a_day = json!({"name": "Brief", "expires_at": (app.now() + DAY).to_string()});
    let (_, brief) = token(&app, &owner, for_a_day.clone()).await;
    let (_, lasting) = token(&app, &owner, json!({"name": "Lasting"})).await;
    assert!(works(&brief).await);
    app.advance(DAY);
    assert!(!works(&brief).await && works(&lasting).await);
    invalid(&app.api.post(&format!("/v1/accounts/{owner}/tokens"), for_a_day).await, "expires_at");

    app.api.delete(&format!("/v1/accounts/{owner}")).await.expect(204);
    assert!(!works(&lasting).await);
}
