//! What filters cost their own team, and others.
use super::TEAMS;
use super::isolation::Healthy;
use crate::load::Load;
use crate::receiver::AT_ONCE;
use crate::stand::Stand;
use anyhow::{Result, ensure};
use serde_json::{Value, json};

const SECONDS: u64 = 12;

pub async fn throughput(stand: &Stand<'_>) -> Result<()> {
    let filter = json!({"data": {"run": {"$gte": 0}, "seq": {"$neq": -1}, "pad": {"$nin": ["a", "b"]}}});
    for (fanout, events) in [(1, 60_000), (10, 10_000)] {
        let rate = async |filter: &Value| {
            let database = stand.database().await?;
            let node = stand.serve(&database).await?;
            let teams =
                node.api.add_teams_with(TEAMS, fanout, AT_ONCE.into(), || json!({"filter": filter})).await?;
            anyhow::Ok(Load::flat_out(stand.scaled(events)).measure(&node.api, &teams).await?.per_second)
        };
        let run = async || {
            let (plain, filtered) = (rate(&Value::Null).await?, rate(&filter).await?);
            Ok([filtered, filtered / plain])
        };
        let [rate, ratio] = stand.medians(run).await?;
        stand.report(
            format!("Deliveries through a filter of three fields, {fanout} for each event"),
            format!("{rate:.0}/s, {ratio:.2} of the rate with none"),
        )?;
    }
    Ok(())
}

/// Each of half a million elements is held against each of four thousand values.
pub async fn costly(stand: &Stand<'_>) -> Result<()> {
    let database = stand.database().await?;
    let node = stand.serve(&database).await?;
    let api = &node.api;
    let healthy = Healthy::webhooks(api).await?;
    let worst = || json!({"filter": {"data": {"$or": vec![1; 4086]}}});
    let greedy = api.add_teams_with(1, 10, AT_ONCE.into(), worst).await?;
    let event = json!({"type": "load.tick", "data": vec![0; 524_287]}).to_string();
    for _ in 0..stand.scaled(100) {
        let (status, _) = api.post(&format!("/v1/teams/{}/events", greedy[0].id), event.clone()).await?;
        ensure!(status.is_success(), "a publish got {status}");
    }
    healthy.report(stand, api, SECONDS, "Beside the worst 8 KiB filter on 1 MiB events".into()).await
}
