//! What a session may do, whatever it posts.
use super::guest::{Guest, account};
use super::{impatient, link, page, stepped};
use crate::harness::*;

/// A team with a failed delivery, and a valid posting of each of its forms.
struct Forms {
    team: Team,
    paths: Vec<String>,
    fields: Vec<(&'static str, String)>,
}

impl Forms {
    async fn new(app: &App) -> Self {
        let team = app.team("acme").await;
        let hook = stepped(&team, "/orders", "Orders").await.id;
        app.receiver.answer("/", Answer::status(500));
        let event = team.publish("order.paid", json!({})).await;
        let delivery = text(&team.delivery_with(&event, "status", "failed").await["id"]);
        let of_hook =
            ["", "/test", "/rotate-secret", "/delete"].map(|action| format!("webhooks/{hook}{action}"));
        let rotate_token =
            format!("webhooks/{}/rotate-token", team.pulled(json!({"channels": ["none"]})).await.id);
        let others = [
            &rotate_token,
            "webhooks",
            "billing",
            "billing/webhooks",
            "failed",
            &format!("deliveries/{delivery}/retry"),
        ];
        let paths =
            others.into_iter().chain(of_hook.iter().map(String::as_str)).map(|it| page(&team, it)).collect();
        let url = app.receiver.url("/other");
        let fields = [
            ("kind", "webhook"),
            ("name", "Other"),
            ("url", &url),
            ("budget", "5"),
            ("destination", &hook),
            ("hours", "1"),
        ];
        Self { team, paths, fields: fields.map(|(name, value)| (name, value.into())).into() }
    }

    async fn assert_each_answers(&self, guest: &mut Guest, status: u16) {
        let fields: Vec<_> = self.fields.iter().map(|(name, value)| (*name, value.as_str())).collect();
        let csrf = guest.csrf.clone();
        for path in &self.paths {
            guest.csrf.clone_from(&csrf);
            assert_eq!(guest.post(path, &fields).await.status, status, "{path}");
        }
    }

    async fn state(&self) -> Vec<String> {
        let mut state = Vec::new();
        for path in ["/webhooks", "/billing/spend", "/deliveries"] {
            state.push(self.team.api.get(&self.team.path(path)).await.body);
        }
        state
    }
}

on_both_engines!(only_a_verified_owner_with_the_csrf_token_can_post);
async fn only_a_verified_owner_with_the_csrf_token_can_post(engine: Engine) {
    let app = impatient(engine).await;
    let (forms, other) = (Forms::new(&app).await, app.team("globex").await);
    let before = forms.state().await;

    for (team, role, verified, status) in
        [(&forms.team, "member", true, 403), (&forms.team, "owner", false, 403), (&other, "owner", true, 404)]
    {
        let (_, token) = account(&app, verified, &[(team, role)]).await;
        forms.assert_each_answers(&mut Guest::with_token(&app, &text(&token["token"])).await, status).await;
    }
    let mut stranger = Guest::new(&app);
    stranger.get("/console/sign-in").await;
    forms.assert_each_answers(&mut stranger, 303).await;

    let mut owner = Guest::with_link(&app, &link(&forms.team, "owner").await).await;
    let own_token = owner.csrf.clone();
    for wrong in ["", &stranger.csrf] {
        owner.csrf = wrong.into();
        forms.assert_each_answers(&mut owner, 403).await;
    }
    assert_eq!(owner.client.send("POST", "/console/sign-out", "").await.status, 403);
    assert_eq!((forms.state().await, app.receiver.count("/")), (before.clone(), 2));

    owner.csrf = own_token;
    forms.assert_each_answers(&mut owner, 303).await;
    assert!(forms.state().await.iter().zip(&before).all(|(now, before)| now != before));
}

on_both_engines!(the_operators_pages_and_other_teams_are_closed_to_an_owner);
async fn the_operators_pages_and_other_teams_are_closed_to_an_owner(engine: Engine) {
    let app = impatient(engine).await;
    let (forms, own) = (Forms::new(&app).await, app.team("globex").await);
    // The same account owns both teams, but this link is for one.
    link(&forms.team, "owner").await;
    let mut owner = Guest::with_link(&app, &link(&own, "owner").await).await;

    for rest in ["webhooks", "billing", "deliveries", "failed", "event-types", "guide"] {
        assert_eq!(owner.get(&page(&forms.team, rest)).await.status, 404, "{rest}");
        let reply = owner.get(&format!("/console/teams/ext:globex/{rest}")).await;
        assert!(
            reply.status == 200 && !reply.body.contains(">acme<") && !reply.body.contains(&forms.team.id),
            "{rest}"
        );
    }
    let delivery = &forms.team.deliveries("").await[0];
    for (kind, id) in [("deliveries", &delivery["id"]), ("webhooks", &delivery["webhook_id"])] {
        assert_eq!(owner.get(&page(&own, &format!("{kind}/{}", text(id)))).await.status, 404);
    }
    for path in ["overview", "teams", "teams?find=acme", "accounts", "keys"] {
        assert_eq!(owner.get(&format!("/console/{path}")).await.status, 403, "{path}");
    }
    let fields = [("name", "Mine"), ("email", "me@example.com"), ("scope", "operator")];
    for path in ["teams", "accounts", "keys", "keys/0000000000000000000000/delete"] {
        assert_eq!(owner.post(&format!("/console/{path}"), &fields).await.status, 403, "{path}");
    }
    assert_eq!(owner.client.get("/v1/me").await.status, 401, "the API ignores cookies");
}

#[tokio::test(flavor = "multi_thread")]
async fn every_reply_is_uncached_and_under_a_strict_policy() {
    let app = App::start(Engine::Sqlite).await;
    let mut operator = Guest::with_token(&app, OPERATOR_TOKEN).await;
    for (path, status) in
        [("", 303), ("/overview", 200), ("/nowhere", 404), ("/teams/%FF/billing", 404), ("/link", 410)]
    {
        let reply = operator.get(&format!("/console{path}")).await;
        assert_eq!((reply.status, reply.header("cache-control")), (status, Some("no-store")), "{path}");
        let policy = reply.header("content-security-policy").unwrap();
        assert!(policy.contains("default-src 'none'") && policy.contains("frame-ancestors 'none'"));
        assert!(!policy.contains("unsafe"));
    }
}
