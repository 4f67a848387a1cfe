//! Status, metrics, and the API's description of itself.
use super::acme;
use crate::harness::*;
use std::path::Path;

on_both_engines!(status_and_metrics_show_the_backlog);

async fn status_and_metrics_show_the_backlog(engine: Engine) {
    let (app, team) = acme(engine).await;
    let off = team.webhook_with("/off", json!({"disabled": true})).await;
    team.webhook("/on").await;
    team.publish_many(3).await;
    app.advance(HOUR);

    // Deliveries to a disabled destination are pending, but are not free to go.
    let status = eventually("only the disabled destination's backlog", async || {
        Some(app.server.status().await)
            .filter(|status| status["pending"] == 3 && status["oldest_due_seconds"] == 0.0)
    });
    let status = status.await;
    assert_eq!(
        (&status["leaders"][0]["node"], &status["leaders"][0]["partition"]),
        (&status["node"], &json!(0))
    );

    let metrics = app.api.get("/metrics").await;
    for line in [
        "outhook_pending_deliveries 3.0",
        "outhook_oldest_due_seconds 0.0",
        "outhook_leading_partitions 1.0",
        "outhook_events_published_total 3",
        "# TYPE outhook_events_published_total counter",
    ] {
        assert!(metrics.body.lines().any(|other| other == line), "no {line} in {}", metrics.body);
    }
    assert!(!metrics.body.contains(&team.id) && !metrics.body.contains(&off.id));
    let open = app.api.with_header("accept", "application/openmetrics-text").get("/metrics").await;
    assert_contains(&open.body, "# TYPE outhook_events_published counter\n");
    assert!(open.body.ends_with("# EOF\n"));
}

#[tokio::test]
async fn the_oldest_due_delivery_ages_while_nothing_sends() {
    let site = Site::new(Engine::Postgres).await.with("LEASE", "10m");
    let mut leader = site.serve().await;
    until("a leader", async || leader.status().await["leaders"] != json!([])).await;
    let follower = site.serve().await;
    leader.kill();

    let team = Team::create(&follower.api, &site.receiver, "acme").await;
    team.webhook("/hook").await;
    team.publish("order.paid", json!({})).await;
    site.advance(HOUR);
    let expect_wait = async |place: &str, seconds: std::ops::Range<f64>| {
        let status = follower.status().await;
        assert!(seconds.contains(&status["oldest_due_seconds"].as_f64().unwrap()), "{place}: {status}");
        assert_eq!(status["pending"], 1);
        team.deliveries("").await.remove(0)
    };
    let delivery = expect_wait("in the inbox", 3600.0..4200.0).await;
    assert_eq!(delivery["waiting_for"], "capacity");
    let retry = team.path(&format!("/deliveries/{}/retry", text(&delivery["id"])));
    team.api.send("POST", &retry, "").await.expect(202);
    assert_eq!(expect_wait("in the queue", 3600.0..4200.0).await, delivery);

    // A failing destination's backlog is its own doing only for as long as it is being tried.
    let sql = site.sql().await;
    let now = site.now().as_millisecond();
    sql.execute(&format!("UPDATE outhook.destinations SET failing_since = 0, tried_at = {now}")).await;
    expect_wait("just tried", 0.0..0.001).await;
    site.advance(HOUR);
    expect_wait("not tried since", 3500.0..4200.0).await;
}

/// `UPDATE_OPENAPI=1` writes the file anew.
#[tokio::test]
async fn the_committed_openapi_document_is_the_served_one() {
    let app = App::start(Engine::Sqlite).await;
    let served = format!("{:#}\n", app.api.get("/openapi.json").await.expect(200));
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("openapi.json");
    if std::env::var_os("UPDATE_OPENAPI").is_some() {
        std::fs::write(&file, &served).unwrap();
    }
    assert!(
        std::fs::read_to_string(file).unwrap() == served,
        "run this test with UPDATE_OPENAPI=1 and review the diff"
    );
}

#[tokio::test]
async fn the_document_speaks_to_callers_and_shows_a_request_for_each_body() {
    let app = App::start(Engine::Sqlite).await;
    let (document, page) = (app.api.get("/openapi.json").await, app.api.get("/docs").await.body);
    for leak in ["Self::", "[`", "`Debug`", "Milliseconds since"] {
        assert!(!document.body.contains(leak), "{leak}");
    }
    let document = document.expect(200);
    for field in ["secret", "format", "retry", "auth", "tls"] {
        let schema = &document["components"]["schemas"]["NewWebhook"]["properties"][field];
        assert!(schema["description"].is_string() || field == "retry", "{field}: {schema}");
    }
    assert_contains(&page, "curl -X POST $OUTHOOK_URL/v1/teams/{team}/events");
}

#[tokio::test]
async fn the_reference_page_has_every_route_and_needs_nothing_else() {
    let app = App::start(Engine::Sqlite).await;
    let page = app.api.anonymous().get("/docs").await.body;
    for path in app.api.get("/openapi.json").await.expect(200)["paths"].as_object().unwrap().keys() {
        assert!(page.contains(&format!("<code>{path}</code>")), "{path}");
    }
    assert!(!page.contains("src=") && !page.contains("<script") && !page.contains("<link"));
    for link in page.split("href=\"#").skip(1) {
        let target = link.split('"').next().unwrap();
        assert!(page.contains(&format!("id=\"{target}\"")), "nothing is at #{target}");
    }
}
