//! The console inside a platform: under its path, in its frame, and with its look.
use super::guest::{Guest, assert_lacks, between, path_of};
use super::{link, link_with, page};
use crate::harness::*;

#[tokio::test(flavor = "multi_thread")]
async fn everything_works_under_the_public_urls_path() {
    let app =
        Site::new(Engine::Sqlite).await.with("PUBLIC_URL", "https://example.com/a/hooks/").start().await;
    let team = app.team("acme").await;
    for path in ["/healthz", "/readyz", "/docs", "/openapi.json", "/metrics", "/v1/me"] {
        assert_eq!(app.api.get(&format!("/a/hooks{path}")).await.status, 200, "{path}");
        assert_eq!(app.api.get(path).await.status, 200, "{path}");
    }
    assert_eq!(app.api.get("/openapi.json").await.json()["servers"], json!([{"url": "/a/hooks"}]));
    assert_eq!(app.api.get("/a/hookshealthz").await.status, 404);
    let hook = team.webhook("/orders").await;
    let large = json!({"type": "order.paid", "data": "x".repeat(300_000)});
    app.api.post(&format!("/a/hooks{}", team.path("/events")), large).await.expect(202);

    let mut guest = Guest::new(&app);
    let sent_away = guest.get("/a/hooks/console/keys").await;
    assert_contains(sent_away.header("set-cookie").unwrap(), "; Path=/a/hooks/console;");
    let next = between(&guest.follow(&sent_away).await.body, r#"name="next" value=""#, "\"").to_owned();
    assert_contains(
        &guest.submit("/a/hooks/console/sign-in", &[("token", OPERATOR_TOKEN), ("next", &next)]).await,
        "All keys",
    );
    let (landing, _) = Guest::new(&app).enter(&link(&team, "owner").await).await;
    assert_eq!(landing, format!("/a/hooks{}", page(&team, "webhooks")));

    let (mut seen, mut waiting) = (Vec::new(), vec![landing, "/a/hooks/console/overview".into()]);
    while let Some(path) = waiting.pop() {
        let reply = guest.get(&path).await;
        assert!(reply.status < 400, "{reply:?}");
        for attribute in ["href", "src", "action"] {
            for rest in reply.body.split(&format!(" {attribute}=\"/")).skip(1) {
                let target = format!("/{}", rest.split(['"', '?']).next().unwrap());
                assert!(target.starts_with("/a/hooks/console"), "{path} leads to {target}");
                if attribute != "action" && !seen.contains(&target) {
                    seen.push(target.clone());
                    waiting.push(target);
                }
            }
        }
    }
    assert!(seen.len() > 15 && seen.iter().any(|path| path.ends_with(&hook.id)), "{seen:?}");
}

on_both_engines!(an_embedded_link_needs_no_cookie);
async fn an_embedded_link_needs_no_cookie(engine: Engine) {
    let site = Site::new(engine)
        .await
        .with("FRAME_ANCESTORS", "https://app.example.com/,https://*.example.org:8443");
    let app = site.with("LOGIN_URL", "https://app.example.com/login").start().await;
    let team = app.team("acme").await;
    let options = json!({"embed": true, "theme": "dark", "language": "ko", "page": "/billing"});
    let mut frame = Guest::without_cookies(&app);
    let (landing, shown) = frame.enter(&link_with(&team, "owner", options).await).await;
    assert_contains(&shown, r#"<html lang="ko" data-theme="dark">"#);
    assert!(landing.ends_with("/billing") && !shown.contains("topbar") && !shown.contains("/console/teams"));
    assert_contains(&frame.submit(&landing, &[("budget", "5")]).await, "예산을 저장했습니다");
    let reply = frame.get(&landing).await;
    let policy = reply.header("content-security-policy").unwrap();
    assert!(
        policy.ends_with("frame-ancestors https://app.example.com https://*.example.org:8443"),
        "{policy}"
    );
    assert!(!app.server.logs().contains(between(&shown, r#"name="frame_secret" value=""#, "\"")));

    app.advance(12 * HOUR);
    assert_contains(&frame.get(&landing).await.body, "This session has ended");
}

on_both_engines!(a_frames_address_opens_nothing);
async fn a_frames_address_opens_nothing(engine: Engine) {
    let app = App::start(engine).await;
    let team = app.team("acme").await;
    for (mut frame, by_script) in [(Guest::without_cookies(&app), true), (Guest::new(&app), false)] {
        let url = link_with(&team, "owner", json!({"embed": true})).await;
        let preview = Guest::new(&app).get(path_of(&url)).await;
        let (landing, shown) = frame.enter(&url).await;
        for mut reader in [Guest::new(&app), Guest::without_cookies(&app)] {
            assert_eq!(reader.get(&landing).await.status, 403);
            assert_eq!(reader.get(path_of(&url)).await.status, 410);
        }
        assert_eq!(shown.contains("frame_secret"), by_script, "no script sees what a cookie can keep");
        assert!(
            preview.header("set-cookie").unwrap().ends_with("; HttpOnly; SameSite=None; Secure; Partitioned")
        );
    }

    let url = link_with(&team, "owner", json!({"embed": true})).await;
    app.api.anonymous().with_header("sec-fetch-dest", "iframe").get(path_of(&url)).await;
    assert_eq!(Guest::new(&app).get(path_of(&url)).await.status, 410, "a frame has asked for it");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_link_chooses_its_page_and_language_or_says_what_is_wrong() {
    let app = App::start(Engine::Sqlite).await;
    let team = app.team("acme").await;
    let url = link_with(&team, "owner", json!({"language": "ko", "page": "deliveries?status=failed"})).await;
    let mut owner = Guest::new(&app);
    owner.get("/console/guide?lang=en").await;
    let (landing, shown) = owner.enter(&url).await;
    assert!(landing == page(&team, "deliveries?status=failed") && shown.contains(r#"<html lang="ko">"#));
    owner.get(&page(&team, "webhooks?lang=en")).await;
    assert_contains(&owner.read(&landing).await, r#"<html lang="en">"#);

    let pages =
        ["//example.com", "https://example.com/", "../../keys", "webhooks/..", "billing\n", "nowhere", ""];
    for (field, value) in
        [("theme", "blue"), ("language", "fr")].into_iter().chain(pages.map(|page| ("page", page)))
    {
        let body = json!({"email": "kim@example.com", "role": "owner", field: value});
        assert_eq!(
            app.api.post(&team.path("/console-links"), body).await.expect(422)["error"]["field"],
            field
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_console_key_opens_neither_the_operators_team_nor_the_console() {
    let app = App::start(Engine::Sqlite).await;
    let key = app.api.post("/v1/keys", json!({"name": "Web", "scope": "console"})).await.expect(201);
    let (token, body) = (text(&key["token"]), json!({"email": "kim@example.com", "role": "owner"}));
    for team in ["ext:outhook", &"0".repeat(22)] {
        let path = format!("/v1/teams/{team}/console-links");
        app.api.with_token(&token).post(&path, body.clone()).await.expect(403);
        app.api.post(&path, body.clone()).await.expect(201);
    }
    let mut guest = Guest::new(&app);
    guest.get("/console/sign-in").await;
    assert_contains(
        &guest.post("/console/sign-in", &[("token", &token)]).await.body,
        "cannot open the console",
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn the_brand_replaces_outhooks_look_and_one_language_hides_the_switch() {
    let site = Site::new(Engine::Sqlite).await.with("BRAND", "Nimbus").with("BRAND_COLOR", "#FD0");
    let mut app = site.with("LANGUAGES", "ko").start().await;
    let team = app.team("acme").await;
    let mut owner = Guest::with_link(&app, &link(&team, "owner").await).await;
    let shown = owner.read(&page(&team, "webhooks?lang=en")).await;
    assert!(
        shown.contains(r#"<html lang="ko">"#) && !shown.contains("English") && !shown.contains("Outhook")
    );
    let style = owner.read("/console/assets/console.css").await;
    assert_contains(&style, "--accent-fill: #ffdd00; --accent-ink: #000000");
    assert_lacks(&style, "4f46e5");
    assert_contains(&owner.read("/console/assets/logo").await, ">N</text>");
    let in_english = json!({"email": "kim@example.com", "role": "owner", "language": "en"});
    app.api.post(&team.path("/console-links"), in_english).await.expect(422);

    let logo = r#"<svg xmlns="http://www.w3.org/2000/svg"/>"#;
    std::fs::write(app.path("logo"), logo).unwrap();
    app.set("BRAND_LOGO_FILE", "logo");
    app.restart().await;
    let served = owner.get("/console/assets/logo").await;
    assert_eq!((served.header("content-type"), &*served.body), (Some("image/svg+xml"), logo));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_bad_console_setting_stops_start_up_with_the_fix() {
    let site = Site::new(Engine::Sqlite).await;
    for (name, value, fix) in [
        ("FRAME_ANCESTORS", "https://app.example.com/settings", "no path"),
        ("FRAME_ANCESTORS", "https://a;script-src", "no path"),
        ("FRAME_ANCESTORS", "*", "no path"),
        ("BRAND_COLOR", "teal", "in hex"),
        ("BRAND_LOGO_FILE", "missing.png", "cannot read"),
        ("BRAND_LOGO_FILE", "ca.pem", "not a picture"),
        ("LANGUAGES", "en,fr", "write en, ko"),
        ("PUBLIC_URL", "https://example.com/hooks?a=1", "plain path"),
    ] {
        let mut serve = site.command(&["serve"]);
        assert_contains(&Process::run(serve.env(format!("OUTHOOK_{name}"), value)).await.failure(), fix);
    }
}
