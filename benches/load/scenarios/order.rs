//! Ordered destinations, and consumers that pull.
use super::CALM_RATE;
use crate::api::{Api, Team, Teams};
use crate::load::{Load, Run};
use crate::node::Node;
use crate::receiver::{AT_ONCE, Manner};
use crate::signature;
use crate::stand::Stand;
use anyhow::{Error, Result, ensure};
use futures_util::future::try_join_all;
use hyper::HeaderMap;
use serde::Deserialize;
use serde_json::{Value, json};
use std::collections::HashMap;
use std::convert::Infallible;
use tokio::time::sleep;

const MANY_KEYS: usize = 1_000;
const MANY_WAITERS: usize = 1_000;

pub async fn run(stand: &Stand<'_>) -> Result<()> {
    let one_key = async || Ok([sent_per_second(stand, stand.scaled(5_000), 1, true).await?]);
    let [rate] = stand.medians(one_key).await?;
    stand.report("Ordered, one key", format!("{rate:.0}/s"))?;

    let [all, few] = stand
        .medians(async || Ok([scripted_per_second(stand, 1).await?, scripted_per_second(stand, 10).await?]))
        .await?;
    stand.report(
        "Ordered, one key, through a script that cancels nine in ten",
        format!("{few:.0} events/s; {all:.0}/s if it cancels none"),
    )?;

    let many_keys = async || {
        let unordered = sent_per_second(stand, stand.scaled(30_000), MANY_KEYS, false).await?;
        let ordered = sent_per_second(stand, stand.scaled(30_000), MANY_KEYS, true).await?;
        Ok([ordered, unordered, ordered / unordered])
    };
    let [ordered, unordered, ratio] = stand.medians(many_keys).await?;
    stand
        .report("Ordered, 1,000 keys", format!("{ordered:.0}/s, {ratio:.2} of {unordered:.0}/s unordered"))?;

    let database = stand.database().await?;
    let node = stand.serve(&database).await?;
    let consumer = Consumer::register(&node.api).await?;
    let drain =
        async || Ok(Run::in_batches(&node.api, &consumer.teams, stand.scaled(50_000)).await?.arrival().await);
    let [rate] = stand.medians(async || Ok([consumer.during(drain()).await?.per_second])).await?;
    stand.report("One consumer that pulls 250 at a time", format!("{rate:.0}/s"))?;

    let load = Load::steady(stand.scaled(800), CALM_RATE);
    let wait = async || Ok([consumer.during(load.measure(&node.api, &consumer.teams)).await?.p99_ms]);
    let [p99] = stand.medians(wait).await?;
    stand.report(
        format!("Publish to a waiting pull at {CALM_RATE} events a second"),
        format!("p99 {p99:.0} ms"),
    )?;
    idle_consumers(stand).await
}

async fn idle_consumers(stand: &Stand<'_>) -> Result<()> {
    let database = stand.database().await?;
    let node = stand.serve(&database).await?;
    let mut consumers = Vec::new();
    for _ in 0..stand.scaled(MANY_WAITERS) {
        consumers.push(Consumer::register(&node.api).await?);
    }
    let (period, used) = (stand.scaled_seconds(10), async || {
        Ok::<_, Error>(node.cpu_seconds()? + database.cpu_seconds().await?)
    });
    let percent_of_a_core = async || {
        sleep(period / 2).await;
        let before = used().await?;
        sleep(period).await;
        Ok::<_, Error>((used().await? - before) / period.as_secs_f64() * 100.0)
    };
    let alone = percent_of_a_core().await?;
    let waiting = try_join_all(consumers.iter().map(Consumer::consume));
    let beside = tokio::select! { percent = percent_of_a_core() => percent?, Err(error) = waiting => return Err(error) };
    stand.report(
        format!("{} pulls that wait, each at a destination of its own", consumers.len()),
        format!("{beside:.1}% of a core, the database's included; {alone:.1}% with none"),
    )
}

