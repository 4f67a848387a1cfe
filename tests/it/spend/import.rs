//! `outhook import spend-webhooks`
use super::billed_team;
use crate::harness::*;
use base64::{Engine as _, prelude::BASE64_STANDARD};

on_both_engines!(an_old_secret_signs_with_its_exact_bytes, a_bad_row_is_reported_and_stops_no_other);

async fn import(app: &App, contents: &str, flags: &[&str]) -> Output {
    std::fs::write(app.path("old.export"), contents).unwrap();
    app.run(&[&["import", "spend-webhooks", "old.export"], flags].concat()).await
}

async fn an_old_secret_signs_with_its_exact_bytes(engine: Engine) {
    let app = App::start(engine).await;
    let long = "k".repeat(3000);
    let secrets = [("short", "x"), ("spaced", " 비밀; \"q\" "), ("long", &long), ("prefixed", "whsec_AAAA")];
    let mut file =
        "\u{feff}Spend webhooks, March\r\n\r\nWebhook_Secret;Notes;TEAM;webhook_url\r\n".to_owned();
    let mut teams = Vec::new();
    for (index, (name, secret)) in secrets.into_iter().enumerate() {
        let team = billed_team(&app, name).await;
        let spelling = [team.id.clone(), name.into(), format!("ext:{name}")][index % 3].clone();
        let url = app.receiver.url(&format!("/{name}"));
        file += &format!("\"{}\";;{spelling};{url}\r\n;;;\r\n", secret.replace('"', "\"\""));
        teams.push(team);
    }
    file += "only a secret;;short;\r\n;;nobody;https://receiver.test/only-a-url\r\n";

    let rehearsal = import(&app, &file, &["--dry-run"]).await.success();
    assert!(rehearsal.contains("4 to import, 0 already there, 2 skipped, 0 bad"), "{rehearsal}");
    assert!(app.api.list(&teams[0].path("/webhooks")).await.is_empty());
    assert!(import(&app, &file, &[]).await.success().contains("4 imported, 0 already there, 2 skipped"));
    assert!(import(&app, &file, &[]).await.success().contains("0 imported, 4 already there, 2 skipped"));

    for (team, (name, secret)) in teams.iter().zip(secrets) {
        let [hook] = &app.api.list(&team.path("/webhooks")).await[..] else { panic!("one destination") };
        assert_eq!((&hook["kind"], &hook["name"]), (&json!("webhook"), &json!("Spend alerts")));
        team.use_compute("a", 7000).await;
        let request = app.receiver.first(&format!("/{name}")).await;
        assert!(request.is_signed_with(&format!("whsec_{}", BASE64_STANDARD.encode(secret))), "{name}");
        assert_eq!(request.json()["data"]["threshold"], 50);
    }
}

async fn a_bad_row_is_reported_and_stops_no_other(engine: Engine) {
    let app = Site::new(engine).await.with("MAX_DESTINATIONS", "2").with("DENY_NETWORKS", "127.0.0.2/32");
    let app = app.start().await;
    app.dns.set("denied.test", &["127.0.0.2"]);
    let (team, other) = (app.team("acme").await, app.team("other").await);
    app.team(&other.id).await;
    team.webhook("/existing").await;
    let row = |team: &str, url: &str| json!({"team": team, "webhook_url": url, "webhook_secret": "hunter2"});
    let at = |path| app.receiver.url(path);
    let rows = json!([
        row("nobody\u{1b}[2J", &at("/a")),
        row("acme", "http://receiver.test/a"),
        row("acme", &at("/a")),
        row("acme", &at("/a")),
        row("acme", &at("/one-too-many")),
        row("other", "https://denied.test/a"),
        row("", &at("/a")),
        row(&other.id, &at("/a")),
        row("other", &at("/a")),
    ]);

    for (flags, verb) in [(&["--dry-run"][..], "to import"), (&[], "imported")] {
        let output = import(&app, &rows.to_string(), flags).await;
        assert!(
            output.stdout.contains(&format!("2 {verb}, 1 already there, 0 skipped, 6 bad")),
            "{output:?}"
        );
        let report = output.failure();
        for (number, cause) in
            [(1, "no team"), (2, "https"), (5, "at most 2"), (6, "public"), (7, "no team"), (8, "two teams")]
        {
            let line = report.lines().find(|line| line.starts_with(&format!("row {number}: ")));
            assert!(line.is_some_and(|line| line.contains(cause)), "row {number} in {report}");
        }
        assert!(!report.contains("hunter2") && !report.contains('\u{1b}'));
    }
    assert_eq!(app.api.list(&team.path("/webhooks")).await.len(), 2);
    assert_eq!(app.api.list(&other.path("/webhooks")).await.len(), 1);
    assert!(import(&app, "team,url\nacme,x", &[]).await.failure().contains("webhook_secret"));
}
