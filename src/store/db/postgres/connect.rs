//! Opening one connection, to whichever of several hosts and addresses takes writes.
use super::cancel::{Address, Canceller};
use super::errors::describe;
use super::session::Session;
use super::settings::{Host, Settings};
use crate::store::{Error, Result};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt, TryFutureExt};
use std::sync::Once;
use std::time::Duration;
use tokio::time::{Instant, timeout_at};
use tokio_postgres::Config;
use tokio_postgres::config::SslMode;
use tokio_postgres::error::SqlState;
use tokio_util::task::AbortOnDropHandle;

/// How long an attempt runs alone before the next one starts beside it.
const HEAD_START: Duration = Duration::from_millis(250);
/// How long a read-only server waits for a better one, however long `connect_timeout` is.
const READ_ONLY_WAIT: Duration = Duration::from_secs(3);

/// Races the attempts in order. One that is read-only wins if `takes_any`, or if the others fail or are slow.
pub async fn first_writable<T>(
    attempts: Vec<impl Future<Output = Result<(Session, T)>>>,
    takes_any: bool,
) -> Result<(Session, T)> {
    let (mut waiting, mut running) = (attempts.into_iter(), FuturesUnordered::new());
    let (mut read_only, mut causes) = (None, Vec::new());
    let started = Instant::now();
    loop {
        running.extend(waiting.next());
        match tokio::time::timeout(HEAD_START, running.next()).await {
            Ok(Some(Ok(found))) if takes_any || !found.0.defaults.is_read_only => return Ok(found),
            Ok(Some(Ok(found))) => read_only = read_only.or(Some(found)),
            Ok(Some(Err(Error::Unavailable(cause)))) if causes.contains(&cause) => {}
            Ok(Some(Err(Error::Unavailable(cause)))) => causes.push(cause),
            Ok(Some(Err(error))) => return Err(error),
            Ok(None) => return read_only.ok_or_else(|| Error::Unavailable(causes.join("; "))),
            Err(_) => {}
        }
        if let Some(found) = read_only.take_if(|_| started.elapsed() > READ_ONLY_WAIT) {
            return Ok(found);
        }
    }
}

/// The timeout covers everything from the name's look-up to the first answer to a statement.
pub async fn to_host(settings: &Settings, host: &Host, takes_any: bool) -> Result<Session> {
    let deadline = Instant::now() + settings.connect_timeout;
    let session = async {
        let addresses = before(deadline, resolve(host)).await?.into_iter();
        let attempts = addresses.map(|address| {
            before(deadline, to_address(settings, host, address)).map_ok(|session| (session, ()))
        });
        Ok(first_writable(attempts.collect(), takes_any).await?.0)
    };
    session.await.map_err(|error| match error {
        Error::Unavailable(cause) if settings.hosts.len() > 1 => {
            Error::Unavailable(format!("{} port {}: {cause}", host.name, host.port))
        }
        error => error,
    })
}

async fn before<T>(deadline: Instant, step: impl Future<Output = Result<T>>) -> Result<T> {
    let late = |_| Error::Unavailable("it did not answer in time while connecting".into());
    timeout_at(deadline, step).await.map_err(late)?
}

async fn resolve(host: &Host) -> Result<Vec<Address>> {
    match host.address {
        Some(address) => Ok(vec![Address::Tcp((address, host.port).into())]),
        None if host.name.starts_with('/') => {
            Ok(vec![Address::Unix(format!("{}/.s.PGSQL.{}", host.name, host.port).into())])
        }
        None => match tokio::net::lookup_host((&*host.name, host.port)).await {
            Ok(addresses) => Ok(addresses.map(Address::Tcp).collect()),
            Err(error) => Err(Error::Unavailable(format!("cannot look up its host: {error}"))),
        },
    }
}

async fn to_address(settings: &Settings, host: &Host, address: Address) -> Result<Session> {
    let mut config = settings.driver.clone();
    config.host(&host.name).port(host.port);
    if let Some(password) = &host.password {
        config.password(password);
    }
    let modes = match address {
        Address::Tcp(address) => {
            config.hostaddr(address.ip());
            settings.tls.attempts
        }
        Address::Unix(_) => &[SslMode::Disable],
    };
    let mut causes = Vec::new();
    for &mode in modes {
        match Config::connect(config.ssl_mode(mode), settings.tls.connector.clone()).await {
            Ok((client, connection)) => {
                if let (SslMode::Disable, Some(cause)) = (mode, causes.first()) {
                    static ONCE: Once = Once::new();
                    ONCE.call_once(
                        || tracing::warn!(%cause, "sslmode=prefer: going to PostgreSQL without TLS"),
                    );
                }
                let driver = AbortOnDropHandle::new(tokio::spawn(connection.map(drop)));
                let tls = settings.tls.connector.clone();
                let canceller = Canceller { address, host: host.name.clone(), tls };
                return Session::start(client, driver, canceller).await;
            }
            Err(error) => {
                causes.push(describe(&error));
                if !may_depend_on_tls(&error) {
                    break;
                }
            }
        }
    }
    causes.dedup();
    Err(Error::Unavailable(causes.join("; ")))
}

/// A failed handshake, or a refusal by `pg_hba.conf` or by a pooler. A wrong password is not sent again in the clear.
fn may_depend_on_tls(error: &tokio_postgres::Error) -> bool {
    error.code().is_none_or(|code| {
        [SqlState::INVALID_AUTHORIZATION_SPECIFICATION, SqlState::PROTOCOL_VIOLATION].contains(code)
    })
}
