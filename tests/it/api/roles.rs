//! Every kind of caller on every route. The routes come from the server's router, so a new one cannot be left out.
mod cast;
mod console;
mod markers;
mod svix;

use super::acme;
use crate::harness::*;

on_both_engines!(
    each_caller_gets_what_its_role_allows,
    another_teams_ids_are_not_found,
    each_change_is_audited
);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Who {
    Anyone,
    SignedIn,
    CatalogueReader,
    Reader,
    /// Tests, retries, recovers, replays and cancels.
    Sender,
    TeamCanceller,
    Writer,
    Owner,
    Publisher,
    Monitor,
    Linker,
    Overseer,
    Operator,
}
use Who::*;

/// Who may call each route, and a good body for it. Deletes come last, each before what holds its object.
fn routes() -> Vec<(&'static str, Who, Value)> {
    let none = Value::Null;
    let webhook =
        json!({"kind": "webhook", "name": "Orders", "url": "https://receiver.test/", "disabled": true});
    let usage = json!({"records": [{"id": "u1", "category": "traffic", "amount_minor": 1}]});
    let plan = json!({"billed": true, "currency": "USD", "monthly_credit_minor": 0});
    vec![
        ("GET /healthz", Anyone, none.clone()),
        ("GET /readyz", Anyone, none.clone()),
        ("GET /openapi.json", Anyone, none.clone()),
        ("GET /docs", Anyone, none.clone()),
        ("GET /metrics", Monitor, none.clone()),
        ("GET /v1/status", Monitor, none.clone()),
        ("GET /v1/me", SignedIn, none.clone()),
        ("PUT /v1/event-types/{name}", Operator, json!({"description": "Paid", "example": {}})),
        ("GET /v1/event-types", CatalogueReader, none.clone()),
        ("GET /v1/event-types/{name}", CatalogueReader, none.clone()),
        ("PUT /v1/formats/{name}", Operator, json!({"headers": {"Signature": "${signatures}"}})),
        ("GET /v1/formats", Overseer, none.clone()),
        ("GET /v1/formats/{name}", Overseer, none.clone()),
        ("POST /v1/event-types/import", Operator, json!({"webhooks": {"vm.up": {"post": {}}}})),
        ("PUT /v1/event-types/import", Operator, json!({"description": "A type of that name"})),
        ("GET /v1/event-types/import", CatalogueReader, none.clone()),
        ("DELETE /v1/event-types/import", Operator, none.clone()),
        ("GET /v1/catalogue", CatalogueReader, none.clone()),
        ("GET /v1/resources", CatalogueReader, none.clone()),
        ("POST /v1/keys", Operator, json!({"name": "CI", "scope": "operator"})),
        ("POST /v1/staff-links", Operator, json!({"email": "staff@example.com", "role": "operator"})),
        ("GET /v1/staff-sessions", Overseer, none.clone()),
        ("DELETE /v1/staff-sessions", Operator, none.clone()),
        ("GET /v1/audit", Overseer, none.clone()),
        ("GET /v1/teams/{team}/audit", Owner, none.clone()),
        ("GET /v1/keys", Overseer, none.clone()),
        ("POST /v1/accounts", Operator, json!({"email": "new@example.com"})),
        ("GET /v1/accounts", Overseer, none.clone()),
        ("GET /v1/accounts/{account}", Overseer, none.clone()),
        ("PATCH /v1/accounts/{account}", Operator, json!({"verified": true})),
        ("POST /v1/accounts/{account}/tokens", Operator, json!({"name": "CI"})),
        ("GET /v1/accounts/{account}/tokens", Overseer, none.clone()),
        ("POST /v1/teams", Operator, json!({"name": "New"})),
        ("GET /v1/teams", Overseer, none.clone()),
        ("GET /v1/teams/{team}", Overseer, none.clone()),
        ("PUT /v1/teams/{team}", Operator, json!({"name": "Acme"})),
        ("PATCH /v1/teams/{team}", Operator, json!({"name": "Acme Ltd"})),
        ("PUT /v1/teams/{team}/members/{account}", Operator, json!({"role": "owner"})),
        ("GET /v1/teams/{team}/members", Overseer, none.clone()),
        ("POST /v1/teams/{team}/console-links", Linker, json!({"email": "a@example.com", "role": "owner"})),
        ("POST /v1/teams/{team}/webhooks", Writer, webhook.clone()),
        ("GET /v1/teams/{team}/webhooks", Reader, none.clone()),
        ("GET /v1/teams/{team}/webhooks/{id}", Reader, none.clone()),
        ("PUT /v1/teams/{team}/webhooks/{id}", Writer, webhook),
        ("PATCH /v1/teams/{team}/webhooks/{id}", Writer, json!({"name": "Renamed"})),
        ("POST /v1/teams/{team}/webhooks/{id}/rotate-secret", Writer, json!({})),
        ("POST /v1/teams/{team}/webhooks/{id}/rotate-token", Writer, none.clone()),
        ("POST /v1/teams/{team}/webhooks/{id}/pull", Writer, json!({})),
        ("POST /v1/teams/{team}/webhooks/{id}/ack", Writer, json!({"ids": []})),
        ("POST /v1/teams/{team}/webhooks/{id}/test", Sender, none.clone()),
        ("POST /v1/teams/{team}/webhooks/{id}/preview", Writer, json!({})),
        ("POST /v1/teams/{team}/webhooks/{id}/recover", Sender, json!({"since": "2020-01-01T00:00:00Z"})),
        ("POST /v1/teams/{team}/webhooks/{id}/replay", Sender, json!({"since": "2020-01-01T00:00:00Z"})),
        ("GET /v1/teams/{team}/webhooks/{id}/stats", Reader, none.clone()),
        ("POST /v1/teams/{team}/deliveries/{id}/cancel", Sender, none.clone()),
        ("POST /v1/deliveries/cancel", Operator, json!({"since": "2020-01-01T00:00:00Z"})),
        ("PUT /v1/suspension", Operator, json!({})),
        ("GET /v1/suspension", Overseer, none.clone()),
        ("DELETE /v1/suspension", Operator, none.clone()),
        ("PUT /v1/teams/{team}/suspension", Operator, json!({})),
        ("GET /v1/teams/{team}/suspension", Overseer, none.clone()),
        ("DELETE /v1/teams/{team}/suspension", Operator, none.clone()),
        ("GET /v1/teams/{team}/events", Reader, none.clone()),
        ("GET /v1/teams/{team}/events/{id}", Reader, none.clone()),
        ("GET /v1/teams/{team}/deliveries", Reader, none.clone()),
        ("GET /v1/teams/{team}/deliveries/{id}", Reader, none.clone()),
        ("GET /v1/teams/{team}/deliveries/{id}/attempts", Reader, none.clone()),
        ("POST /v1/teams/{team}/deliveries/{id}/retry", Sender, none.clone()),
        ("PUT /v1/teams/{team}/billing/plan", Operator, plan),
        ("GET /v1/teams/{team}/billing/plan", Reader, none.clone()),
        (
            "PUT /v1/teams/{team}/billing/spend",
            Writer,
            json!({"budget_minor": 100, "pause_on_budget": false}),
        ),
        ("GET /v1/teams/{team}/billing/spend", Reader, none.clone()),
        ("GET /v1/teams/{team}/billing/status", Reader, none.clone()),
        ("POST /v1/teams/{team}/billing/usage", Publisher, usage),
        ("GET /v1/teams/{team}/billing/usage", Reader, none.clone()),
        (
            "POST /v1/usage",
            Publisher,
            json!({"records": [{"team_id": "ext:acme", "id": "u1", "category": "traffic", "amount_minor": 1}]}),
        ),
        ("POST /v1/teams/{team}/events", Publisher, json!({"type": "a", "data": 1})),
        (
            "POST /v1/events/batch",
            Publisher,
            json!({"events": [{"team_id": "ext:acme", "type": "a", "data": 1}]}),
        ),
        ("POST /v1/teams/{team}/events/erase", Operator, json!({"tag": "user:42"})),
        ("DELETE /v1/formats/{name}", Operator, none.clone()),
        ("DELETE /v1/event-types/{name}", Operator, none.clone()),
        ("DELETE /v1/keys/{id}", Operator, none.clone()),
        ("DELETE /v1/accounts/{account}/tokens/{id}", Operator, none.clone()),
        ("DELETE /v1/teams/{team}/events/{id}", Operator, none.clone()),
        ("DELETE /v1/teams/{team}/webhooks/{id}", Writer, none.clone()),
        ("DELETE /v1/teams/{team}/members/{account}", Operator, none.clone()),
        ("DELETE /v1/accounts/{account}", Operator, none.clone()),
        ("DELETE /v1/teams/{team}", Operator, none),
    ]
}

