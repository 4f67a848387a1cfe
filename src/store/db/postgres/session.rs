//! An open connection, and what its server's defaults were when it last looked.
use super::cancel::Canceller;
use super::errors::describe;
use crate::store::{Error, Result};
use std::time::{Duration, Instant};
use tokio_postgres::{Client, SimpleQueryMessage};
use tokio_util::task::AbortOnDropHandle;

const GOODBYE_TIMEOUT: Duration = Duration::from_secs(3);
/// Opens a transaction, and gives the row that [`Defaults::read`] takes.
pub const BEGIN_AND_SHOW_DEFAULTS: &str = "BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL idle_in_transaction_session_timeout = '5s'; SET LOCAL jit = off;
    SELECT current_setting('transaction_read_only'), current_setting('default_transaction_isolation'),
        current_setting('server_encoding')";

pub struct Session {
    pub client: Client,
    pub canceller: Box<Canceller>,
    pub defaults: Defaults,
    /// See [`super::failover`].
    pub generation: u64,
    driver: AbortOnDropHandle<()>,
}

impl Session {
    pub async fn start(client: Client, driver: AbortOnDropHandle<()>, canceller: Canceller) -> Result<Self> {
        let reply = client.simple_query(&format!("{BEGIN_AND_SHOW_DEFAULTS}; COMMIT")).await;
        let defaults = Defaults::read(&reply.map_err(|error| Error::Unavailable(describe(&error)))?)?;
        Ok(Self { client, canceller: canceller.into(), defaults, generation: 0, driver })
    }

    /// Leaves in the middle of a transaction, which makes a pooler close its own connection to the server too.
    /// It would otherwise keep that for an hour, and with it a demoted server or a default since reset.
    /// Tells whether that connection was an old one, in which case a pooler may hold more like it.
    pub async fn close_through_pooler(self) -> bool {
        const BEGIN_AND_FIND_IF_OLD: &str = "BEGIN ISOLATION LEVEL READ COMMITTED;
            SELECT FROM pg_stat_get_activity(pg_backend_pid()) WHERE backend_start < now() - interval '1s'";
        let Self { client, driver, .. } = self;
        let goodbye = async move {
            let reply = client.simple_query(BEGIN_AND_FIND_IF_OLD).await.unwrap_or_default();
            drop(client);
            driver.await.ok();
            reply.iter().any(|message| matches!(message, SimpleQueryMessage::Row(_)))
        };
        tokio::time::timeout(GOODBYE_TIMEOUT, goodbye).await.unwrap_or(false)
    }
}

#[derive(Clone, Copy)]
pub struct Defaults {
    pub is_read_only: bool,
    pub is_read_committed: bool,
    pub seen_at: Instant,
}

impl Defaults {
    pub fn read(reply: &[SimpleQueryMessage]) -> Result<Self> {
        let setting = |column: usize| {
            let value = reply.iter().find_map(|message| match message {
                SimpleQueryMessage::Row(row) => row.try_get(column).ok()?,
                _ => None,
            });
            value.ok_or_else(|| Error::Unavailable("it did not show its settings".into()))
        };
        match setting(2)? {
            // SQL_ASCII converts nothing, so UTF-8 comes back as it went in.
            "UTF8" | "SQL_ASCII" => Ok(Self {
                is_read_only: setting(0)? == "on",
                is_read_committed: setting(1)? == "read committed",
                seen_at: Instant::now(),
            }),
            encoding => Err(Error::Setup(format!(
                "the database's encoding is {encoding}, which cannot hold every event and reply; point \
                 OUTHOOK_DATABASE_URL at one made with: CREATE DATABASE outhook ENCODING 'UTF8' LOCALE 'C' \
                 TEMPLATE template0"
            ))),
        }
    }
}
