//! Who may use each route, and what each change leaves in the audit log.
use super::{SECRET, shop, start};
use crate::console::guest::Guest;
use crate::harness::*;

/// Who is let in besides the operator.
#[derive(Clone, Copy, PartialEq)]
enum OpenTo {
    Nobody,
    Publishers,
    LinkMakers,
    Writers,
    Members,
    CatalogueReaders,
}

const NOT_AUDITED: [&str; 3] = ["/msg", "/resend", "/send-example"];

/// Each route with a body that works, in an order in which they all succeed. `~` is the application.
fn routes(receiver: &Receiver) -> Vec<(&'static str, &'static str, Value, OpenTo)> {
    use OpenTo::*;
    let (none, since, url) = (json!({}), json!({"since": "2020-01-01T00:00:00Z"}), receiver.url("/other"));
    let code = "function handler(webhook) { return webhook; }";
    let spec = json!({"openapi": "3.1.0", "webhooks": {"vm.up": {"post": {"description": "Up"}}}});
    let paid = json!({"name": "order.paid", "description": "Paid", "schemas": {"1": {"examples": [{}]}}});
    let mut routes =
        vec![("GET", "/app", Nobody), ("GET", "~", Nobody), ("GET", "~/endpoint/main/secret", Nobody)];
    routes.extend([
        ("GET", "/event-type", CatalogueReaders),
        ("GET", "/event-type/billing.spend.threshold_reached", CatalogueReaders),
    ]);
    routes.extend(
        [
            "~/endpoint",
            "~/endpoint/main",
            "~/endpoint/main/stats",
            "~/endpoint/main/headers",
            "~/endpoint/main/msg",
            "~/endpoint/main/transformation",
            "~/msg",
            "~/msg/first",
            "~/msg/first/endpoint",
            "~/attempt/msg/first",
            "~/attempt/endpoint/main",
            "~/msg/first/attempt/ATTEMPT",
        ]
        .map(|path| ("GET", path, Members)),
    );
    let reads = routes.into_iter().map(|(method, path, open)| (method, path, Value::Null, open));
    let changes = [
        ("POST", "/app", json!({"name": "New"}), Nobody),
        ("PUT", "~", json!({"name": "Put", "uid": "shop"}), Nobody),
        ("PATCH", "~", json!({"name": "Patched"}), Nobody),
        ("POST", "/event-type", paid, Nobody),
        ("PUT", "/event-type/other", json!({"description": "Put"}), Nobody),
        ("PATCH", "/event-type/other", json!({"description": "Patched"}), Nobody),
        ("DELETE", "/event-type/other", Value::Null, Nobody),
        ("POST", "/event-type/import/openapi", json!({"spec": spec}), Nobody),
        ("POST", "~/msg", json!({"eventType": "a", "payload": {}}), Publishers),
        ("POST", "/auth/app-portal-access/shop", none.clone(), LinkMakers),
        ("POST", "~/endpoint", json!({"url": url}), Writers),
        ("PUT", "~/endpoint/main", json!({"url": url, "uid": "main"}), Writers),
        ("PATCH", "~/endpoint/main", json!({"description": "Patched"}), Writers),
        ("PUT", "~/endpoint/main/headers", json!({"headers": {"X-A": "1"}}), Writers),
        ("PATCH", "~/endpoint/main/headers", json!({"headers": {"X-A": null}}), Writers),
        ("PATCH", "~/endpoint/main/transformation", json!({"code": code, "enabled": true}), Writers),
        ("POST", "~/endpoint/main/secret/rotate", none.clone(), Writers),
        ("POST", "~/endpoint/main/send-example", json!({"eventType": "order.paid"}), Writers),
        ("POST", "~/endpoint/main/recover", since.clone(), Writers),
        ("POST", "~/endpoint/main/replay-missing", since, Writers),
        ("POST", "~/msg/first/endpoint/main/resend", none, Writers),
        ("DELETE", "~/msg/first/attempt/ATTEMPT/content", Value::Null, Nobody),
        ("DELETE", "~/msg/first/content", Value::Null, Nobody),
        ("DELETE", "~/endpoint/main", Value::Null, Writers),
        ("DELETE", "~", Value::Null, Nobody),
    ];
    reads.chain(changes).collect()
}

