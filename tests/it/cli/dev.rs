//! `outhook dev`, the first thing that anyone runs.
use crate::harness::*;
use std::process::Command;

#[tokio::test]
async fn every_start_shows_an_event_an_alert_a_link_and_a_curl_line_that_works() {
    let site = Site::new(Engine::Sqlite).await.without("ALLOW_NETWORKS").without("OPERATOR_TOKEN");
    for spend in ["$52.50 of its $100.00", "$102.50 of its $200.00"] {
        let mut dev = Process::spawn(&mut site.command(&["dev"]));
        let curl = format!("curl {}", dev.line_after("  curl ").await);
        let (tour, verified) = (dev.stdout(), "signature verified, answered 200");
        assert_eq!(tour.matches(verified).count(), 2, "{tour}");
        assert!(tour.contains("order.paid") && tour.contains(spend), "{tour}");

        let server = Client::new(dev.line_after("Listening on http://").await.parse().unwrap());
        let link = tour.split_whitespace().find_map(|word| word.strip_prefix(&server.url("/console")));
        assert_eq!(server.get(&format!("/console{}", link.unwrap())).await.status, 200);

        let mut shell = Command::new("sh");
        let receipt = Process::run(shell.args(["-c", &curl]).env("no_proxy", "*")).await.json();
        dev.line_after(&text(&receipt["id"])).await;
        assert_eq!(dev.stdout().matches(verified).count(), 3);
        dev.terminate().await.success();
    }
    assert!(site.path("outhook-dev").is_dir() && !site.path("outhook.db").exists());
}
