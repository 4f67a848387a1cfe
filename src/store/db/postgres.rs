//! PostgreSQL, used as PgBouncer's transaction mode allows: nothing outlives a transaction, so there are
//! no session settings and no statements kept prepared. Hot paths keep their plans in PL/pgSQL functions.
use super::{Cell, Row, Value, postgres_tls};
use crate::store::{Error, Result};
use deadpool_postgres::{Manager, Object, Pool, PoolError, Runtime, TimeoutType};
use futures_util::future::try_join_all;
use secrecy::{ExposeSecret, SecretString};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{FromSql, ToSql, Type};
use tokio_postgres_rustls::MakeRustlsConnect;

const CONNECTIONS: usize = 8;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(10);
/// The timeouts free the locks of a process that freezes in the middle.
pub const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL idle_in_transaction_session_timeout = '5s'; SET LOCAL lock_timeout = '5s'; SET LOCAL jit = off";

#[derive(Clone)]
pub struct Database {
    settings: Arc<(tokio_postgres::Config, MakeRustlsConnect)>,
    pool: Pool,
    timeout: Duration,
}

impl Database {
    pub fn new(url: &SecretString, ca_file: Option<&Path>) -> Result<Self> {
        let (url, tls) = postgres_tls::split(url.expose_secret(), ca_file)?;
        let malformed =
            |error| Error::Setup(format!("OUTHOOK_DATABASE_URL is malformed: {}", causes(&error)));
        let mut config: tokio_postgres::Config = url.parse().map_err(malformed)?;
        if config.get_application_name().is_none() {
            config.application_name("outhook");
        }
        Ok(Self::with(Arc::new((config, tls)), CONNECTIONS, STATEMENT_TIMEOUT))
    }

    pub fn reserve(&self, connections: usize, timeout: Duration) -> Self {
        Self::with(self.settings.clone(), connections, timeout)
    }

    fn with(
        settings: Arc<(tokio_postgres::Config, MakeRustlsConnect)>,
        size: usize,
        timeout: Duration,
    ) -> Self {
        let pool = Pool::builder(Manager::new(settings.0.clone(), settings.1.clone()))
            .max_size(size)
            .runtime(Runtime::Tokio1)
            .wait_timeout(Some(CONNECT_TIMEOUT.min(timeout)))
            .create_timeout(Some(CONNECT_TIMEOUT))
            .build()
            .expect("the pool has a runtime for its timeouts");
        Self { settings, pool, timeout }
    }

    pub async fn connection(&self) -> Result<Connection> {
        let client = self.pool.get().await.map_err(|error| match error {
            PoolError::Timeout(TimeoutType::Wait) => Error::Unavailable("no connection came free".into()),
            PoolError::Backend(error) => Error::Unavailable(causes(&error)),
            error => Error::Unavailable(error.to_string()),
        })?;
        let (tls, timeout) = (self.settings.1.clone(), self.timeout);
        Ok(Connection { client: Some(client), tls, timeout, in_transaction: false, busy: false })
    }
}

pub struct Connection {
    client: Option<Object>,
    tls: MakeRustlsConnect,
    timeout: Duration,
    in_transaction: bool,
    /// A statement was sent and its answer not read, so the connection is of no use to anyone else.
    busy: bool,
}

impl Connection {
    pub fn for_transaction(mut self) -> Self {
        self.in_transaction = true;
        self
    }

    pub async fn query(&mut self, sql: &str, params: &[Value]) -> Result<Vec<Row>> {
        let params: Vec<_> = params.iter().map(typed).collect();
        let (client, turn) = self.start();
        let rows = turn.finish(client.query_typed(sql, &params)).await?;
        let cells = |row: &tokio_postgres::Row| (0..row.len()).map(|column| row.try_get(column)).collect();
        Ok(rows
            .iter()
            .map(|row| Result::map(cells(row), Row::new))
            .collect::<Result<_, tokio_postgres::Error>>()?)
    }

    pub async fn execute(&mut self, sql: &str, params: &[Value]) -> Result<u64> {
        let params: Vec<_> = params.iter().map(typed).collect();
        let (client, turn) = self.start();
        turn.finish(client.execute_typed(sql, &params)).await
    }

