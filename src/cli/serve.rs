//! `outhook serve`: wires the parts together and runs them until a signal.
use crate::config::{Config, Database, LogFormat};
use crate::dispatch::{self, Dispatcher};
use crate::egress::{self, Egress, Guard};
use crate::health::Health;
use crate::model::format::FormatName;
use crate::model::token::TokenHash;
use crate::open_files::OpenFiles;
use crate::send::{Identity, Sender, Transformer};
use crate::service::{self, Service};
use crate::telemetry::{self, Telemetry};
use crate::{api, chores, console, http, tls};
use anyhow::{Context, Result};
use futures_util::future::try_join_all;
use std::io::Write;
use std::net::SocketAddr;
use std::time::Duration;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;
use url::Url;

const LAST_EXPORT_WITHIN: Duration = Duration::from_secs(1);

const CANNOT_RUN_SCRIPTS: &str = "OUTHOOK_TRANSFORMATIONS: cannot start a confined process for scripts";

pub struct Running {
    pub service: Service,
    pub address: SocketAddr,
    health: Health,
    tasks: Vec<JoinHandle<()>>,
}

pub async fn run(config: Config) -> Result<()> {
    let running = start(config).await?;
    if let Some(token) = running.service.first_operator_token().await? {
        println!("Operator token: {}", token.expose());
        println!("It is shown only this once. If it is lost, `outhook token` makes another.");
    }
    // Nobody may be reading.
    let _ = writeln!(std::io::stdout(), "Listening on http://{}", running.address);
    running.until_stopped().await
}

pub async fn start(config: Config) -> Result<Running> {
    start_logging(&config);
    let database = config.database.location()?.name()?;
    tracing::info!(database, "opening");
    let brand = console::Brand {
        name: config.server.brand.clone(),
        color: config.console.brand_color,
        logo: config.console.logo()?,
    };
    let listen = config.server.listen;
    let cannot_listen = || format!("cannot listen on {listen}; free that port or change OUTHOOK_LISTEN");
    let listener = TcpListener::bind(listen).await.with_context(cannot_listen)?;
    let address = listener.local_addr()?;
    let public_url = config.server.public_url(address);

    tokio::task::spawn_blocking(tls::warm_up);
    let health = Health::new(Telemetry::from_env);
    let sender = sender(&config, &public_url).await?;
    let settings = service_settings(&config, public_url.clone())?;
    let store = config.database.open().await?;
    let service = Service::new(store.clone(), sender.clone(), settings, health.clone());

    let stop = stop_on_signal()?;
    tracing::info!(node = health.node(), version = env!("CARGO_PKG_VERSION"), %address, "starting");
    let chores =
        chores::run(store.clone(), chore_settings(&config, public_url), health.clone(), stop.clone());
    let dispatcher = Dispatcher::new(&store, sender, health.clone(), dispatch_settings(&config));
    let console = console::router(service.clone(), &brand, &config.console.frame_ancestors);
    let mut router = api::v1::router(service.clone()).merge(console);
    if config.server.svix_api {
        router = router.merge(api::svix::router(service.clone()));
    }
    tracing::trace!(?router, "the routes that are served");
    let prefix = service.settings().path_prefix().to_owned();
    let tasks = vec![
        dispatcher.start(stop.clone())?,
        tokio::spawn(chores),
        tokio::spawn(http::serve(listener, router, prefix, OpenFiles::raise().incoming as u32, stop)),
    ];
    tokio::spawn(service.clone().export_metrics());
    Ok(Running { service, address, health, tasks })
}

/// The operations alone, with nothing listening or being sent.
pub async fn open_service(config: &Config, database: &Database) -> Result<Service> {
    let public_url = config.server.public_url(config.server.listen);
    let sender = sender(config, &public_url).await?;
    let settings = service_settings(config, public_url)?;
    Ok(Service::new(database.open().await?, sender, settings, Health::new(|_| Telemetry::default())))
}

impl Running {
    pub async fn until_stopped(self) -> Result<()> {
        try_join_all(self.tasks).await.context("a part of the server failed")?;
        let exported = telemetry::detached(move || self.health.telemetry().shut_down());
        tokio::time::timeout(LAST_EXPORT_WITHIN, exported).await.ok();
        tracing::info!("stopped");
        Ok(())
    }
}

