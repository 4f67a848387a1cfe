//! Trouble that no event to `ext:outhook` can report.
use super::{budgeted_team, metric, overspend};
use crate::harness::*;

on_both_engines!(
    expiry_under_a_forgotten_suspension_is_counted_and_logged,
    trouble_with_the_operators_own_receiver_shows_in_metrics
);

async fn expiry_under_a_forgotten_suspension_is_counted_and_logged(engine: Engine) {
    let app = App::start(engine).await;
    let (forgotten, other) = (app.team("forgotten").await, app.team("other").await);
    forgotten.webhook("/orders").await;
    forgotten.pulled(json!({})).await;
    other.pulled(json!({})).await;
    app.api.put(&forgotten.path("/suspension"), json!({})).await.expect(201);
    forgotten.publish_many(3).await;
    other.publish_many(1).await;

    app.advance(73 * HOUR);
    forgotten.settled().await;
    other.settled().await;
    until("the log tells of it", async || app.server.logs().contains("expired while sending is suspended"))
        .await;
    until("all are counted", async || metric(&app, "expired_while_suspended_total").await == 6.0).await;
}

async fn trouble_with_the_operators_own_receiver_shows_in_metrics(engine: Engine) {
    let app = App::start(engine).await;
    let (operator, customer) = (Team::find(&app.api, &app.receiver, "outhook").await, app.team("acme").await);
    app.receiver.answer("/down", Answer::status(500));
    customer.webhook("/down").await;
    customer.delivery_with(&customer.publish("order.paid", json!({})).await, "attempts", 1).await;
    let figures = async || {
        let failing = metric(&app, "operator_failing_destinations").await;
        (failing, metric(&app, "operator_oldest_pending_seconds").await >= 120.0)
    };
    assert_eq!(figures().await, (0.0, false));

    app.receiver.answer("/pauses", Answer::status(500));
    let pauses = json!({"event_types": ["outhook.team.paused"]});
    operator.webhook_with("/pauses", pauses.clone()).await;
    overspend(&budgeted_team(&app, "first", true).await).await;
    until("it has failed", async || figures().await.0 == 1.0).await;
    app.advance(2 * MINUTE);
    until("its failure shows", async || figures().await == (1.0, true)).await;
    app.receiver.answer("/pauses", Answer::status(200));
    app.advance(10 * MINUTE);
    until("its recovery shows", async || figures().await == (0.0, false)).await;

    let heard = app.receiver.count("/pauses");
    operator.pulled(pauses).await;
    overspend(&budgeted_team(&app, "second", true).await).await;
    app.receiver.wait_for("/pauses", heard + 1).await;
    app.advance(2 * MINUTE);
    until("an absent consumer shows", async || figures().await == (0.0, true)).await;
}

#[tokio::test]
async fn the_alert_rules_name_only_metrics_that_exist() {
    let metrics = App::start(Engine::Sqlite).await.api.get("/metrics").await.body;
    let rules = include_str!("../../../deploy/alerts.yaml");
    let words = rules.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
    let mut absent =
        sorted(words.filter(|word| word.starts_with("outhook_") && !metrics.contains(&format!("\n{word} "))));
    absent.dedup();
    assert_eq!(absent, ["outhook_held_data_age_seconds", "outhook_proxy_up"], "these two come and go");
}
