//! A deleted team is not made again by a late SQL publish.
use super::{CARD, assert_gone, tables_with};
use crate::harness::*;

on_both_engines!(
    a_late_sql_publish_goes_the_way_of_its_teams_events,
    giving_a_team_the_external_id_on_purpose_frees_it,
);

async fn a_late_sql_publish_goes_the_way_of_its_teams_events(engine: Engine) {
    let app = Site::new(engine).await.with("RETAIN_FOR", "10d").start().await;
    let sql = app.sql().await;
    app.api.put("/v1/teams/ext:acme", json!({"name": "Acme Ltd"})).await.expect(201);
    app.api.delete("/v1/teams/ext:acme").await.expect(204);
    until("the first erasure", async || tables_with(&app, "Acme Ltd").await.is_empty()).await;
    app.advance(9 * DAY);
    until("the second", async || sql.count("outhook.teams").await == 1).await;

    sql.begin().await;
    sql.publish("ext:acme", "order.paid", &json!(CARD).to_string()).await;
    sql.publish("ext:globex", "order.paid", "{}").await;
    sql.execute("COMMIT").await;
    app.api.get("/v1/teams/ext:acme").await.expect(404);
    assert_eq!(app.api.list("/v1/teams/ext:globex/events").await.len(), 1);
    assert_gone(&app).await;

    app.advance(2 * DAY);
    until("its ID to be forgotten", async || tables_with(&app, "acme").await == ["audit"]).await;
    sql.publish("ext:acme", "order.paid", "{}").await;
    app.api.get("/v1/teams/ext:acme").await.expect(200);
}

async fn giving_a_team_the_external_id_on_purpose_frees_it(engine: Engine) {
    let app = App::start(engine).await;
    let sql = app.sql().await;
    for method in ["POST", "PUT", "PATCH"] {
        let (name, path) = (format!("ext:{method}"), format!("/v1/teams/ext:{method}"));
        app.api.delete(&app.team(method).await.path("")).await.expect(204);
        sql.publish(&name, "too.late", "{}").await;
        let route = match method {
            "POST" => "/v1/teams".into(),
            "PUT" => path.clone(),
            _ => app.team("other").await.path(""),
        };
        let made =
            app.api.send(method, &route, json!({"name": "New", "external_id": method}).to_string()).await;
        made.expect(if method == "PATCH" { 200 } else { 201 });
        sql.publish(&name, "order.paid", "{}").await;
        assert_eq!(app.api.list(&format!("{path}/events")).await.len(), 1);

        // Given up without a deletion, it is unknown like any other.
        app.api.patch(&path, json!({"external_id": null})).await.expect(200);
        sql.publish(&name, "order.paid", "{}").await;
        app.api.get(&path).await.expect(200);
    }
}
