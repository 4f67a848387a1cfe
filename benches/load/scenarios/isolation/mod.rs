//! What healthy teams get while others flood, hang or hog something that all share.
mod healthy;

use crate::api::{Api, Teams};
use crate::load::{KIB, Load, Measure, Run};
use crate::node::Node;
use crate::receiver::{Manner, NEVER};
use crate::seed;
use crate::stand::Stand;
use anyhow::{Context, Result};
use futures_util::future::join_all;
pub use healthy::Healthy;
use serde_json::json;
use std::time::{Duration, Instant};
use tokio::net::TcpSocket;
use tokio::process::Command;
use tokio::time::sleep;

/// Just within the request timeout.
const SLOWLY: Duration = Duration::from_secs(8);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
/// Long enough to see the first hanging requests time out, and others take their place.
const SECONDS: u64 = 12;
/// How a destination answers before it slows down.
const AT_FIRST: Duration = Duration::from_secs(1);

pub async fn alone(stand: &Stand<'_>) -> Result<()> {
    let database = stand.database().await?;
    let Node { api, .. } = &stand.serve(&database).await?;
    Healthy::webhooks(api).await?.report(stand, api, SECONDS, "Healthy teams alone".into()).await
}

/// The healthy teams are watched from the flood's first batch.
pub async fn flood(stand: &Stand<'_>, delay: Duration) -> Result<()> {
    let database = stand.database().await?;
    let Node { api, .. } = &stand.serve(&database).await?;
    let (healthy, flooded) = (Healthy::webhooks(api).await?, api.add_teams(1, 10, delay).await?);
    let events = stand.scaled(20_000);
    let (service, flood) = tokio::try_join!(
        healthy.watch(api, stand.scaled_seconds(SECONDS)),
        Run::in_batches(api, &flooded, events)
    )?;
    let kind = if delay == NEVER { "hanging" } else { "healthy" };
    stand.report(
        format!("Beside one team publishing {} deliveries to {kind} destinations", 10 * events),
        format!("{service}; {} of the flood arrived meanwhile", flood.arrived()),
    )
}

pub async fn hanging_backlog(stand: &Stand<'_>) -> Result<()> {
    let database = stand.database().await?;
    let Node { api, .. } = &stand.serve(&database).await?;
    let (healthy, events) = (Healthy::webhooks(api).await?, stand.scaled(50_000));
    Run::in_batches(api, &api.add_teams(200, 1, NEVER).await?, events).await?;
    let beside = format!("Beside 200 hanging destinations just given {events} events");
    healthy.report(stand, api, SECONDS, beside).await
}

pub async fn many_hanging(stand: &Stand<'_>) -> Result<()> {
    let database = stand.database().await?;
    let hanging = seed::teams(stand, &database, stand.scaled(10_000), NEVER).await?;
    let mut node = stand.serve(&database).await?;
    let healthy = Healthy::webhooks(&node.api).await?;
    let untried = async || node.api.add_teams(1, 1, Manner::Watched(Duration::ZERO)).await;
    let (first_untried, second_untried) = (untried().await?, untried().await?);

    Run::in_batches(&node.api, &hanging, hanging.len()).await?;
    let service = watch_with_untried(stand, &node, &healthy, &first_untried).await?;
    stand.report(format!("Beside {} hanging destinations", hanging.len()), service)?;

    // Those that have timed out would otherwise have nothing due.
    Run::in_batches(&node.api, &hanging, hanging.len()).await?;
    node.kill().await?;
    let node = stand.serve(&database).await?;
    node.api.until_gauge("outhook_leading_partitions", 1.0).await?;
    let service = watch_with_untried(stand, &node, &healthy, &second_untried).await?;
    stand.report("The same after a kill, from when the next process leads", service)
}

/// The healthy teams are watched from its first batch.
pub async fn broadcast(stand: &Stand<'_>) -> Result<()> {
    let database = stand.database().await?;
    let everyone = seed::teams(stand, &database, stand.scaled(100_000), Duration::ZERO).await?;
    let Node { api, .. } = &stand.serve(&database).await?;
    let healthy = Healthy::webhooks(api).await?;
    for standing in ["were never tried", "have answered"] {
        let (service, sent) = tokio::try_join!(
            healthy.watch(api, stand.scaled_seconds(SECONDS)),
            Run::in_batches(api, &everyone, everyone.len())
        )?;
        let Measure { delivered, seconds, .. } = sent.arrival_within(12 * REQUEST_TIMEOUT).await;
        stand.report(
            format!("Beside one event for each of {} teams that {standing}", everyone.len()),
            format!("{service}; {delivered} of those arrived in {seconds:.1} s"),
        )?;
    }
    Ok(())
}

