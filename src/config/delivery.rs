//! The settings of sending: where requests may go, how long they may take, and when they are tried again.
use super::{Switch, parse};
use crate::egress::{Proxy, ProxyUrl};
use crate::model::credential::Credential;
use crate::model::retry::Schedule;
use anyhow::{anyhow, ensure};
use clap::{Args, value_parser};
use ipnet::IpNet;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Network")]
pub struct Network {
    /// Networks exempt from the address guard
    #[arg(long, env = "OUTHOOK_ALLOW_NETWORKS", value_name = "CIDRS", value_delimiter = ',', value_parser = parse::network)]
    pub allow_networks: Vec<IpNet>,
    /// Networks added to the address guard; deny wins
    #[arg(long, env = "OUTHOOK_DENY_NETWORKS", value_name = "CIDRS", value_delimiter = ',', value_parser = parse::network)]
    pub deny_networks: Vec<IpNet>,
    /// Networks exempt for the operator's own team alone
    #[arg(long, env = "OUTHOOK_OPERATOR_ALLOW_NETWORKS", value_name = "CIDRS")]
    #[arg(value_delimiter = ',', value_parser = parse::network)]
    pub operator_allow_networks: Vec<IpNet>,
    /// Accept http:// destinations, for development
    #[arg(long, env = "OUTHOOK_ALLOW_HTTP", switch())]
    pub allow_http: bool,
    /// Dial another address for a host, with the TLS name unchanged and the guard still applied
    #[arg(long, env = "OUTHOOK_CONNECT_TO", value_name = "HOST=IP:PORT", value_delimiter = ',')]
    #[arg(value_parser = parse::redirection)]
    pub connect_to: Vec<(String, SocketAddr)>,
    /// Name servers to ask instead of the system's
    #[arg(long, env = "OUTHOOK_DNS_SERVERS", value_name = "IP:PORT", value_delimiter = ',', value_parser = parse::address)]
    pub dns_servers: Vec<SocketAddr>,
    /// Send everything through this http:// or socks5:// proxy
    #[arg(long, env = "OUTHOOK_PROXY_URL", value_name = "URL", hide_env_values = true)]
    pub proxy_url: Option<Credential>,
    /// A file that holds the proxy's URL
    #[arg(long, env = "OUTHOOK_PROXY_URL_FILE", value_name = "FILE")]
    pub proxy_url_file: Option<PathBuf>,
    /// Hand host names to the proxy, which then has to guard private addresses itself
    #[arg(long, env = "OUTHOOK_PROXY_RESOLVES", switch())]
    pub proxy_resolves: bool,
    /// Time to look up a name, connect and shake hands
    #[arg(long, env = "OUTHOOK_CONNECT_TIMEOUT", value_name = "TIME", default_value = "5s", value_parser = parse::duration)]
    pub connect_timeout: Duration,
    /// Time for a request, connecting included
    #[arg(long, env = "OUTHOOK_REQUEST_TIMEOUT", value_name = "TIME", default_value = "10s", value_parser = parse::duration)]
    pub request_timeout: Duration,
    /// Time for a whole attempt, a resend on a fresh connection included
    #[arg(long, env = "OUTHOOK_DELIVERY_DEADLINE", value_name = "TIME", default_value = "15s", value_parser = parse::duration)]
    pub delivery_deadline: Duration,
}

