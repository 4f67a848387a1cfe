//! What enforcing a schema costs.
use super::TEAMS;
use crate::load::Load;
use crate::receiver::AT_ONCE;
use crate::stand::Stand;
use anyhow::{Result, ensure};
use hyper::Method;
use serde_json::json;

pub async fn throughput(stand: &Stand<'_>) -> Result<()> {
    let schema = json!({
        "type": "object",
        "required": ["run", "seq", "pad"],
        "additionalProperties": false,
        "properties": {
            "run": {"type": "integer"},
            "seq": {"type": "integer", "minimum": 0},
            "pad": {"type": "string", "pattern": "^[ -~]*$"},
        },
    });
    let rate = async |enforce: bool| {
        let database = stand.database().await?;
        let node = stand.serve(&database).await?;
        let described = json!({"description": "A tick", "schema": schema, "enforce": enforce}).to_string();
        let (status, _) = node.api.send(Method::PUT, "/v1/event-types/load.tick", described).await?;
        ensure!(status.is_success(), "the event type got {status}");
        let teams = node.api.add_teams_with(TEAMS, 1, AT_ONCE.into(), || json!({})).await?;
        anyhow::Ok(Load::flat_out(stand.scaled(60_000)).measure(&node.api, &teams).await?.per_second)
    };
    let run = async || {
        let (plain, enforced) = (rate(false).await?, rate(true).await?);
        Ok([enforced, enforced / plain])
    };
    let [rate, ratio] = stand.medians(run).await?;
    stand.report("Deliveries of an enforced type", format!("{rate:.0}/s, {ratio:.2} of the rate unenforced"))
}
