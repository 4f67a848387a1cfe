//! How the text of a setting is read.
use crate::harness::*;

on_both_engines!(every_setting_is_trimmed_alike);

async fn every_setting_is_trimmed_alike(engine: Engine) {
    let mut app = App::start(engine).await;
    app.team("acme").await;
    let url = app.database.url.clone();
    std::fs::write(app.path("token"), format!("\u{feff}{OPERATOR_TOKEN}\r\n")).unwrap();
    app.unset("OPERATOR_TOKEN");
    for (name, value) in [
        ("DATABASE_URL", &*url),
        ("SECRET_KEY", SECRET_KEY),
        ("OPERATOR_TOKEN_FILE", "token"),
        ("MAX_DESTINATIONS", "3"),
        ("SVIX_API", "true"),
        ("LOG_FORMAT", "json"),
        ("RETRY_STEPS", "1s,2s"),
        ("PROXY_URL", ""),
    ] {
        app.set(name, &format!(" {value}\n"));
    }
    app.restart().await;
    app.api.get("/api/v1/app/acme").await.expect(200);
    assert!(!app.run(&["serve", "--help"]).await.success().contains(SECRET_KEY));

    // A flag wins over its variable, and a word that is no setting stays as it is.
    app.set("DATABASE_URL", "sqlite://missing.db\n");
    let joined = format!("--database-url={url}\n");
    for flags in [&["--database-url", &format!("{url}\n")][..], &["--allow-http", &joined]] {
        let token = app.run(&[&["token"], flags].concat()).await.success();
        let server = app.api.url("");
        app.set("URL", &format!("{server}\n"));
        app.run(&["publish", "ext:acme", "a", "--token", &token, "--tag", " b "]).await.success();
    }
    assert_eq!(app.api.list("/v1/teams/ext:acme/events").await[0]["tags"], json!([" b "]));
}