/// To one destination that answers at once. Event `seq` has key `seq` modulo `keys`.
async fn sent_per_second(stand: &Stand<'_>, events: usize, keys: usize, ordered: bool) -> Result<f64> {
    let database = stand.database().await?;
    let node = stand.serve(&database).await?;
    let teams = node.api.add_teams_with(1, 1, AT_ONCE.into(), || json!({"ordered": ordered})).await?;
    let key = |seq| format!(r#","ordering_key":"key-{}""#, seq % keys);
    let run = Run::in_batches_with(&node.api, &teams, events, key).await?;
    let rate = run.arrival().await.per_second;
    let arrivals = &stand.receiver.ledger().runs[run.number];
    let arrived_at = |seq| arrivals.get(&(seq, teams[0].destinations[0]));
    let is_in_order = (keys..events).all(|seq| arrived_at(seq - keys) <= arrived_at(seq));
    ensure!(is_in_order || !ordered, "deliveries were missing or out of order");
    Ok(rate)
}

/// Events a second of one key, of which a script lets one in `each` through.
async fn scripted_per_second(stand: &Stand<'_>, each: usize) -> Result<f64> {
    let database = stand.database().await?;
    let node = Node::start(
        stand.outhook(&database).arg("serve").env("OUTHOOK_TRANSFORMATIONS", "true"),
        stand.receiver,
    )
    .await?;
    let script =
        format!("function handler(it) {{ it.cancel = it.payload.data.seq % {each} != 0; return it }}");
    let fields = || json!({"ordered": true, "transformation": script});
    let (teams, events) = (node.api.add_teams_with(1, 1, AT_ONCE.into(), fields).await?, stand.scaled(3_000));
    let mut run = Run::in_batches(&node.api, &teams, events).await?;
    run.accepted.retain(|(seq, _)| seq % each == 0);
    Ok(events as f64 / run.arrival().await.seconds)
}

struct Consumer {
    api: Api,
    path: String,
    /// Its own team alone.
    teams: Teams,
}

#[derive(Deserialize)]
struct Page {
    items: Vec<Item>,
}

#[derive(Deserialize)]
struct Item {
    id: String,
    headers: HashMap<String, String>,
    body: String,
}

impl Consumer {
    async fn register(api: &Api) -> Result<Self> {
        let id = api.add_teams(1, 0, AT_ONCE).await?[0].id.clone();
        let (path, new) = (format!("/v1/teams/{id}/webhooks"), json!({"kind": "pull", "name": "load"}));
        let created: HashMap<String, String> = post(api, &path, new).await?;
        let (number, _) = api.receiver.add_destination(Manner::Webhook(AT_ONCE));
        api.receiver.trust(number, signature::key(&created["secret"])?);
        let (path, team) = (format!("{path}/{}", created["id"]), Team { id, destinations: vec![number] });
        Ok(Self { api: api.clone(), path, teams: [team].into() })
    }

    /// Consumes until `work` is done and all of it is acknowledged.
    async fn during<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let work = async {
            let result = work.await?;
            self.api.until_all_is_recorded().await.map(|()| result)
        };
        tokio::select! { result = work => result, Err(error) = self.consume() => Err(error) }
    }

    async fn consume(&self) -> Result<Infallible> {
        let (pull, ack) = (format!("{}/pull", self.path), format!("{}/ack", self.path));
        loop {
            let Page { items } = post(&self.api, &pull, json!({"limit": 250, "wait": "20s"})).await?;
            for Item { headers, body, .. } in &items {
                self.api.receiver.take(
                    self.teams[0].destinations[0],
                    &HeaderMap::try_from(headers)?,
                    body,
                )?;
            }
            let ids: Vec<_> = items.iter().map(|item| &item.id).collect();
            post::<Value>(&self.api, &ack, json!({"ids": ids})).await?;
        }
    }
}

async fn post<T: serde::de::DeserializeOwned>(api: &Api, path: &str, body: Value) -> Result<T> {
    let (status, reply) = api.post(path, body.to_string()).await?;
    ensure!(status.is_success(), "POST {path}: {status} {reply:?}");
    Ok(serde_json::from_slice(&reply)?)
}