impl Network {
    pub fn proxy(&self) -> anyhow::Result<Option<Proxy>> {
        let Some(url) = super::secret("PROXY_URL", &self.proxy_url, &self.proxy_url_file)? else {
            ensure!(!self.proxy_resolves, "OUTHOOK_PROXY_RESOLVES needs a proxy; set OUTHOOK_PROXY_URL");
            return Ok(None);
        };
        let url: ProxyUrl = url.expose().parse().map_err(|fix| anyhow!("OUTHOOK_PROXY_URL: {fix}"))?;
        Ok(Some(Proxy::new(url, self.proxy_resolves, &self.dns_servers, self.connect_timeout)))
    }
}

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Delivery")]
pub struct Delivery {
    /// Workers that load claimed deliveries and start their requests
    #[arg(long, env = "OUTHOOK_WORKERS", value_name = "N", default_value = "4", value_parser = value_parser!(u16).range(1..=64))]
    pub workers: u16,
    /// Most deliveries in one claim
    #[arg(long, env = "OUTHOOK_CLAIM_SIZE", value_name = "N", default_value = "64")]
    #[arg(value_parser = value_parser!(u16).range(1..=4096))]
    pub claim_size: u16,
    /// The dispatcher's longest sleep. Only a fallback: new work is noticed within a tenth of a second
    #[arg(long, env = "OUTHOOK_POLL_EVERY", value_name = "TIME", default_value = "10s", value_parser = parse::duration)]
    pub poll_every: Duration,
    /// First wait of the exponential policy
    #[arg(long, env = "OUTHOOK_RETRY_BASE", value_name = "TIME", default_value = "1m", value_parser = parse::duration)]
    pub retry_base: Duration,
    /// Longest wait of the exponential policy
    #[arg(long, env = "OUTHOOK_RETRY_CAP", value_name = "TIME", default_value = "1h", value_parser = parse::duration)]
    pub retry_cap: Duration,
    /// Waits of the stepped policy; there is one more try than there are steps
    #[arg(long, env = "OUTHOOK_RETRY_STEPS", value_name = "TIMES", default_value = "1s,5s,25s,125s,625s")]
    #[arg(value_delimiter = ',', value_parser = parse::duration)]
    pub retry_steps: Vec<Duration>,
    /// Abandon a delivery this long after its event was created
    #[arg(long, env = "OUTHOOK_EXPIRE_AFTER", value_name = "TIME", default_value = "72h", value_parser = parse::duration)]
    pub expire_after: Duration,
    /// Tell the operator once a destination has failed for this long without a success
    #[arg(long, env = "OUTHOOK_FAILING_AFTER", value_name = "TIME", default_value = "5m", value_parser = parse::duration)]
    pub failing_after: Duration,
    /// Disable a destination that has failed for this long without a success [default: never]
    #[arg(long, env = "OUTHOOK_DISABLE_AFTER", value_name = "TIME", value_parser = parse::duration)]
    pub disable_after: Option<Duration>,
    /// Disable a destination that answers 410
    #[arg(long, env = "OUTHOOK_DISABLE_ON_GONE", switch())]
    pub disable_on_gone: bool,
    /// Let a destination have JavaScript that changes each request
    #[arg(long, env = "OUTHOOK_TRANSFORMATIONS", switch())]
    pub transformations: bool,
    /// Keep an event, with its deliveries and attempts, for this long [default: 30d, or 90d with --svix-api]
    #[arg(long, env = "OUTHOOK_RETAIN_FOR", value_name = "TIME", value_parser = parse::duration)]
    pub retain_for: Option<Duration>,
    /// Show a failed delivery, and keep its event, for this long after it failed
    #[arg(long, env = "OUTHOOK_SHOW_FAILED_FOR", value_name = "TIME", default_value = "14d", value_parser = parse::duration)]
    pub show_failed_for: Duration,
    /// Keep an entry of the audit log for this long
    #[arg(long, env = "OUTHOOK_AUDIT_FOR", value_name = "TIME", default_value = "400d", value_parser = parse::duration)]
    pub audit_for: Duration,
    /// How long a leader on PostgreSQL stays one without renewing
    #[arg(long, env = "OUTHOOK_LEASE", value_name = "TIME", default_value = "10s", value_parser = parse::duration)]
    pub lease: Duration,
    /// Sets of teams, each with its own leader; above 1 needs PostgreSQL
    #[arg(long, env = "OUTHOOK_PARTITIONS", value_name = "N", default_value = "1", value_parser = value_parser!(u32).range(1..=256))]
    pub partitions: u32,
    /// The longest wait before a change in spend is checked. Changes nothing above 1s, the usual wait
    #[arg(long, env = "OUTHOOK_SPEND_CHECK_EVERY", value_name = "TIME", default_value = "5m", value_parser = parse::duration)]
    pub spend_check_every: Duration,
}

impl Delivery {
    pub fn schedule(&self) -> Schedule {
        Schedule {
            base: self.retry_base,
            cap: self.retry_cap,
            steps: self.retry_steps.clone(),
            expire_after: self.expire_after,
        }
    }
}
