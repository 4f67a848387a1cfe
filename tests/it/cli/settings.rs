//! How the text of a setting is read.
use crate::harness::*;

on_both_engines!(every_setting_is_trimmed_alike, the_first_log_line_names_the_database);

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

#[tokio::test]
async fn a_near_miss_of_a_name_stops_start_up() {
    let site = Site::new(Engine::Sqlite).await;
    for (given, meant) in [
        ("OUTHOOK_DATABSE_URL", "OUTHOOK_DATABASE_URL"),
        ("OUTHOOK_DATABASE", "OUTHOOK_DATABASE_URL"),
        ("OUTHOOK_DENY_NETWORK", "OUTHOOK_DENY_NETWORKS"),
        ("OUTHOK_DENY_NETWORKS", "OUTHOOK_DENY_NETWORKS"),
        ("outhook_secret_key", "OUTHOOK_SECRET_KEY"),
        ("OUTHOOK_LISTNE", "OUTHOOK_LISTEN"),
    ] {
        for command in ["migrate", "serve"] {
            let refusal = Process::run(site.command(&[command]).env(given, "private")).await.failure();
            assert_contains(&refusal, &format!("{given} is not a setting; rename it to {meant},"));
            assert!(!refusal.contains("private"));
        }
    }
    assert!(!site.path("outhook.db").exists());
}

#[tokio::test]
async fn the_variables_of_other_commands_and_programs_do_not() {
    let site = Site::new(Engine::Sqlite).await;
    let others = "URL TOKEN TOKEN_FILE SECRET SECRET_FILE AUTH_SECRET AUTH_SECRET_FILE TEST_SEED PUBLISH_KEY PORT \
        PORT_8040_TCP_ADDR SERVICE_HOST SERVICE_PORT_HTTP PROXY_PORT DATABASE_PORT DATABASE_SERVICE_HOST";
    let others = others.split_whitespace().map(|name| (format!("OUTHOOK_{name}"), "tcp://10.0.0.1:8040"));
    let mut serve = site.command(&["serve"]);
    serve.envs(others).env("OUTLOOK_URL", "x").env("OUTHOOK_DATABSE_URL", "");
    Server::listening(Process::spawn(&mut serve)).await.status().await;
}

async fn the_first_log_line_names_the_database(engine: Engine) {
    let mut site = Site::new(engine).await;
    let mut name = site.path("outhook.db").display().to_string();
    if engine == Engine::Postgres {
        let mut url = url::Url::parse(&site.database.url).unwrap();
        name = format!("{}:{}{}", url.host_str().unwrap(), url.port().unwrap(), url.path());
        let password = url.password().unwrap_or("private").to_owned();
        url.set_password(Some(&password)).unwrap();
        url.query_pairs_mut().append_pair("sslpassword", "private").append_pair("password", &password);
        site.set("DATABASE_URL", url.as_str());
    }
    let logs = site.start().await.server.logs();
    assert_contains(logs.lines().next().unwrap(), &format!("{name}\""));
    assert!(!logs.contains("private"));
}
