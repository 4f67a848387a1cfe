//! Who may call each of Svix's routes.
use super::Who::{self, *};
use super::cast::{cast, installation};
use crate::harness::*;

/// Below `/api/v1`, with a good body. Deletes come last.
fn routes(url: &str) -> Vec<(&'static str, Who, Value)> {
    let (none, since, endpoint) =
        (Value::Null, json!({"since": "2020-01-01T00:00:00Z"}), json!({"url": url}));
    let reads = [
        "GET /app/{app}/endpoint",
        "GET /app/{app}/endpoint/{endpoint}",
        "GET /app/{app}/endpoint/{endpoint}/headers",
        "GET /app/{app}/endpoint/{endpoint}/msg",
        "GET /app/{app}/endpoint/{endpoint}/stats",
        "GET /app/{app}/endpoint/{endpoint}/transformation",
        "GET /app/{app}/attempt/endpoint/{endpoint}",
        "GET /app/{app}/attempt/msg/{message}",
        "GET /app/{app}/msg",
        "GET /app/{app}/msg/{message}",
        "GET /app/{app}/msg/{message}/attempt",
        "GET /app/{app}/msg/{message}/attempt/{attempt}",
        "GET /app/{app}/msg/{message}/endpoint",
        "GET /app/{app}/msg/{message}/endpoint/{endpoint}/attempt",
    ];
    let others = [
        ("GET /health", Anyone, none.clone()),
        ("GET /health/ping", Anyone, none.clone()),
        ("GET /app", Overseer, none.clone()),
        ("GET /app/{app}", Overseer, none.clone()),
        ("POST /app", Operator, json!({"name": "New"})),
        ("PUT /app/{app}", Operator, json!({"name": "Acme", "uid": "acme"})),
        ("PATCH /app/{app}", Operator, json!({"name": "Acme Ltd"})),
        ("POST /auth/app-portal-access/{app}", Linker, json!({})),
        ("POST /auth/dashboard-access/{app}", Linker, none.clone()),
        ("POST /event-type", Operator, json!({"name": "order.paid", "description": "Paid"})),
        (
            "POST /event-type/import/openapi",
            Operator,
            json!({"spec": {"openapi": "3.1.0", "webhooks": {"order.sent": {"post": {"description": "Sent"}}}}}),
        ),
        ("GET /event-type", CatalogueReader, none.clone()),
        ("GET /event-type/{name}", CatalogueReader, none.clone()),
        ("PUT /event-type/{name}", Operator, json!({"description": "Was paid"})),
        ("PATCH /event-type/{name}", Operator, json!({"description": "Is paid"})),
        ("POST /app/{app}/msg", Publisher, json!({"eventType": "order.paid", "payload": {}})),
        ("GET /app/{app}/endpoint/{endpoint}/secret", Operator, none.clone()),
        ("POST /app/{app}/endpoint/{endpoint}/secret/rotate", Writer, json!({})),
        ("POST /app/{app}/endpoint", Writer, endpoint.clone()),
        ("PUT /app/{app}/endpoint/{endpoint}", Writer, endpoint),
        ("PATCH /app/{app}/endpoint/{endpoint}", Writer, json!({"description": "Orders"})),
        ("PUT /app/{app}/endpoint/{endpoint}/headers", Writer, json!({"headers": {"a": "1"}})),
        ("PATCH /app/{app}/endpoint/{endpoint}/headers", Writer, json!({"headers": {"b": "2"}})),
        ("PATCH /app/{app}/endpoint/{endpoint}/transformation", Writer, json!({"enabled": false})),
        ("POST /app/{app}/endpoint/{endpoint}/recover", Sender, since.clone()),
        ("POST /app/{app}/endpoint/{endpoint}/replay-missing", Sender, since),
        ("POST /app/{app}/endpoint/{endpoint}/send-example", Sender, json!({"eventType": "svix.ping"})),
        ("POST /app/{app}/msg/{message}/endpoint/{endpoint}/resend", Sender, none.clone()),
        ("DELETE /app/{app}/msg/{message}/attempt/{attempt}/content", Operator, none.clone()),
        ("DELETE /app/{app}/msg/{message}/content", Operator, none.clone()),
        ("DELETE /event-type/{name}", Operator, none.clone()),
        ("DELETE /app/{app}/endpoint/{endpoint}", Writer, none.clone()),
        ("DELETE /app/{app}", Operator, none.clone()),
    ];
    reads.map(|route| (route, Reader, none.clone())).into_iter().chain(others).collect()
}

/// What each of these answers to every caller.
const CLOSED: [(&str, u16); 5] = [
    // It takes a console link for its token.
    ("POST /api/v1/auth/logout", 401),
    ("POST /api/v1/app/{app}/msg/bulk-expunge", 501),
    ("POST /api/v1/app/{app}/msg/expunge-all-contents", 501),
    ("ANY /api/v1/{*other}", 501),
    ("ANY /ingest/api/{*other}", 501),
];

/// Returns the routes that it knows, and adds to `wrong` each answer that it does not expect.
pub async fn walk(engine: Engine, wrong: &mut Vec<String>) -> Vec<String> {
    let (app, team) = installation(engine).await;
    let new_endpoint = async || team.webhook_with("/hook", json!({"format": "svix"})).await.id;
    let (mut endpoint, message) = (new_endpoint().await, team.publish("order.paid", json!({})).await);
    team.delivery_with(&message, "status", "delivered").await;
    let attempts = app.api.get(&format!("/api/v1/app/acme/attempt/msg/{message}")).await.expect(200);
    let (attempt, cast, mut known) = (text(&attempts["data"][0]["id"]), cast(&app, &team).await, Vec::new());
    for (route, who, body) in routes(&app.receiver.url("/hook")) {
        let (method, path) = route.split_once(' ').unwrap();
        known.push(format!("{method} /api/v1{path}"));
        let path =
            path.replace("{app}", "acme").replace("{message}", &message).replace("{attempt}", &attempt);
        let is_allowed = |actor: &&super::cast::Actor| who == Anyone || actor.in_api && actor.is(who);
        let (allowed, refused): (Vec<_>, Vec<_>) = cast.iter().partition(is_allowed);
        for actor in refused.into_iter().chain(allowed) {
            let path =
                format!("/api/v1{}", path.replace("{endpoint}", &endpoint).replace("{name}", "order.paid"));
            let reply = actor
                .api
                .send(method, &path, if body.is_null() { String::new() } else { body.to_string() })
                .await;
            let expected = match actor.name {
                _ if is_allowed(&actor) => 200..=299,
                _ if !actor.in_api => 401..=401,
                "another team's owner" if route.contains("{app}") && who != Publisher => 404..=404,
                _ => 403..=403,
            };
            let is_right = expected.contains(&reply.status);
            wrong.extend(
                (!is_right).then(|| format!("{route}: {} got {} {}", actor.name, reply.status, reply.body)),
            );
            if is_allowed(&actor) && route == "DELETE /app/{app}/endpoint/{endpoint}" {
                endpoint = new_endpoint().await;
            }
        }
    }
    for (route, status) in CLOSED {
        let path = route.split_once(' ').unwrap().1.replace("{app}", "other").replace("{*other}", "other");
        for actor in &cast {
            let got = actor.api.post(&path, json!({})).await.status;
            wrong.extend((got != status).then(|| format!("{route}: {} got {got}", actor.name)));
        }
        known.push(route.into());
    }
    known
}