/// Gives the team, and the ID of the attempt at its message `first`.
async fn with_history(app: &App) -> (Team, String) {
    let (team, first) = (shop(app).await, json!({"eventType": "a", "payload": {}, "eventId": "first"}));
    let first = app.api.post("/api/v1/app/shop/msg", first).await.expect(202);
    let delivery = team.delivery_with(&text(&first["id"]), "status", "delivered").await;
    let attempt = text(&team.attempts(&delivery).await[0]["id"]);
    (team, attempt)
}

async fn call(api: &Client, (method, path, body): (&str, &str, &Value), attempt: &str) -> Reply {
    let path = format!("/api/v1{}", path.replace('~', "/app/shop").replace("ATTEMPT", attempt));
    api.send(method, &path, if body.is_null() { String::new() } else { body.to_string() }).await
}

#[tokio::test(flavor = "multi_thread")]
async fn each_role_and_scope_opens_its_own_routes() {
    use OpenTo::*;
    let app = start(Engine::Sqlite).await;
    let (team, attempt) = with_history(&app).await;
    let key = async |scope| {
        let key = app.api.post("/v1/keys", json!({"name": scope, "scope": scope})).await.expect(201);
        app.api.with_token(&text(&key["token"]))
    };
    let (other, writer) = (app.team("other").await, &[Writers, Members, CatalogueReaders][..]);
    let callers = [
        (app.api.anonymous(), &[][..]),
        (app.api.with_token(team.pulled(json!({})).await.token()), &[]),
        (key("monitor").await, &[CatalogueReaders]),
        (key("publish").await, &[Publishers, CatalogueReaders]),
        (key("console").await, &[LinkMakers]),
        (app.member(&other.id, "owner", true).await, &[CatalogueReaders]),
        (app.member(&team.id, "member", true).await, &[Members, CatalogueReaders]),
        (app.member(&team.id, "owner", false).await, &[Members, CatalogueReaders]),
        (app.member(&team.id, "billing", true).await, writer),
        (app.member(&team.id, "owner", true).await, writer),
    ];
    for (method, path, body, open) in routes(&app.receiver) {
        let (allowed, refused): (Vec<_>, Vec<_>) =
            callers.iter().partition(|(_, opens)| opens.contains(&open));
        for (api, _) in refused {
            let reply = call(api, (method, path, &body), &attempt).await;
            assert!(
                matches!(reply.status, 401 | 403 | 404) && reply.json()["detail"].is_string(),
                "{reply:?}"
            );
        }
        let mut allowed: Vec<_> = allowed.into_iter().map(|(api, _)| api).collect();
        allowed.push(&app.api);
        // What is deleted can be deleted only once.
        for api in allowed.into_iter().take(if method == "DELETE" { 1 } else { usize::MAX }) {
            let reply = call(api, (method, path, &body), &attempt).await;
            assert!(reply.status < 300, "{reply:?}");
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn each_change_is_audited() {
    let app = start(Engine::Postgres).await;
    let (_, attempt) = with_history(&app).await;
    let latest = async || app.api.get("/v1/audit?limit=1").await.expect(200)["items"][0]["id"].clone();
    for (method, path, body, _) in routes(&app.receiver) {
        if path.ends_with("/recover") {
            // One that changes nothing writes no entry, so leave a message waiting and another missed.
            let main = "/v1/teams/ext:shop/webhooks/ext:main";
            for types in [json!(["b"]), Value::Null] {
                app.api.patch(main, json!({"disabled": true, "event_types": types})).await.expect(200);
                app.api
                    .post("/api/v1/app/shop/msg", json!({"eventType": "a", "payload": {}}))
                    .await
                    .expect(202);
            }
        }
        let before = latest().await;
        assert!(call(&app.api, (method, path, &body), &attempt).await.status < 300, "{method} {path}");
        let is_change = method != "GET" && !NOT_AUDITED.iter().any(|end| path.ends_with(end));
        assert_eq!(latest().await != before, is_change, "{method} {path}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn without_the_setting_no_route_exists() {
    let app = App::start(Engine::Sqlite).await;
    app.team("shop").await;
    let others = [("GET", "/health"), ("POST", "/auth/logout")]
        .map(|(method, path)| (method, path, Value::Null, OpenTo::Nobody));
    for (method, path, body, _) in routes(&app.receiver).into_iter().chain(others) {
        assert_eq!(
            call(&app.api, (method, path, &body), "none").await.expect(404)["error"]["code"],
            "not_found"
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn only_the_operator_reads_a_secret_or_a_header_again_and_only_in_format_svix() {
    let app = start(Engine::Sqlite).await;
    let (team, headers) = (shop(&app).await, json!({"headers": {"X-Tenant": "seven"}}));
    let (main, owner) = ("/api/v1/app/shop/endpoint/main", app.member(&team.id, "owner", true).await);
    app.api.put(&format!("{main}/headers"), headers.clone()).await.expect(204);
    assert_eq!(app.api.get(&format!("{main}/secret")).await.expect(200)["key"], SECRET);
    let hidden = json!({"headers": {}, "sensitive": ["X-Tenant"]});
    assert_eq!(owner.get(&format!("{main}/headers")).await.expect(200), hidden);

    let standard = format!("/api/v1/app/shop/endpoint/{}", team.webhook_with("/standard", headers).await.id);
    app.api.get(&format!("{standard}/secret")).await.expect(403);
    assert_eq!(app.api.get(&format!("{standard}/headers")).await.expect(200), hidden);

    // An owner must not get at a header by sending it to a host of their own.
    for (api, host, kept) in [(&app.api, "moved", 1), (&owner, "own", 0)] {
        api.patch(main, json!({"url": format!("https://{host}.receiver.test/")})).await.expect(200);
        let shown = app.api.get(&format!("{main}/headers")).await.expect(200);
        assert_eq!(shown["headers"].as_object().unwrap().len(), kept);
    }
    for name in ["outhook", "ext:outhook", &Team::find(&app.api, &app.receiver, "outhook").await.id] {
        app.api.get(&format!("/api/v1/app/{name}/endpoint")).await.expect(404);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_portal_link_opens_the_embedded_console_of_one_application() {
    let app = start(Engine::Sqlite).await;
    let (team, other) = (shop(&app).await, app.team("other").await);
    app.api.post("/api/v1/auth/app-portal-access/other", json!({})).await.expect(200);
    let asked = [
        (json!({}), true),
        (json!({"readOnly": true}), false),
        (json!({"capabilities": ["ViewBase"]}), false),
    ];
    for (access, may_write) in asked {
        let access = app.api.post("/api/v1/auth/app-portal-access/shop", access).await.expect(200);
        let mut guest = Guest::without_cookies(&app);
        let (landing, page) = guest.enter(&text(&access["url"])).await;
        assert!(page.contains("/main") && !page.contains("topbar"), "{page}");
        assert_eq!(page.contains(r#"name="url""#), may_write);
        assert_eq!(guest.get(&landing.replace(&team.id, &other.id)).await.status, 404);
    }
    for narrower in [json!({"capabilities": ["ViewLess"]}), json!({"expiry": 3600})] {
        app.api.post("/api/v1/auth/app-portal-access/shop", narrower).await.expect(422);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_portal_session_can_do_what_its_capabilities_say_and_no_more() {
    let app = start(Engine::Sqlite).await;
    let (team, _) = with_history(&app).await;
    let delivery = text(&team.deliveries("").await[0]["id"]);
    let (script, url) = ("function handler(webhook) { return webhook; }", app.receiver.url("/added"));
    let grants: [(&[&str], &[&str]); 5] = [
        (&["ManageEndpoint"], &["add", "edit", "rotate", "delete"]),
        (&["ManageEndpointSecret"], &["rotate"]),
        (&["ManageTransformations"], &["script", "preview"]),
        (&["CreateAttempts", "ViewEndpointSecret"], &["test", "retry", "recover", "replay"]),
        (&["CreateAttempts", "ManageEndpointSecret"], &["rotate", "test", "retry", "recover", "replay"]),
    ];
    for (capabilities, allowed) in grants {
        let hook = team.webhook("/keyed?key=in-the-query").await;
        let access = json!({"capabilities": ([&["ViewBase"][..], capabilities].concat())});
        let access = app.api.post("/api/v1/auth/app-portal-access/shop", access).await.expect(200);
        let mut guest = Guest::without_cookies(&app);
        let (landing, _) = guest.enter(&text(&access["url"])).await;
        let (base, own) = (landing.strip_suffix("/webhooks").unwrap(), format!("/webhooks/{}", hook.id));
        let page = guest.read(&format!("{base}{own}")).await;
        assert_eq!(page.contains("in-the-query"), allowed.contains(&"edit") || allowed.contains(&"script"));
        for (name, control) in [
            ("rotate", "/rotate-secret"),
            ("test", "/test\""),
            ("script", "/transformation"),
            ("delete", "/delete"),
        ] {
            assert_eq!(page.contains(control), allowed.contains(&name), "{capabilities:?} {name}");
        }

        let (id, renamed) = (hook.id.as_str(), [("name", "Renamed"), ("url", url.as_str())]);
        let actions: [(_, _, &[_]); 12] = [
            ("test", format!("{own}/test"), &[]),
            ("add", "/webhooks".into(), &[("kind", "webhook"), ("name", "Added"), ("url", url.as_str())]),
            ("edit", own.clone(), &renamed),
            ("rotate", format!("{own}/rotate-secret"), &[]),
            ("script", format!("{own}/transformation"), &[("transformation", script)]),
            ("preview", format!("{own}/transformation/preview"), &[("transformation", script)]),
            ("retry", format!("/deliveries/{delivery}/retry"), &[("delivered", "on")]),
            ("recover", "/failed".into(), &[("destination", id)]),
            ("replay", format!("{own}/replay"), &[("since", "2020-01-01T00:00")]),
            ("cancel", format!("/deliveries/{delivery}/cancel"), &[]),
            ("budget", "/billing".into(), &[("budget", "5")]),
            ("delete", format!("{own}/delete"), &[]),
        ];
        for (name, path, fields) in actions {
            let path = format!("{base}{path}");
            let status = match name {
                "edit" if allowed.contains(&name) => guest.edit(&path, fields).await.status,
                _ => guest.post(&path, fields).await.status,
            };
            let is_right = if allowed.contains(&name) { status < 400 } else { status == 403 };
            assert!(is_right, "{capabilities:?} {name}: {status}");
        }
    }
    // Who may not read the query still sends to it.
    assert!(app.receiver.count("/keyed?key=in-the-query") >= 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_portal_session_reads_what_its_capabilities_say_and_no_more() {
    let app = start(Engine::Sqlite).await;
    let team = shop(&app).await;
    let script = "function handler(webhook) { webhook.payload.key = 'in-the-body'; return webhook; }";
    let hook = team.webhook_with("/keyed?key=in-the-query", json!({"transformation": script})).await;
    team.publish("a", json!({})).await;
    team.settled().await;
    let delivery = text(&team.deliveries(&format!("webhook_id={}", hook.id)).await[0]["id"]);
    for (capabilities, reads_keys, reads_audit) in [
        (json!(["ViewBase"]), false, false),
        (json!(["ViewBase", "CreateAttempts", "ManageEndpointSecret"]), false, false),
        (json!(["ViewBase", "ManageEndpoint"]), true, false),
        (json!(["ViewBase", "ManageTransformations"]), true, false),
        (Value::Null, true, true),
    ] {
        let access = json!({"capabilities": capabilities});
        let access = app.api.post("/api/v1/auth/app-portal-access/shop", access).await.expect(200);
        let mut guest = Guest::without_cookies(&app);
        let (landing, _) = guest.enter(&text(&access["url"])).await;
        let base = landing.strip_suffix("/webhooks").unwrap();
        let page = guest.read(&format!("{base}/deliveries/{delivery}")).await;
        assert_contains(&page, "/keyed?");
        assert_eq!(
            ["in-the-query", "in-the-body"].map(|key| page.contains(key)),
            [reads_keys; 2],
            "{capabilities}"
        );
        let status = guest.get(&format!("{base}/audit")).await.status;
        assert_eq!(
            (page.contains("/audit"), status),
            (reads_audit, if reads_audit { 200 } else { 403 }),
            "{capabilities}"
        );
    }
}
