//! Staff's links and sessions, the controls that each role sees, and the record of what they open.
use super::browser::Browser;
use super::guest::{Guest, assert_lacks, path_of, staff_link};
use super::{bill, hook_page, link_with, page};
use crate::harness::*;

on_both_engines!(
    ending_a_persons_sessions_holds_on_every_process,
    opening_a_payload_is_audited_once_an_hour,
    support_acts_within_one_team,
    the_same_email_makes_no_customer_staff_nor_staff_a_member,
);

async fn enter(app: &App, role: &str) -> Guest {
    Guest::with_link(app, &staff_link(app, role, json!({})).await).await
}

async fn ending_a_persons_sessions_holds_on_every_process(engine: Engine) {
    let app = App::start(engine).await;
    let (mut support, mut viewer) = (enter(&app, "support").await, enter(&app, "viewer").await);
    let unused = staff_link(&app, "support", json!({})).await;
    let listed = app.api.list("/v1/staff-sessions").await;
    assert_eq!(sorted(listed.iter().map(|it| text(&it["role"]))), ["support", "viewer"]);
    assert_eq!(app.api.list("/v1/staff-sessions?email=Viewer@example.com").await.len(), 1);
    assert_eq!(app.api.list("/v1/accounts").await, [] as [Value; 0]);
    app.api.delete("/v1/staff-sessions").await.expect(422);

    let other = app.serve().await;
    let command =
        ["staff", "end", "Support@example.com", "--url", &other.api.url(""), "--token", OPERATOR_TOKEN];
    assert_contains(&app.run(&command).await.stdout, "ended: 2");
    assert!(!support.is_signed_in().await && viewer.is_signed_in().await);
    assert_eq!(support.get(path_of(&unused)).await.status, 410);

    let mut operator = enter(&app, "operator").await;
    operator.submit("/console/staff/end", &[("email", "viewer@example.com")]).await;
    assert!(!viewer.is_signed_in().await);
    let entry = &app.api.list("/v1/audit").await[0];
    let said = ["action", "actor", "actor_kind", "target"].map(|field| text(&entry[field]));
    assert_eq!(said, ["staff_sessions.ended", "operator@example.com", "staff", "viewer@example.com"]);

    app.advance(12 * HOUR);
    assert!(!operator.is_signed_in().await);
    assert_eq!(app.api.list("/v1/staff-sessions").await, [] as [Value; 0]);
    for (field, value) in
        [("role", "owner"), ("email", "x"), ("page", "teams/../../x"), ("return_url", "javascript:1")]
    {
        let mut link = json!({"email": "a@example.com", "role": "viewer"});
        link[field] = json!(value);
        assert_eq!(app.api.post("/v1/staff-links", link).await.expect(422)["error"]["field"], field);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_commands_make_staff_links_and_keys_that_expire() {
    let app = App::start(Engine::Sqlite).await;
    let url = app.api.url("");
    let run = async |words: &str| {
        let words = Vec::from_iter(words.split(' ').chain(["--url", &url, "--token", OPERATOR_TOKEN]));
        let output = app.run(&words).await;
        assert_eq!(output.code, Some(0), "{}", output.stderr);
        output.stdout
    };
    let link = run("staff link kim@example.com --role support --page staff --language ko").await;
    let (landing, shown) = Guest::new(&app).enter(link.trim()).await;
    assert_eq!(landing, "/console/staff");
    assert_contains(&shown, "kim@example.com<small>고객 지원");
    assert_contains(&run("staff sessions --email kim@example.com --limit 1").await, "support");
    assert_contains(&run("staff sessions --email lee@example.com").await, "No staff sessions.");

    run("keys create Dashboard --scope read --expires-at 90d").await;
    let expiry = time(&app.api.list("/v1/keys").await[0]["expires_at"]);
    assert!((app.now() + 89 * DAY..=app.now() + 90 * DAY).contains(&expiry), "{expiry}");
}

async fn opening_a_payload_is_audited_once_an_hour(engine: Engine) {
    let app = Site::new(engine).await.with("TRANSFORMATIONS", "true").start().await;
    let team = app.team("acme").await;
    let (hook, event) = (team.webhook("/orders").await, team.publish("order.paid", json!({})).await);
    let delivery = text(&team.delivery_with(&event, "status", "delivered").await["id"]);
    let opened = [format!("events/{event}"), format!("deliveries/{delivery}")].map(|rest| page(&team, &rest));
    let owner = app.member(&team.id, "owner", true).await;
    let views = async || {
        let entries = owner.list(&team.path(&format!("/audit?action=event.viewed&target={event}"))).await;
        sorted(entries.iter().map(|it| format!("{} {}", text(&it["actor_kind"]), text(&it["actor"]))))
    };

    let (mut support, mut viewer) = (enter(&app, "support").await, enter(&app, "viewer").await);
    for list in ["events", "deliveries", &format!("events?dedupe_key={event}")] {
        support.read(&page(&team, list)).await;
    }
    viewer.read(&opened[1]).await;
    Guest::with_token(&app, OPERATOR_TOKEN).await.read(&opened[1]).await;
    assert_eq!(views().await, [""; 0]);

    let mut tab = support.clone();
    tokio::join!(support.read(&opened[0]), tab.read(&opened[1]));
    app.advance(59 * MINUTE);
    support.read(&opened[1]).await;
    assert_eq!(views().await, ["staff support@example.com"]);

    app.advance(2 * MINUTE);
    support.read(&opened[1]).await;

    let preview = format!("{}/transformation/preview", hook_page(&team, &hook));
    assert_eq!(enter(&app, "operator").await.post(&preview, &[("event_id", &event)]).await.status, 200);
    assert_eq!(
        views().await,
        ["staff operator@example.com", "staff support@example.com", "staff support@example.com"]
    );
}

async fn support_acts_within_one_team(engine: Engine) {
    let app = App::start(engine).await;
    let teams = [app.team("acme").await, app.team("globex").await];
    for team in &teams {
        team.pulled(json!({})).await;
        team.publish("order.paid", json!({})).await;
    }
    let (mut support, since) = (enter(&app, "support").await, ("since", "2020-01-01T00:00:00Z"));
    let ask = format!("/console/incidents/cancel?since={}", since.1);
    assert_contains(&support.read(&ask).await, "Name a team");
    assert_eq!(support.post("/console/incidents/cancel", &[since]).await.status, 403);

    let question = support.read(&format!("{ask}&team=acme")).await;
    support.submit("/console/incidents/cancel", &[since, ("team", "acme")]).await;
    assert_eq!(teams[0].deliveries("").await[0]["status"], "pending", "that post told of no count");
    support.confirm(&question).await;
    assert_lacks(&question, "Name a team");
    assert_eq!(teams[0].deliveries("").await[0]["status"], "cancelled");
    assert_eq!(teams[1].deliveries("").await[0]["status"], "pending");
    assert_eq!(app.api.list(&teams[0].path("/audit")).await[0]["actor"], "support@example.com");
}

async fn the_same_email_makes_no_customer_staff_nor_staff_a_member(engine: Engine) {
    let app = App::start(engine).await;
    let (team, other) = (app.team("acme").await, app.team("globex").await);
    let budget = [("budget", "5")];
    for (embed, has_cookies) in [(false, true), (true, true), (true, false)] {
        let as_staff = async || {
            let options =
                json!({"email": "owner@example.com", "embed": embed, "page": "teams/ext:globex/events"});
            staff_link(&app, "viewer", options).await
        };
        let mut browser = if has_cookies { Guest::new(&app) } else { Guest::without_cookies(&app) };
        let (landing, _) = browser.enter(&link_with(&team, "owner", json!({"embed": embed})).await).await;
        let (mut customer, root) = (browser.clone(), landing.split_once("/teams/").unwrap().0.to_owned());
        // A staff session elsewhere gives the customer nothing.
        Guest::with_link(&app, &as_staff().await).await;
        assert_eq!(customer.get(&format!("{root}/overview")).await.status, 403);
        assert_eq!(customer.get(&format!("{root}/teams/{}/events", other.id)).await.status, 404);

        let (landing_of_staff, _) = browser.enter(&as_staff().await).await;
        let root = landing_of_staff.strip_suffix("/teams/ext:globex/events").unwrap();
        browser.read(&format!("{root}/overview")).await;
        assert_eq!(browser.post(&format!("{root}/teams/{}/billing", team.id), &budget).await.status, 403);
        assert_ne!(customer.get(&landing).await.status, 200, "the customer's session has ended");

        let mut staff = browser.clone();
        browser.enter(&link_with(&team, "owner", json!({"embed": embed})).await).await;
        assert_ne!(staff.get(&landing_of_staff).await.status, 200, "the staff session has ended");
    }
    assert_eq!(app.api.list(&other.path("/members")).await, [] as [Value; 0]);
}

#[tokio::test(flavor = "multi_thread")]
async fn each_staff_role_sees_only_the_controls_that_it_may_use() {
    const CONTROLS: &str = "const forms = [...document.querySelectorAll('main button')]
            .filter((it) => it.type === 'submit' && it.form?.hasAttribute('action'))
            .map((it) => it.hasAttribute('formaction') ? it.formAction : it.form.action);
        const links = [...document.querySelectorAll('main a')].map((it) => it.href)
            .filter((url) => /\\/(replay|recover|cancel)/.test(url));
        return [...forms, ...links].map((url) => new URL(url).pathname.replace(/\\/\\w{22}/g, '').slice(9))";
    let app = Site::new(Engine::Sqlite).await.with("TRANSFORMATIONS", "true").start().await;
    let team = app.team("acme").await;
    bill(&team, "USD", 0).await;
    app.receiver.answer("/", Answer::status(500));
    let (hook, event) = (team.webhook("/orders").await, team.publish("order.paid", json!({})).await);
    let delivery = text(&team.delivery_with(&event, "attempts", 1).await["id"]);
    let pulled = team.pulled(json!({})).await;
    app.api.post("/v1/keys", json!({"name": "Shop", "scope": "publish"})).await.expect(201);
    app.api.put(&app.team("globex").await.path("/suspension"), json!({})).await.expect(201);
    let in_team =
        ["webhooks", "billing", "deliveries", "failed", "events", "audit", &format!("deliveries/{delivery}")]
            .map(|rest| page(&team, rest));
    let outside = ["overview", "incidents", "teams", "accounts", "staff", "keys", "audit"]
        .map(|it| format!("/console/{it}"));
    let pages = [&in_team[..], &outside, &[hook_page(&team, &hook), hook_page(&team, &pulled)]].concat();

    let support = "incidents/cancel teams/deliveries/cancel teams/deliveries/retry teams/recover \
        teams/webhooks/replay teams/webhooks/test";
    let operator = format!(
        "{support} accounts incidents incidents/resume keys keys/delete staff/end teams teams/billing \
        teams/billing/webhooks teams/webhooks teams/webhooks/delete teams/webhooks/filter teams/webhooks/filter/try \
        teams/webhooks/rotate-secret teams/webhooks/rotate-token teams/webhooks/transformation \
        teams/webhooks/transformation/preview"
    );
    let browser = Browser::start(&app, "en").await;
    for (role, expected) in [("viewer", ""), ("support", support), ("operator", &operator)] {
        browser.enter(&staff_link(&app, role, json!({})).await).await;
        let mut controls = Vec::new();
        for page in &pages {
            browser.open(page).await;
            assert!(browser.offers("Audit log").await, "{role} opens {page}");
            controls.extend(browser.run(CONTROLS).await.as_array().unwrap().iter().map(text));
        }
        controls.sort();
        controls.dedup();
        assert_eq!(controls, sorted(expected.split_whitespace()), "{role}");
    }
    assert_eq!(browser.complaints().await, [] as [Value; 0]);
}
