//! Every page, in each language, width and colour scheme. `OUTHOOK_TEST_SCREENSHOTS` names a folder for pictures.
use super::browser::Browser;
use super::guest::{Guest, staff_link};
use super::{bill, link, page, stepped};
use crate::harness::*;
use std::path::Path;
use std::process::Command;

const AUDIT: &str = "return axe.run({resultTypes: ['violations']}).then(({violations}) =>
    violations.map(({id, nodes}) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`))";

/// Three weeks in the life of a team that has just had an outage. Gives the pages to look at, by name.
async fn sample(app: &App) -> Vec<(&'static str, String)> {
    let (team, new_team) = (app.team("northwind").await, app.team("globex").await);
    app.api.patch(&team.path(""), json!({"name": "Northwind"})).await.expect(200);
    app.api.put("/v1/event-types/order.paid", json!({"description": "An order was paid."})).await.expect(201);
    app.api.send("PUT", "/v1/event-types/order.settled", super::catalogue::ORDER).await.expect(201);
    app.api.post("/v1/keys", json!({"name": "Shop backend", "scope": "publish"})).await.expect(201);
    for (hook, name) in
        [(team.discord("hW7q").await, "On-call room"), (team.slack("x9Kd").await, "#finance-alerts")]
    {
        app.api.patch(&hook.path, json!({"name": name, "event_types": ["billing.*"]})).await.expect(200);
    }
    app.api
        .send("PUT", "/v1/formats/shop", include_str!("../../../examples/formats/stripe.json"))
        .await
        .expect(201);
    team.webhook_with("/shop", json!({"name": "Shop", "format": "shop", "event_types": ["billing.*"]})).await;
    let options = json!({"name": "Warehouse", "channels": ["eu"], "ordered": true, "key_type": "ed25519", "metadata": {"site": "Busan"}});
    let pulled = team.pulled(options).await;
    let hook = stepped(&team, "/webhooks/orders", "Order service").await;
    bill(&team, "USD", 2000).await;
    let budget = json!({"budget_minor": 250_000, "pause_on_budget": true});
    app.api.put(&team.path("/billing/spend"), budget).await.expect(200);

    let today = jiff::tz::Offset::UTC.to_datetime(app.now()).date();
    app.advance(DAY * (today.days_in_month() - today.day()) as u32);
    for day in 0..21 {
        app.advance(DAY);
        let record =
            json!({"id": day.to_string(), "category": "compute", "amount_minor": 4130 + day * 977 % 7001});
        assert!(app.api.post(&team.path("/billing/usage"), json!({"records": [record]})).await.status < 300);
        if day > 7 {
            team.publish_many(2 + day * 7 % 5).await;
        }
        team.settled().await;
    }
    app.receiver.answer("/webhooks", Answer::reply(503, &[], "upstream connect error"));
    team.publish("invoice.created", json!({})).await;
    let event =
        team.publish("order.paid", json!({"order": 7, "items": [{"sku": "A-1", "price": 19.5}]})).await;
    let delivery = team.delivery_with(&event, "status", "failed").await;

    Guest::with_link(app, &staff_link(app, "support", json!({})).await).await;
    app.api.put(&new_team.path("/suspension"), json!({})).await.expect(201);
    bill(&new_team, "KRW", 0).await;
    app.api
        .put(&new_team.path("/billing/spend"), json!({"budget_minor": 10_000_000, "pause_on_budget": false}))
        .await
        .expect(200);

    let in_team = ["webhooks", "billing", "deliveries", "failed", "events", "event-types", "audit", "guide"]
        .map(|it| (it, page(&team, it)));
    let outside = ["overview", "incidents", "teams", "accounts", "staff", "keys", "sign-in", "nowhere"]
        .map(|it| (it, format!("/console/{it}")));
    let others = [
        ("destination", page(&team, &format!("webhooks/{}", hook.id))),
        ("pull-destination", page(&team, &format!("webhooks/{}", pulled.id))),
        ("delivery", page(&team, &format!("deliveries/{}", text(&delivery["id"])))),
        ("event", page(&team, &format!("events/{event}"))),
        ("event-type", page(&team, "event-types/order.settled")),
        ("recovery", page(&team, &format!("recover?destination={}", hook.id))),
        ("replay", page(&team, &format!("webhooks/{}/replay?since=2020-01-01T00:00", hook.id))),
        ("cancellation", "/console/incidents/cancel?since=2020-01-01T00:00".into()),
        ("erasure", page(&team, "erase?tag=user:42")),
        ("whole-audit", "/console/audit".into()),
        ("limits", page(&team, "limits")),
        ("empty-billing", page(&new_team, "billing")),
        ("empty-deliveries", page(&new_team, "deliveries?event_id=7")),
        ("link", super::guest::path_of(&link(&team, "owner").await).into()),
    ];
    in_team.into_iter().chain(outside).chain(others).collect()
}

struct Inspector {
    browser: Browser,
    axe: String,
    faults: Vec<String>,
}

impl Inspector {
    async fn inspect(&mut self, name: &str) {
        let browser = &self.browser;
        browser.run("document.querySelectorAll('main details').forEach((fold) => (fold.open = true))").await;
        if let Some(folder) = std::env::var_os("OUTHOOK_TEST_SCREENSHOTS") {
            std::fs::write(Path::new(&folder).join(format!("{name}.png")), browser.screenshot().await)
                .unwrap();
        }
        let mut faults = browser.run(&format!("{};{AUDIT}", self.axe)).await.as_array().unwrap().clone();
        if browser.run("return document.documentElement.scrollWidth > innerWidth").await == true {
            faults.push(json!("it scrolls sideways"));
        }
        faults.extend(browser.complaints().await);
        self.faults.extend(faults.iter().map(|fault| format!("{name}: {fault}")));
    }
}

async fn every_page_is_accessible_and_fits(language: &str, looks: [(u64, &str); 2], brand: [&str; 2]) {
    let site = Site::new(Engine::Sqlite).await.with("RETRY_STEPS", "1ms").with("TRANSFORMATIONS", "true");
    let app = site.with("BRAND", brand[0]).with("BRAND_COLOR", brand[1]).start().await;
    let pages = sample(&app).await;
    let mut print_axe = Command::new("node");
    print_axe.args(["--print", "fs.readFileSync(require.resolve('axe-core/axe.min.js'), 'utf8')"]);
    let axe = Process::run(&mut print_axe).await.success();
    let mut inspector = Inspector { browser: Browser::start(&app, "en").await, axe, faults: Vec::new() };
    inspector.browser.sign_in(OPERATOR_TOKEN).await;
    inspector.browser.open(&format!("/console/overview?lang={language}")).await;

    for (width, scheme) in looks {
        inspector.browser.resize(width, 800).await;
        inspector.browser.set_colour_scheme(scheme).await;
        let look = format!("{language}-{width}-{scheme}");
        for (name, path) in &pages {
            inspector.browser.open(path).await;
            assert_eq!(inspector.browser.run("return document.documentElement.lang").await, language);
            inspector.inspect(&format!("{name}-{look}")).await;
        }
        // The states that only a form leads to: a refusal, a new secret, and a question.
        inspector.browser.open(&pages[0].1).await;
        for (name, url) in [("refusal", "receiver.test".into()), ("secret", app.receiver.url("/new"))] {
            let submit = format!(
                "const form = document.forms[document.forms.length - 1];
                form.name.value = 'Warehouse'; form.url.value = '{url}'; form.requestSubmit()"
            );
            inspector.browser.navigating(async { drop(inspector.browser.run(&submit).await) }).await;
            inspector.inspect(&format!("{name}-{look}")).await;
        }
        inspector.browser.run("document.querySelector('dialog').showModal()").await;
        inspector.inspect(&format!("question-{look}")).await;
    }
    assert!(inspector.faults.is_empty(), "{}", inspector.faults.join("\n"));
}

#[tokio::test(flavor = "multi_thread")]
async fn in_english() {
    every_page_is_accessible_and_fits("en", [(1280, "light"), (360, "dark")], ["Outhook", "#4f46e5"]).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn in_korean() {
    every_page_is_accessible_and_fits("ko", [(1280, "dark"), (360, "light")], ["Nimbus", "#fd0"]).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_browsers_language_holds_until_someone_switches() {
    let app = App::start(Engine::Sqlite).await;
    let team = app.team("acme").await;
    let browser = Browser::start(&app, "ko-KR,ko,en").await;
    browser.enter(&link(&team, "owner").await).await;
    browser.assert_shows("아직 수신처가 없습니다").await;
    browser.go("English").await;
    browser.go("Deliveries").await;
    browser.assert_shows("No deliveries yet").await;
    browser.click("owner@example.com").await;
    browser.go("Sign out").await;
    browser.open(&page(&team, "webhooks")).await;
    browser.assert_shows("paste a token").await;
}