fn stop_on_signal() -> Result<CancellationToken> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let stop = CancellationToken::new();
    let stopping = stop.clone();
    tokio::spawn(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        tracing::info!("stopping once the requests in flight have ended");
        stopping.cancel();
        // A second Ctrl-C means now. What is in flight stays pending.
        interrupt.recv().await;
        crate::store::finish_cancel_requests().await;
        std::process::exit(130);
    });
    Ok(stop)
}

fn start_logging(config: &Config) {
    // Libraries may log URLs and statements' parameters at their lower levels.
    let filter = Targets::new()
        .with_default(LevelFilter::ERROR.min(config.server.log))
        .with_target("outhook", config.server.log);
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .with_target(false)
        .log_internal_errors(false);
    let lines = match config.server.log_format {
        LogFormat::Text => lines.boxed(),
        LogFormat::Json => lines.json().flatten_event(true).with_span_list(false).boxed(),
    };
    tracing_subscriber::registry().with(lines).with(filter).init();
}

async fn sender(config: &Config, public_url: &Url) -> Result<Sender> {
    let network = config.network.clone();
    let settings = egress::Settings {
        guard: Guard {
            allow: network.allow_networks,
            deny: network.deny_networks,
            operator_allow: network.operator_allow_networks,
        },
        connect_to: network.connect_to,
        dns_servers: network.dns_servers,
        connect_timeout: network.connect_timeout,
        request_timeout: network.request_timeout,
        deadline: network.delivery_deadline,
        most_idle: OpenFiles::raise().idle,
    };
    let roots = tls::roots(config.database.ca_file.as_deref()).context("OUTHOOK_CA_FILE")?;
    let identity = Identity::new(&config.server.brand, &config.server.header_prefix, public_url);
    let transformer = match config.delivery.transformations {
        true => Some(
            Transformer::start(&config.server.header_prefix, OpenFiles::raise().children)
                .await
                .context(CANNOT_RUN_SCRIPTS)?,
        ),
        false => None,
    };
    Ok(Sender::new(
        identity,
        transformer,
        Egress::new(settings, roots, config.network.proxy()?),
        config.aws.sts()?,
        config.delivery.partitions,
    ))
}

fn service_settings(config: &Config, public_url: Url) -> Result<service::Settings> {
    let server = &config.server;
    Ok(service::Settings {
        operator_token: server.operator_token()?.map(|token| TokenHash::of(token.expose())),
        public_url,
        login_url: server.login_url.clone(),
        brand: server.brand.clone(),
        languages: config.console.languages.clone(),
        default_format: server.default_format.unwrap_or(FormatName::STANDARD),
        portal_format: server.default_format.unwrap_or(FormatName::SVIX),
        header_prefix: server.header_prefix.clone(),
        max_destinations: server.max_destinations.into(),
        allow_http: config.network.allow_http,
        transformations: config.delivery.transformations,
        show_failed_for: config.delivery.show_failed_for,
        retain_for: config.retain_for(),
        schedule: config.delivery.schedule(),
        request_timeout: config.network.request_timeout,
        most_waiting_pulls: OpenFiles::raise().incoming / 2,
    })
}

fn dispatch_settings(config: &Config) -> dispatch::Settings {
    let delivery = &config.delivery;
    dispatch::Settings {
        most_requests: OpenFiles::raise().requests,
        workers: delivery.workers.into(),
        claim_size: delivery.claim_size.into(),
        poll_every: delivery.poll_every,
        delivery_deadline: config.network.delivery_deadline,
        lease: delivery.lease,
        partitions: delivery.partitions,
        policy: dispatch::Policy {
            schedule: delivery.schedule(),
            disable_on_gone: delivery.disable_on_gone,
            disable_after: delivery.disable_after,
        },
    }
}

fn chore_settings(config: &Config, public_url: Url) -> chores::Settings {
    let delivery = &config.delivery;
    chores::Settings {
        public_url,
        schedule: delivery.schedule(),
        failing_after: delivery.failing_after,
        retain_for: config.retain_for(),
        show_failed_for: delivery.show_failed_for,
        audit_for: delivery.audit_for,
        spend_check_every: delivery.spend_check_every,
    }
}
