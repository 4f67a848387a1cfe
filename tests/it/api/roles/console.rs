//! Who may open each of the console's pages, and post each of its forms.
use super::Who::{self, *};
use super::cast::{cast, installation};
use crate::harness::*;

/// Below `/console`. A leading `~` stands for `/teams/{team}`.
const ROUTES: &[(&str, Who)] = &[
    ("GET ", SignedIn),
    ("GET /guide", Anyone),
    ("GET /sign-in", Anyone),
    ("GET /overview", Overseer),
    ("GET /audit", Overseer),
    ("GET /teams", Overseer),
    ("GET /accounts", Overseer),
    ("GET /staff", Overseer),
    ("GET /keys", Overseer),
    ("GET /incidents", Overseer),
    ("GET /incidents/cancel", TeamCanceller),
    ("POST /teams", Operator),
    ("POST /accounts", Operator),
    ("POST /staff/end", Operator),
    ("POST /keys", Operator),
    ("POST /keys/{id}/delete", Operator),
    ("POST /incidents", Operator),
    ("POST /incidents/resume", Operator),
    ("POST /incidents/cancel", TeamCanceller),
    ("GET ~", Reader),
    ("GET ~/webhooks", Reader),
    ("GET ~/webhooks/{id}", Reader),
    ("GET ~/billing", Reader),
    ("GET ~/deliveries", Reader),
    ("GET ~/deliveries/{id}", Reader),
    ("GET ~/failed", Reader),
    ("GET ~/events", Reader),
    ("GET ~/events/{id}", Reader),
    ("GET ~/event-types", Reader),
    ("GET ~/event-types/{id}", Reader),
    ("GET ~/guide", Reader),
    ("GET ~/audit", Owner),
    ("GET ~/erase", Operator),
    ("POST ~/erase", Operator),
    ("GET ~/limits", Operator),
    ("POST ~/limits", Operator),
    ("GET ~/recover", Sender),
    ("GET ~/webhooks/{id}/replay", Sender),
    ("POST ~/webhooks/{id}/replay", Sender),
    ("POST ~/webhooks/{id}/test", Sender),
    ("POST ~/deliveries/{id}/retry", Sender),
    ("POST ~/deliveries/{id}/cancel", Sender),
    ("POST ~/failed", Sender),
    ("POST ~/billing", Writer),
    ("POST ~/billing/webhooks", Writer),
    ("POST ~/webhooks", Writer),
    ("POST ~/webhooks/{id}", Writer),
    ("POST ~/webhooks/{id}/filter", Writer),
    ("POST ~/webhooks/{id}/filter/try", Writer),
    ("POST ~/webhooks/{id}/transformation", Writer),
    ("POST ~/webhooks/{id}/transformation/preview", Writer),
    ("POST ~/webhooks/{id}/rotate-secret", Writer),
    ("POST ~/webhooks/{id}/rotate-token", Writer),
    ("POST ~/webhooks/{id}/delete", Writer),
];

/// What each of these answers to every caller. Signing out comes last.
const OPEN: &[(&str, u16)] = &[
    ("GET /console/link", 410),
    ("POST /console/link", 410),
    ("POST /console/sign-in", 422),
    ("ANY /console/{*unknown}", 404),
    ("GET /console/assets/console.css", 200),
    ("GET /console/assets/console.js", 200),
    ("GET /console/assets/frame.js", 200),
    ("GET /console/assets/logo", 200),
    ("POST /console/sign-out", 303),
];

/// Returns the routes that it knows, and adds to `wrong` each answer that it does not expect.
pub async fn walk(engine: Engine, wrong: &mut Vec<String>) -> Vec<String> {
    let (app, team) = installation(engine).await;
    let (hook, event) = (team.webhook("/hook").await.id, team.publish("order.paid", json!({})).await);
    let delivery = text(&team.delivery_with(&event, "status", "delivered").await["id"]);
    let (mut cast, url, mut known) = (cast(&app, &team).await, app.receiver.url("/hook"), Vec::new());
    let fields = [
        ("kind", "webhook"),
        ("name", "New"),
        ("url", &url),
        ("budget", "5"),
        ("destination", &hook),
        ("email", "new@example.com"),
        ("scope", "operator"),
        ("team", "ext:acme"),
        ("since", "2020-01-01T00:00:00Z"),
        ("overlap", "0"),
        ("tag", "user:42"),
    ];
    for &(route, who) in ROUTES {
        let route = route.replace(' ', " /console").replace('~', "/teams/{team}");
        let (method, template) = route.split_once(' ').unwrap();
        for actor in &mut cast {
            let id = match template {
                "/console/keys/{id}/delete" => text(
                    &app.api.post("/v1/keys", json!({"name": "Old", "scope": "monitor"})).await.expect(201)["id"],
                ),
                _ if template.ends_with("/delete") => team.webhook("/spare").await.id,
                _ if template.contains("/deliveries/") => delivery.clone(),
                _ if template.contains("/events/") => event.clone(),
                _ if template.contains("/event-types/") => "outhook.test".into(),
                _ => hook.clone(),
            };
            let path = template.replace("{team}", &team.id).replace("{id}", &id);
            let reply = match method {
                "GET" => actor.guest.get(&format!("{path}?destination={hook}")).await,
                _ => actor.guest.post(&path, &fields).await,
            };
            let is_sent_away = reply.header("location").is_some_and(|to| to.starts_with("/console/sign-in"));
            let is_right = match actor.name {
                _ if who == Anyone => reply.status == 200,
                _ if !actor.in_console => is_sent_away,
                // The second to post a form may find its work done.
                _ if actor.is(who) => [200, 303, 409].contains(&reply.status) && !is_sent_away,
                "another team's owner" if template.contains("{team}") => reply.status == 404,
                _ => reply.status == 403,
            };
            wrong.extend((!is_right).then(|| format!("{route}: {} got {}", actor.name, reply.status)));
        }
        known.push(route);
    }
    for &(route, status) in OPEN {
        let (method, path) = route.split_once(' ').unwrap();
        let path = path.replace(['{', '*', '}'], "");
        for actor in &mut cast {
            let reply = if method == "POST" {
                actor.guest.post(&path, &[]).await
            } else {
                actor.guest.get(&path).await
            };
            wrong.extend(
                (reply.status != status).then(|| format!("{route}: {} got {}", actor.name, reply.status)),
            );
        }
        known.push(route.into());
    }
    known
}