async fn watch_with_untried(
    stand: &Stand<'_>,
    node: &Node,
    healthy: &Healthy,
    untried: &Teams,
) -> Result<String> {
    let patience = 3 * REQUEST_TIMEOUT;
    let first_event = async {
        let run = Run::in_batches(&node.api, untried, 1).await?;
        Ok(run.arrival_within(patience).await)
    };
    let (service, first) =
        tokio::try_join!(healthy.watch(&node.api, stand.scaled_seconds(SECONDS)), first_event)?;
    let wait = match first.delivered {
        0 => format!("over {patience:?}"),
        _ => format!("{:.2} s", first.seconds),
    };
    Ok(format!(
        "{service}; one never tried before waited {wait}; peak memory {:.0} MB",
        node.peak_memory_mb()?
    ))
}

pub async fn slow_teams(stand: &Stand<'_>) -> Result<()> {
    let database = stand.database().await?;
    let Node { api, .. } = &stand.serve(&database).await?;
    let healthy = Healthy::webhooks(api).await?;
    let slow = api.add_teams(6, 10, AT_FIRST).await?;
    Run::in_batches(api, &slow, stand.scaled(3_000)).await?;
    slow_down(stand, &slow).await;
    let beside = format!("Beside six teams of 10 destinations that answer after {SLOWLY:?}");
    healthy.report(stand, api, SECONDS, beside).await
}

/// The first seconds earn the destinations many requests at once, which slow answers would take a minute to do.
async fn slow_down(stand: &Stand<'_>, teams: &Teams) {
    sleep(stand.scaled_seconds(5)).await;
    for &destination in teams.iter().flat_map(|team| &team.destinations) {
        stand.receiver.change_manner(destination, SLOWLY.into());
    }
}

pub async fn large_events(stand: &Stand<'_>) -> Result<()> {
    let database = stand.database().await?;
    let Node { api, .. } = &stand.serve(&database).await?;
    let mut healthy = Healthy::webhooks(api).await?;
    healthy.data_bytes = 50 * KIB;
    let large = Load { data_bytes: 1_000_000, connections: 1, ..Load::flat_out(stand.scaled(200)) };
    let slow = api.add_teams(1, 1, AT_FIRST).await?;
    tokio::join!(large.publish(api, &slow), slow_down(stand, &slow)).0?;
    let beside = format!("With 50 KiB events, beside a destination that takes 1 MB ones in {SLOWLY:?}");
    healthy.report(stand, api, SECONDS, beside).await
}

pub async fn large_hanging(stand: &Stand<'_>) -> Result<()> {
    let database = stand.database().await?;
    let hanging = seed::teams(stand, &database, stand.scaled(1_000), NEVER).await?;
    let node = stand.serve(&database).await?;
    let large = Load { data_bytes: 1_000_000, connections: 4, ..Load::flat_out(hanging.len()) };
    large.publish(&node.api, &hanging).await?;
    // One that was never tried stands among them.
    let untried = node.api.add_teams(1, 1, Manner::Watched(Duration::ZERO)).await?;
    let run = Load { data_bytes: 140_000, ..Load::steady(12, 10) }.publish(&node.api, &untried).await?;
    let Measure { delivered, worst_ms, .. } = run.arrival_within(SLOWLY).await;
    stand.report(
        format!("12 events of 140 KB, beside {} teams whose receivers hang on 1 MB", hanging.len()),
        format!("{delivered} arrived, worst {worst_ms:.0} ms; peak memory {:.0} MB", node.peak_memory_mb()?),
    )
}

pub async fn many_refusing(stand: &Stand<'_>) -> Result<()> {
    let database = stand.database().await?;
    let mut outhook = stand.outhook(&database);
    let Node { api, .. } =
        &Node::start(outhook.arg("serve").env("OUTHOOK_RETRY_BASE", "1s"), stand.receiver).await?;
    let (_closed, url) = closed_port()?;
    let refusing = api.add_teams_with(stand.scaled(150), 10, NEVER.into(), || json!({"url": url})).await?;
    let ordered =
        api.add_teams_with(1, 1, Manner::Watched(Duration::ZERO), || json!({"ordered": true})).await?;
    Run::in_batches(api, &refusing, 20 * refusing.len()).await?;
    let Measure { p99_ms, worst_ms, .. } = Load::steady(stand.scaled(240), 20).measure(api, &ordered).await?;
    stand.report(
        format!("An ordered destination, beside {} that refuse connections and retry", 10 * refusing.len()),
        format!("p99 {p99_ms:.0} ms, worst {worst_ms:.0} ms"),
    )
}

/// A port that is bound, and does not listen.
fn closed_port() -> Result<(TcpSocket, String)> {
    let closed = TcpSocket::new_v4()?;
    closed.bind(([127, 0, 0, 1], 0).into())?;
    let url = format!("https://{}/", closed.local_addr()?);
    Ok((closed, url))
}

pub async fn eager_retries(stand: &Stand<'_>) -> Result<()> {
    let database = stand.database().await?;
    let Node { api, .. } = &stand.serve(&database).await?;
    let (healthy, (_closed, url)) = (Healthy::webhooks(api).await?, closed_port()?);
    let fields = || json!({"url": url, "retry": vec!["1s"; 20]});
    let eager = api.add_teams_with(stand.scaled(100), 10, NEVER.into(), fields).await?;
    Run::in_batches(api, &eager, 20 * eager.len()).await?;
    let beside = format!("Beside {} destinations that are retried every second", 10 * eager.len());
    healthy.report(stand, api, SECONDS, beside).await
}