/// A real object for each kind of path parameter.
struct Objects(Vec<(&'static str, String)>);

impl Objects {
    async fn make(app: &App, team: &Team) -> Self {
        let create = async |path: &str, body| text(&app.api.post(path, body).await.expect(201)["id"]);
        let account = create("/v1/accounts", json!({"email": "someone@example.com"})).await;
        team.publish("order.missed", json!({})).await;
        let hook = team.webhook("/hook").await;
        let event = team.publish("order.paid", json!({})).await;
        // No consumer comes for it, so it stays pending.
        let pulled = team.pulled(json!({})).await.id;
        team.delivery_with(&team.publish("order.paid", json!({})).await, "status", "delivered").await;
        Self(vec![
            ("pending", text(&team.deliveries("status=pending").await[0]["id"])),
            ("teams", team.id.clone()),
            ("keys", create("/v1/keys", json!({"name": "Old", "scope": "monitor"})).await),
            ("tokens", create(&format!("/v1/accounts/{account}/tokens"), json!({"name": "Old"})).await),
            ("members", account.clone()),
            ("accounts", account),
            ("webhooks", hook.id),
            ("pulled", pulled),
            ("deliveries", text(&team.delivery_with(&event, "status", "delivered").await["id"])),
            ("events", event),
            ("formats", "shop".into()),
            ("event-types", "order.paid".into()),
        ])
    }

    fn set(&mut self, collection: &'static str, id: &str) {
        self.0.insert(0, (collection, id.into()));
    }

    async fn call(&self, caller: &Client, route: &str, body: &Value) -> Reply {
        let (method, template) = route.split_once(' ').unwrap();
        let mut segments: Vec<&str> = template.split('/').collect();
        for index in 1..segments.len() {
            if segments[index].starts_with('{') {
                let collection = match segments.get(index + 1) {
                    Some(&("rotate-token" | "pull" | "ack")) => "pulled",
                    Some(&"cancel") => "pending",
                    _ => segments[index - 1],
                };
                segments[index] = &self.0.iter().find(|(name, _)| *name == collection).unwrap().1;
            }
        }
        let query = if route == "DELETE /v1/staff-sessions" { "?email=staff@example.com" } else { "" };
        caller
            .send(
                method,
                &(segments.join("/") + query),
                if body.is_null() { String::new() } else { body.to_string() },
            )
            .await
    }
}

async fn each_caller_gets_what_its_role_allows(engine: Engine) {
    let (app, team) = cast::installation(engine).await;
    let mut wrong = Vec::new();
    let mut known = [console::walk(engine, &mut wrong).await, svix::walk(engine, &mut wrong).await].concat();
    known.extend(routes().iter().map(|(route, ..)| route.to_string()));
    let served = cast::served_routes(&app).await;
    let is_unmatched = |route: &&String| !(known.contains(route) && served.contains(route));
    let unmatched = known.iter().chain(&served).filter(is_unmatched);
    wrong.extend(unmatched.map(|route| format!("{route} is served or listed, but not both")));

    let cast = cast::cast(&app, &team).await;
    let mut objects = Objects::make(&app, &team).await;
    for (route, who, body) in routes() {
        for actor @ cast::Actor { name, api: caller, in_api, .. } in &cast {
            let is_allowed = who == Anyone || *in_api && actor.is(who);
            let reply = objects.call(caller, route, &body).await;
            let refusal = match *name {
                _ if is_allowed => {
                    wrong
                        .extend((reply.status >= 300).then(|| format!("{route}: {name} got {}", reply.body)));
                    if route == "DELETE /v1/teams/{team}/webhooks/{id}" {
                        objects.set("webhooks", &team.webhook("/hook").await.id);
                    }
                    continue;
                }
                _ if !in_api => (401, "unauthenticated"),
                "another team's owner" if route.contains("{team}") => (404, "not_found"),
                "a pull token" if route.ends_with("/pull") || route.ends_with("/ack") => (404, "not_found"),
                "an unverified owner" | "an unverified billing" if matches!(who, Writer | Sender) => {
                    (403, "unverified")
                }
                _ => (403, "forbidden"),
            };
            let is_right = reply.status == refusal.0 && reply.json()["error"]["code"] == refusal.1;
            wrong.extend((!is_right).then(|| format!("{route}: {name} got {} {}", reply.status, reply.body)));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

/// Each route is given the caller's own team with an ID from another.
async fn another_teams_ids_are_not_found(engine: Engine) {
    let (app, victim) = acme(engine).await;
    let mut objects = Objects::make(&app, &victim).await;
    let state = async || (app.api.list(&victim.path("/webhooks")).await, victim.deliveries("").await);
    let before = state().await;

    let own = app.team("own").await;
    objects.set("teams", &own.id);
    let owner = app.member(&own.id, "owner", true).await;
    for (route, who, body) in routes() {
        if route.contains("{team}") && route.contains("{id}") {
            objects.call(&app.api, route, &body).await.expect(404);
            objects.call(&owner, route, &body).await.expect(if who == Operator { 403 } else { 404 });
        }
    }
    for filter in ["event_id", "webhook_id"] {
        assert_eq!(
            own.deliveries(&format!("{filter}={}", text(&before.1[0][filter]))).await,
            [] as [Value; 0]
        );
    }
    assert_eq!(state().await, before);
    assert_eq!(app.receiver.count("/hook"), 2);
}

/// The commands call these routes, so this holds for them too.
async fn each_change_is_audited(engine: Engine) {
    /// These move events and usage, and change no setting.
    const TRAFFIC: [&str; 8] =
        ["/events", "/batch", "/usage", "/pull", "/ack", "/test", "/preview", "/retry"];
    let (app, team) = acme(engine).await;
    let objects = Objects::make(&app, &team).await;
    let latest = async || app.api.get("/v1/audit?limit=1").await.expect(200)["items"][0].take();
    for (route, _, body) in routes().into_iter().filter(|(route, ..)| !route.starts_with("GET")) {
        // It leaves `recover`, `cancel` and `erase` something to do.
        team.publish_event(json!({"type": "order.paid", "data": {}, "tags": ["user:42"]})).await;
        let before = latest().await;
        assert!(objects.call(&app.api, route, &body).await.status < 300, "{route}");
        let is_traffic = TRAFFIC.iter().any(|end| route.ends_with(end));
        assert_eq!(latest().await == before, is_traffic, "{route}");
    }
}
