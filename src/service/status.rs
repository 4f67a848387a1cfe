//! How the installation is doing.
use super::{Caller, Error, Need, Result, Service};
use crate::model::leader::Leader;
use crate::model::suspension::Suspension;
use crate::model::time::Time;
use crate::telemetry::Reading;
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::registry::Registry;
use serde::Serialize;
use utoipa::ToSchema;

#[derive(Debug, Serialize, ToSchema)]
pub struct Status {
    /// The process that answered
    pub node: String,
    /// One for each partition that has a leader
    pub leaders: Vec<Leader>,
    /// Deliveries that are not yet delivered, failed or cancelled
    pub pending: u64,
    /// How long the oldest delivery that is due and free to go has waited; 0 if there is none
    pub oldest_due_seconds: f64,
    /// The suspension of all teams, while there is one. Its `restored` is set if the database is held
    #[schema(required)]
    pub suspension: Option<Suspension>,
    /// Teams that have a suspension of their own
    pub suspended_teams: usize,
    /// Every change of usage or budget before this time has been checked
    pub last_spend_check: Time,
    /// Only with `OUTHOOK_PROXY_URL`
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proxy: Option<ProxyStatus>,
}

/// The proxy, as the process that answered finds it now.
#[derive(Debug, Serialize, ToSchema)]
pub struct ProxyStatus {
    pub up: bool,
    /// Why it is down
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

impl Service {
    /// Whether this process can do its work: the database takes writes and, if it leads, its outcomes are recorded.
    pub async fn readiness(&self) -> Result<()> {
        self.store.ping().await.map_err(Error::Unavailable)?;
        self.health.is_recording().then_some(()).ok_or(Error::Stalled)
    }

    pub async fn status(&self, caller: &Caller) -> Result<Status> {
        caller.require(Need::Monitor)?;
        let now = self.now();
        let backlog = self.store.backlog(now).await?;
        let suspensions = self.store.read_suspensions().await?;
        Ok(Status {
            node: self.health.node().into(),
            leaders: self.store.leaders().await?,
            pending: backlog.pending,
            oldest_due_seconds: now.since(backlog.oldest_due_at.unwrap_or(now)).as_secs_f64(),
            suspension: suspensions.of(None, now),
            suspended_teams: suspensions.in_force(now).filter(|one| one.team_id.is_some()).count(),
            last_spend_check: self.store.spend_checked_through(now).await?,
            proxy: self.proxy_status().await,
        })
    }

    async fn proxy_status(&self) -> Option<ProxyStatus> {
        let outage = self.sender.proxy()?.outage().await;
        Some(ProxyStatus { up: outage.is_none(), error: outage.map(|outage| outage.to_string()) })
    }

    /// The status as gauges, beside this process's counters. No label names a team or a destination.
    pub async fn metrics(&self, caller: &Caller) -> Result<Registry> {
        let mut registry = Registry::with_prefix("outhook");
        let readings = self.status_readings(caller).await?.into_iter().chain(self.health.readings());
        for Reading { name, help, value, is_counter } in readings {
            match is_counter {
                true => registry.register(name, help, ConstCounter::new(value as u64)),
                false => registry.register(name, help, ConstGauge::new(value)),
            }
        }
        registry.register(Reading::DURATION.0, Reading::DURATION.1, self.health.durations());
        Ok(registry)
    }

    /// Sends the same figures to OpenTelemetry, if that is set up, for as long as the process lives.
    pub async fn export_metrics(self) {
        let Some(metrics) = &self.health.telemetry().metrics else { return };
        let read = || async {
            let is_away = |_| vec![writable(false)];
            let status = self.status_readings(&Caller::OPERATOR).await.unwrap_or_else(is_away);
            status.into_iter().chain(self.health.readings()).collect()
        };
        metrics.export(read).await
    }

    async fn status_readings(&self, caller: &Caller) -> Result<Vec<Reading>> {
        let status = self.status(caller).await?;
        let led_here = status.leaders.iter().filter(|leader| leader.node == status.node).count();
        let checked_at = status.last_spend_check.seconds();
        let restored = status.suspension.and_then(|all| all.restored);
        let (operator, now) = (self.store.operator_backlog().await?, self.now());
        let operator_waits_from = self.store.discount_holds(operator.oldest_started_at.unwrap_or(now), now);
        let gauges = [
            ("leading_partitions", "Partitions that this process leads", led_here as f64),
            ("leaders", "Partitions that have a leader", status.leaders.len() as f64),
            (
                "pending_deliveries",
                "Deliveries not yet delivered, failed or cancelled",
                status.pending as f64,
            ),
            (
                "oldest_due_seconds",
                "Wait of the oldest delivery that is due and free to go",
                status.oldest_due_seconds,
            ),
            (
                "last_spend_check_timestamp_seconds",
                "Spend has been checked up to this time",
                checked_at as f64,
            ),
            ("suspended", "1 while sending is suspended for all teams", status.suspension.is_some().into()),
            ("suspended_teams", "Teams that have a suspension of their own", status.suspended_teams as f64),
            ("held", "1 while the database is held because it was restored", restored.is_some().into()),
            (
                "operator_failing_destinations",
                "Destinations of ext:outhook that fail, or that Outhook has disabled",
                operator.failing_destinations as f64,
            ),
            (
                "operator_oldest_pending_seconds",
                "Wait of the oldest pending delivery of ext:outhook",
                now.since(operator_waits_from).as_secs_f64(),
            ),
        ];
        let gauges = gauges.map(|(name, help, value)| Reading::gauge(name, help, value));
        let proxy = status.proxy.map(|proxy| {
            Reading::gauge("proxy_up", "1 while this process can use the proxy", proxy.up.into())
        });
        let data_age = restored.and_then(|restored| restored.data_as_of).map(|as_of| {
            Reading::gauge(
                "held_data_age_seconds",
                "Age of a held database's data",
                now.since(as_of).as_secs_f64(),
            )
        });
        let writable = writable(self.store.ping().await.is_ok());
        Ok(gauges.into_iter().chain(proxy).chain(data_age).chain([writable]).collect())
    }
}

fn writable(is_writable: bool) -> Reading {
    Reading::gauge("database_writable", "1 while this process can write to the database", is_writable.into())
}
