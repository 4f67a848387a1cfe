//! PostgreSQL some milliseconds away.
use crate::harness::*;

#[tokio::test]
async fn an_ordered_destination_does_not_wait_for_its_own_teams_flood_to_be_filed() {
    let site = Site::new(Engine::Postgres).await;
    let (sql, link) = (site.sql().await, Link::to(&site.database.url).await);
    let mut app = site.with("DATABASE_URL", &link.url).start().await;
    let team = app.team("acme").await;
    team.webhook_with("/flooded", json!({"event_types": ["flood"], "disabled": true})).await;
    team.webhook_with("/ordered", json!({"event_types": ["ordered"], "ordered": true})).await;
    app.server.terminate().await.success();
    sql.execute("SELECT outhook.publish('ext:acme', 'flood', '1') FROM generate_series(1, 30000)").await;
    for number in ["1", "2", "3"] {
        sql.publish("ext:acme", "ordered", number).await;
    }

    link.delay(Duration::from_millis(5));
    app.restart().await;
    let requests = app.receiver.wait_for("/ordered", 3).await;
    assert!(sql.count("outhook.inbox").await > 15_000);
    assert_eq!(Vec::from_iter(requests.iter().map(|request| request.json()["data"].clone())), [1, 2, 3]);
}
