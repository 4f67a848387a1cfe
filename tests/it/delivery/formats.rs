use crate::harness::*;

on_both_engines!(a_standard_delivery_passes_the_official_verifier);
async fn a_standard_delivery_passes_the_official_verifier(engine: Engine) {
    let app = Site::new(engine).await.with("BRAND", "Acme").start().await;
    let team = app.team("acme").await;
    let (hook, other) = (team.webhook("/orders?source=shop").await, team.webhook("/other").await);
    let id = team.publish("order.paid", json!({"order": 7})).await;

    let request = app.receiver.first("/orders").await;
    assert!(request.is_signed_with(hook.secret()));
    assert!(!request.is_signed_with(other.secret()));
    assert_eq!(request.header("webhook-id"), id);
}
