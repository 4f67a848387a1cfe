//! Two healthy teams that publish steadily, and how long their events take to arrive.
use crate::api::{Api, Teams};
use crate::load::{KIB, Load, Measure};
use crate::receiver::{AT_ONCE, Manner};
use crate::stand::Stand;
use anyhow::Result;
use std::time::Duration;

/// How long each team's receiver takes, and the team's events a second. The second needs several requests in flight.
const TEAMS: [(Duration, u32); 2] = [(AT_ONCE, 100), (Duration::from_millis(100), 25)];
/// An event that has not come this long after the last publish counts as unsent.
const GRACE: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Healthy {
    teams: [Teams; 2],
    pub data_bytes: usize,
    with_message: bool,
}

impl Healthy {
    pub async fn webhooks(api: &Api) -> Result<Self> {
        Self::start(api, Manner::Watched).await
    }

    pub async fn on_discord(api: &Api) -> Result<Self> {
        Self::start(api, Manner::Discord).await
    }

    /// Both have had deliveries before any trouble begins.
    async fn start(api: &Api, manner: fn(Duration) -> Manner) -> Result<Self> {
        let [instant, slow] = TEAMS.map(|(delay, _)| manner(delay));
        let teams = [api.add_teams(1, 1, instant).await?, api.add_teams(1, 1, slow).await?];
        let this = Self { teams, data_bytes: KIB, with_message: matches!(instant, Manner::Discord(_)) };
        this.watch(api, Duration::from_secs(1)).await?;
        Ok(this)
    }

    /// Sends each destination one event that it never answers.
    pub async fn hang_once(&self, api: &Api) -> Result<()> {
        for team in &self.teams {
            api.receiver.hang_once(team[0].destinations[0]);
            Load::flat_out(1).publish(api, team).await?;
        }
        Ok(())
    }

    /// Publishes for `duration`, on the receiver's second thread.
    pub async fn watch(&self, api: &Api, duration: Duration) -> Result<String> {
        let watch = |team: usize| {
            let (api, teams, (delay, rate)) =
                (api.with_new_connections(), self.teams[team].clone(), TEAMS[team]);
            let load = Load {
                data_bytes: self.data_bytes,
                with_message: self.with_message,
                may_go_unanswered: true,
                ..Load::steady((duration.as_secs_f64() * f64::from(rate)).ceil() as usize, rate)
            };
            api.receiver.second_thread.spawn(async move {
                let run = load.publish(&api, &teams).await?;
                let Measure { delivered, p99_ms, worst_ms, .. } = run.arrival_within(GRACE).await;
                anyhow::Ok(format!(
                    "{rate}/s answered in {} ms: p99 {p99_ms:.0} ms, worst {worst_ms:.0} ms, {} refused and {} unsent of {}",
                    delay.as_millis(),
                    run.refusals.len(),
                    run.accepted.len() - delivered,
                    load.events,
                ))
            })
        };
        let (instant, slow) = tokio::try_join!(watch(0), watch(1))?;
        Ok(format!("{}; {}", instant?, slow?))
    }

    pub async fn report(&self, stand: &Stand<'_>, api: &Api, seconds: u64, beside: String) -> Result<()> {
        stand.report(beside, self.watch(api, stand.scaled_seconds(seconds)).await?)
    }
}
