//! An installation with one caller of each kind, and the routes that its server says it has.
use super::Who::{self, *};
use crate::console::guest::{Guest, account, between, staff_link};
use crate::harness::*;

pub struct Actor {
    pub name: &'static str,
    pub api: Client,
    pub guest: Guest,
    may: Vec<Who>,
    pub in_api: bool,
    pub in_console: bool,
}

impl Actor {
    /// Wherever it gets in at all.
    pub fn is(&self, who: Who) -> bool {
        self.may.contains(&who)
    }
}

pub async fn installation(engine: Engine) -> (App, Team) {
    let site = Site::new(engine).await.with("SVIX_API", "true").with("TRANSFORMATIONS", "true");
    let app = site.with("MAX_DESTINATIONS", "50").with("LOG", "trace").start().await;
    let team = app.team("acme").await;
    (app, team)
}

/// Such as `GET /v1/me`, from the server's log of its router. A frame's routes and a final slash add nothing.
pub async fn served_routes(app: &App) -> Vec<String> {
    let find = async || {
        app.server.logs().lines().find(|line| line.contains("routes that are served")).map(String::from)
    };
    let line = eventually("the router in the log", find).await.replace('\\', "");
    let (methods, paths) = between(&line, "path_router:", "fallback_router:").split_once("paths:").unwrap();
    let mut routes = Vec::new();
    for entry in paths.split("RouteId(").skip(1) {
        let id = format!("RouteId({}):", entry.split_once(')').unwrap().0);
        let allowed = between(methods.split_once(&id).unwrap().1, "allow_header: ", " ");
        let allowed = if allowed.contains('"') { between(allowed, "\"", "\"") } else { "ANY" };
        let path = between(entry, "\"", "\"").trim_end_matches('/').replace("/frame/{frame}", "");
        routes.extend(allowed.split(',').filter(|it| *it != "HEAD").map(|method| format!("{method} {path}")));
    }
    routes.sort();
    routes.dedup();
    routes
}

pub async fn cast(app: &App, team: &Team) -> Vec<Actor> {
    let other = app.team("other").await;
    let key = async |scope: &str| {
        text(&app.api.post("/v1/keys", json!({"name": scope, "scope": scope})).await.expect(201)["token"])
    };
    let member = async |team, role, verified| text(&account(app, verified, &[(team, role)]).await.1["token"]);
    let reads = [SignedIn, CatalogueReader, Reader];
    let and = |more: &[Who]| [&reads, more].concat();
    let oversees = |more: &[Who]| and(&[&[Owner, Overseer, Monitor], more].concat());
    let operates = [Sender, TeamCanceller, Writer, Operator];
    // With whether the token opens the console.
    let tokens = [
        ("nobody", String::new(), false, vec![]),
        ("a wrong token", "ohk_wrong".into(), false, vec![]),
        ("a pull token", team.pulled(json!({})).await.token().into(), false, vec![]),
        ("a monitor key", key("monitor").await, false, vec![SignedIn, CatalogueReader, Monitor]),
        ("a console key", key("console").await, false, vec![SignedIn, Linker]),
        ("a publish key", key("publish").await, false, vec![SignedIn, CatalogueReader, Publisher]),
        ("a read key", key("read").await, false, oversees(&[])),
        ("another team's owner", member(&other, "owner", true).await, true, vec![SignedIn, CatalogueReader]),
        ("a member", member(team, "member", true).await, true, and(&[])),
        ("an unverified owner", member(team, "owner", false).await, true, and(&[Owner])),
        ("an unverified billing", member(team, "billing", false).await, true, and(&[])),
        ("an owner", member(team, "owner", true).await, true, and(&[Sender, Writer, Owner])),
        ("a billing", member(team, "billing", true).await, true, and(&[Sender, Writer])),
        (
            "an operator key",
            key("operator").await,
            true,
            oversees(&[&operates[..], &[Publisher, Linker]].concat()),
        ),
    ];
    let mut cast = Vec::new();
    for (name, token, in_console, may) in tokens {
        let mut guest = Guest::new(app);
        guest.get("/console/sign-in").await;
        let entered = guest.post("/console/sign-in", &[("token", &token)]).await;
        assert_eq!(entered.status, if in_console { 303 } else { 422 }, "{name}");
        guest.get("/console/sign-in").await;
        let api = if token.is_empty() { app.api.anonymous() } else { app.api.with_token(&token) };
        let in_api = !["nobody", "a wrong token"].contains(&name);
        cast.push(Actor { name, api, guest, may, in_api, in_console });
    }
    for (name, more) in [("viewer", &[][..]), ("support", &[Sender, TeamCanceller]), ("operator", &operates)]
    {
        let guest = Guest::with_link(app, &staff_link(app, name, json!({})).await).await;
        // The API takes their session neither as a cookie nor as a token.
        let api = guest.client.with_token(&guest.session());
        cast.push(Actor { name, api, guest, may: oversees(more), in_api: false, in_console: true });
    }
    cast
}