pub async fn long_timeouts(stand: &Stand<'_>) -> Result<()> {
    let database = stand.database().await?;
    let node = stand.serve(&database).await?;
    let healthy = Healthy::webhooks(&node.api).await?;
    let untried = node.api.add_teams(1, 1, Manner::Watched(Duration::ZERO)).await?;
    let hanging =
        node.api.add_teams_with(stand.scaled(1_000), 1, NEVER.into(), || json!({"timeout": "60s"})).await?;
    Run::in_batches(&node.api, &hanging, 20 * hanging.len()).await?;
    let service = watch_with_untried(stand, &node, &healthy, &untried).await?;
    stand.report(format!("Beside {} hanging destinations with a timeout of 60 s", hanging.len()), service)
}

pub async fn after_a_timeout(stand: &Stand<'_>) -> Result<()> {
    let database = stand.database().await?;
    let slow = seed::teams(stand, &database, stand.scaled(2_240), SLOWLY).await?;
    let Node { api, .. } = &stand.serve(&database).await?;
    let healthy = Healthy::webhooks(api).await?;
    healthy.hang_once(api).await?;
    let timed_out = sleep(REQUEST_TIMEOUT + Duration::from_secs(1));
    Run::in_batches(api, &slow, 10 * slow.len()).await?;
    timed_out.await;
    let beside =
        format!("After one timeout, beside {} destinations that answer after {SLOWLY:?}", slow.len());
    healthy.report(stand, api, SECONDS, beside).await
}

pub async fn discord_rejections(stand: &Stand<'_>) -> Result<()> {
    let database = stand.database().await?;
    let Node { api, .. } = &stand.serve(&database).await?;
    let (healthy, events) = (Healthy::on_discord(api).await?, stand.scaled(6_000));
    Run::in_batches(api, &api.add_teams(1, 1, Manner::DiscordForbidden).await?, events).await?;
    let beside = format!("On Discord, beside a webhook that answers 403 to a backlog of {events}");
    healthy.report(stand, api, SECONDS, beside).await
}

pub async fn parallel_recoveries(stand: &Stand<'_>) -> Result<()> {
    const CALLS: usize = 100;
    let database = stand.database().await?;
    let Node { api, .. } = &stand.serve(&database).await?;
    let (healthy, hanging) = (Healthy::webhooks(api).await?, api.add_teams(1, 1, NEVER).await?);
    let pending = Run::in_batches(api, &hanging, stand.scaled(50_000)).await?.accepted.len();
    let webhooks = format!("/v1/teams/{}/webhooks", hanging[0].id);
    let listed: serde_json::Value = serde_json::from_str(&api.get(&webhooks).await?)?;
    let recover =
        format!("{webhooks}/{}/recover", listed["items"][0]["id"].as_str().context("no destination")?);

    let calls = (0..CALLS).map(|_| api.post(&recover, r#"{"since":"2000-01-01T00:00:00Z"}"#.into()));
    let (service, replies) = tokio::join!(healthy.watch(api, stand.scaled_seconds(SECONDS)), join_all(calls));
    let done = replies.iter().flatten().filter(|(status, _)| status.is_success()).count();
    stand.report(
        format!("Beside {CALLS} parallel calls to recover {pending} deliveries"),
        format!("{}; {done} of the calls succeeded", service?),
    )
}

pub async fn few_files(stand: &Stand<'_>) -> Result<()> {
    let database = stand.database().await?;
    let outhook = stand.outhook(&database).into_std();
    let mut limited = Command::new("prlimit");
    limited.arg("--nofile=1024:1024").arg(outhook.get_program()).arg("serve");
    limited.envs(outhook.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let Node { api, .. } = &Node::start(&mut limited, stand.receiver).await?;
    let healthy = Healthy::webhooks(api).await?;
    Run::in_batches(api, &api.add_teams(320, 1, NEVER).await?, stand.scaled(6_400)).await?;

    let duration = stand.scaled_seconds(SECONDS);
    let (service, probe) = tokio::try_join!(healthy.watch(api, duration), slowest_probe(api, duration))?;
    stand.report(
        "Beside 320 hanging destinations, with 1,024 open files",
        format!("{service}; slowest /healthz {} ms", probe.as_millis()),
    )
}

/// Each probe needs a file of its own, as an orchestrator's does.
async fn slowest_probe(api: &Api, duration: Duration) -> Result<Duration> {
    let (end, mut slowest) = (Instant::now() + duration, Duration::ZERO);
    while let started = Instant::now()
        && started < end
    {
        api.with_new_connections().get("/healthz").await?;
        slowest = slowest.max(started.elapsed());
        sleep(Duration::from_millis(200)).await;
    }
    Ok(slowest)
}