    /// Only inside a transaction, which keeps a pooler on the server where the statement was prepared.
    pub async fn execute_each(&mut self, sql: &str, sets: &[Vec<Value>]) -> Result<Vec<u64>> {
        let types: Vec<_> = sets.iter().take(1).flatten().map(|value| typed(value).1).collect();
        let sets: Vec<Vec<_>> =
            sets.iter().map(|set| set.iter().map(|value| typed(value).0).collect()).collect();
        let (client, turn) = self.start();
        let statement = turn.finish(client.prepare_typed(sql, &types)).await?;
        let (client, turn) = self.start();
        let mut executions = Vec::new();
        for set in &sets {
            executions.push(client.execute(&statement, set));
        }
        turn.finish(try_join_all(executions)).await
    }

    pub async fn script(&mut self, sql: &str) -> Result<()> {
        let (client, turn) = self.start();
        turn.finish(client.batch_execute(sql)).await
    }

    pub async fn commit(mut self) -> Result<()> {
        self.script("COMMIT").await?;
        self.in_transaction = false;
        Ok(())
    }

    fn start(&mut self) -> (&tokio_postgres::Client, Turn<'_>) {
        self.busy = true;
        (
            self.client.as_ref().expect("held until dropped"),
            Turn { busy: &mut self.busy, timeout: self.timeout },
        )
    }
}

/// One exchange with the server.
struct Turn<'a> {
    busy: &'a mut bool,
    timeout: Duration,
}

impl Turn<'_> {
    async fn finish<T>(self, answer: impl Future<Output = Result<T, tokio_postgres::Error>>) -> Result<T> {
        let answer = tokio::time::timeout(self.timeout, answer).await;
        let answer = answer.map_err(|_| Error::Unavailable("it did not answer in time".into()))?;
        *self.busy = false;
        Ok(answer?)
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        let Some(client) = self.client.take() else { return };
        if self.busy {
            // A server does not notice a closed socket until its statement ends, which a lock may put off for ever.
            let (client, tls) = (Object::take(client), self.tls.clone());
            tokio::spawn(async move {
                tokio::time::timeout(CONNECT_TIMEOUT, client.cancel_token().cancel_query(tls)).await
            });
        } else if self.in_transaction {
            let timeout = self.timeout;
            tokio::spawn(async move {
                if !matches!(
                    tokio::time::timeout(timeout, client.batch_execute("ROLLBACK")).await,
                    Ok(Ok(()))
                ) {
                    drop(Object::take(client));
                }
            });
        }
    }
}

fn typed(value: &Value) -> (&(dyn ToSql + Sync), Type) {
    match value {
        Value::Bool(value) => (value, Type::BOOL),
        Value::Int(value) => (value, Type::INT8),
        Value::Text(value) => (value, Type::TEXT),
        Value::Bytes(value) => (value, Type::BYTEA),
        Value::Ints(values) => (values, Type::INT8_ARRAY),
        Value::Texts(values) => (values, Type::TEXT_ARRAY),
    }
}

type DecodeError = Box<dyn std::error::Error + Send + Sync>;

impl<'a> FromSql<'a> for Cell {
    fn from_sql(kind: &Type, raw: &'a [u8]) -> Result<Self, DecodeError> {
        Ok(match *kind {
            Type::BOOL => Self::Int(bool::from_sql(kind, raw)?.into()),
            Type::INT4 => Self::Int(i32::from_sql(kind, raw)?.into()),
            Type::INT8 => Self::Int(i64::from_sql(kind, raw)?),
            _ => Self::Bytes(raw.into()),
        })
    }

    fn from_sql_null(_: &Type) -> Result<Self, DecodeError> {
        Ok(Self::Null)
    }

    /// `sum` yields a numeric, which has to be cast to BIGINT.
    fn accepts(kind: &Type) -> bool {
        matches!(*kind, Type::BOOL | Type::INT4 | Type::INT8 | Type::TEXT | Type::BYTEA)
    }
}

/// The server's own message leaves out its detail, which quotes the values of a row.
fn causes(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), std::error::Error::source(error)) {
        (Some(refusal), _) => refusal.message().into(),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        let is_io = std::error::Error::source(&error).is_some_and(|cause| cause.is::<std::io::Error>());
        match error.code().map(SqlState::code) {
            Some("23505") => Self::Duplicate,
            Some("55P03" | "40001" | "40P01") => Self::Contended,
            // Connection, transaction state (a standby, a timeout), resources, shutdown, and system errors.
            Some(code) if ["08", "25", "53", "57", "58"].iter().any(|class| code.starts_with(class)) => {
                Self::Unavailable(causes(&error))
            }
            None if is_io || error.is_closed() => Self::Unavailable(causes(&error)),
            _ => Self::Failed(causes(&error)),
        }
    }
}
