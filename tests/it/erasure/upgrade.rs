//! Upgrading takes out what version 2 kept of erased things.
use super::{CARD, assert_gone};
use crate::harness::*;

const OPERATOR: &str = "0000000000000000000000";
const ERROR: &str = r#"the transformation failed at line 1: "card-4242" \ card-4242"#;

on_both_engines!(the_new_schema_knows_of_earlier_deletions, the_first_start_finishes_earlier_erasures);

fn audited(action: &str, team: &str, target: &str, changes: Value) -> String {
    format!(
        "INSERT INTO outhook.audit (id, actor, actor_kind, created_at, bytes, details, action, team_id, target, changes)
         VALUES ('{target}', '', 'key', {}, 0, '{{}}', '{action}', {team}, '{target}', '{changes}')",
        jiff::Timestamp::now().as_millisecond()
    )
}

async fn the_new_schema_knows_of_earlier_deletions(engine: Engine) {
    let site = Site::new(engine).await;
    let (sql, whole) = (site.sql().await, site.run(&["migrate", "--print-sql"]).await.success());
    sql.execute_verbatim(whole.split_inclusive("migrations VALUES (2, 2);").next().unwrap()).await.unwrap();
    sql.execute(&audited("team.deleted", "NULL", "a", json!({"external_id": {"from": "gone", "to": null}})))
        .await;
    sql.execute(&audited("team.deleted", "NULL", "b", json!({}))).await;
    sql.execute(&format!(
        "INSERT INTO outhook.latest_attempts VALUES ('c', 0, '{ERROR}', 'transformation_threw', NULL)"
    ))
    .await;

    site.run(&["migrate"]).await.success();
    sql.publish("ext:gone", "order.paid", &json!(CARD).to_string()).await;
    assert_gone(&site).await;
}

async fn the_first_start_finishes_earlier_erasures(engine: Engine) {
    let mut app = Site::new(engine).await.with("RETRY_BASE", "50m").start().await;
    let (team, sql) = (app.team("acme").await, app.sql().await);
    team.webhook_with("/hook", json!({"ordered": true})).await;
    app.receiver.answer_in_turn("/hook", [Answer::reply(500, &[], CARD), Answer::reply(200, &[], "thanks")]);
    let (erased, next) = (team.publish("a", json!(CARD)).await, team.publish("a", json!({})).await);
    team.delivery_with(&erased, "attempts", 1).await;
    app.server.terminate().await;

    let alert = |error: &str| {
        let fields = [
            ("Team", "Acme"),
            ("Destination", "Orders"),
            ("URL", "https://a.example/"),
            ("Last error", error),
        ];
        let fields = fields.map(|(name, value)| json!({"name": name, "value": value}));
        [json!({"last_error": error, "since": 1}), json!({"fields": fields})].map(|json| json.to_string())
    };
    let [data, message] = alert(ERROR);
    sql.execute(&audited("event.payload_erased", &format!("'{}'", team.id), &erased, json!({}))).await;
    sql.execute(&format!(
        "UPDATE outhook.events SET data = '' WHERE id = '{erased}';
         INSERT INTO outhook.events (id, team_id, type, created_at, ticket, data, message)
         VALUES ('{}', '{OPERATOR}', 'outhook.destination.failing', 0, 0, '{data}', '{message}');
         UPDATE outhook.installation SET rows_format = 2",
        team.id
    ))
    .await;

    app.restart().await;
    assert_gone(&app).await;
    let alerts = format!("SELECT data, message FROM outhook.events WHERE team_id = '{OPERATOR}'");
    assert_eq!(sql.rows(&alerts).await, [alert("the transformation failed")]);
    team.delivery_with(&erased, "status", "failed").await;
    team.delivery_with(&next, "status", "delivered").await;
}
