//! Deliveries through customers' scripts.
use super::{CALM_RATE, TEAMS};
use crate::api::Teams;
use crate::load::Load;
use crate::node::Node;
use crate::receiver::AT_ONCE;
use crate::stand::Stand;
use anyhow::Result;
use serde_json::json;

const RESHAPE: &str = "function handler(webhook) {
    webhook.payload = { kind: webhook.eventType, ...webhook.payload.data };
    webhook.headers['X-Kind'] = webhook.eventType;
    return webhook;
}";
const ENDLESS: &str = "function handler(webhook) { for (;;); }";

pub async fn run(stand: &Stand<'_>) -> Result<()> {
    let database = stand.database().await?;
    let mut command = stand.outhook(&database);
    let node =
        Node::start(command.env("OUTHOOK_TRANSFORMATIONS", "true").arg("serve"), stand.receiver).await?;
    let load = Load::flat_out(stand.scaled(20_000));
    for count in [1, TEAMS, 4 * TEAMS] {
        let teams = teams_with(&node, RESHAPE, count, 1).await?;
        let [rate] = stand.medians(async || Ok([load.measure(&node.api, &teams).await?.per_second])).await?;
        stand.report(format!("Transformed deliveries, teams: {count}"), format!("{rate:.0}/s"))?;
    }

    let (teams, calm) =
        (teams_with(&node, RESHAPE, 10, 1).await?, Load::steady(stand.scaled(800), CALM_RATE));
    let wait = async || stand.medians(async || Ok([calm.measure(&node.api, &teams).await?.p99_ms])).await;
    let [alone] = wait().await?;
    Load::flat_out(stand.scaled(1_000)).publish(&node.api, &teams_with(&node, ENDLESS, 1, 10).await?).await?;
    let [beside] = wait().await?;
    stand.report(
        format!("Transformed, publish to arrival at {CALM_RATE} events a second"),
        format!("p99 {alone:.1} ms; {beside:.1} ms beside a team's flood of endless scripts"),
    )
}

async fn teams_with(node: &Node, script: &str, count: usize, fanout: usize) -> Result<Teams> {
    node.api.add_teams_with(count, fanout, AT_ONCE.into(), || json!({"transformation": script})).await
}
