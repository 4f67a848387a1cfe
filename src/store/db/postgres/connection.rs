//! Running statements on a connection from the pool.
use super::Sessions;
use super::failover::Hosts;
use super::session::{BEGIN_AND_SHOW_DEFAULTS, Defaults, Session};
use super::silent::marked;
use super::types::typed;
use crate::store::db::{Row, Value};
use crate::store::{Error, Result};
use bytes::Bytes;
use deadpool::managed::Object;
use futures_util::future::{join3, try_join_all};
use futures_util::{FutureExt, SinkExt, future::BoxFuture};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};
use tokio_postgres::Client;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{ToSql, Type};

/// A reload of the server's configuration changes the defaults of open connections.
const DEFAULTS_TRUSTED_FOR: Duration = Duration::from_secs(1);

type Answer<T> = Result<T, tokio_postgres::Error>;
type Parameters<'a> = [(&'a (dyn ToSql + Sync), Type)];
type Statement<T> = for<'a> fn(&'a Client, &'a str, &'a Parameters<'a>) -> BoxFuture<'a, Answer<T>>;

pub struct Connection {
    session: Option<Object<Sessions>>,
    hosts: Arc<Hosts>,
    timeout: Duration,
    pub in_transaction: bool,
    /// A statement was sent and its answer not read, so the connection is of no use to anyone else.
    is_busy: AtomicBool,
    /// It was opened on a server that took writes, and has found that this no longer does.
    is_demoted: bool,
}

impl Connection {
    pub(super) fn new(session: Object<Sessions>, hosts: Arc<Hosts>, timeout: Duration) -> Self {
        let session = Some(session);
        Self { session, hosts, timeout, in_transaction: false, is_busy: false.into(), is_demoted: false }
    }

    pub async fn query(&mut self, sql: &str, params: &[Value]) -> Result<Vec<Row>> {
        let rows =
            self.run(|client, sql, params| client.query_typed(sql, params).boxed(), sql, params).await?;
        let cells = |row: &tokio_postgres::Row| (0..row.len()).map(|column| row.try_get(column)).collect();
        Ok(rows.iter().map(|row| Result::map(cells(row), Row::new)).collect::<Answer<_>>()?)
    }

    pub async fn execute(&mut self, sql: &str, params: &[Value]) -> Result<u64> {
        self.run(|client, sql, params| client.execute_typed(sql, params).boxed(), sql, params).await
    }

    /// Only inside a transaction, which keeps a pooler on the server where the statement was prepared.
    pub async fn execute_each(&mut self, sql: &str, sets: &[Vec<Value>]) -> Result<Vec<u64>> {
        let sql = &marked(sql);
        let types: Vec<_> = sets.iter().take(1).flatten().map(|value| typed(value).1).collect();
        let sets: Vec<Vec<_>> =
            sets.iter().map(|set| set.iter().map(|value| typed(value).0).collect()).collect();
        let answer = self.exchange(self.client().prepare_typed(sql, &types)).await?;
        let statement = self.note_refusal(answer)?;
        let mut executions = Vec::new();
        for set in &sets {
            executions.push(self.client().execute(&statement, set));
        }
        let answer = self.exchange(try_join_all(executions)).await?;
        self.note_refusal(answer)
    }

    /// Runs `COPY … FROM STDIN`. Like [`Self::execute_each`], only inside a transaction.
    pub async fn copy_in(&mut self, sql: &str, data: Bytes) -> Result<u64> {
        let copy = async {
            let mut sink = std::pin::pin!(self.client().copy_in::<_, Bytes>(marked(sql).as_str()).await?);
            sink.send(data).await?;
            sink.finish().await
        };
        let answer = self.exchange(copy).await?;
        self.note_refusal(answer)
    }

    pub async fn script(&mut self, sql: &str) -> Result<()> {
        let sent_at = Instant::now();
        let answer = self.exchange(self.client().batch_execute(&marked(sql))).await?;
        self.hosts.note_round_trip(sent_at.elapsed());
        self.note_refusal(answer)
    }

    pub async fn commit(mut self) -> Result<()> {
        self.script("COMMIT").await?;
        self.in_transaction = false;
        Ok(())
    }

    /// Runs one statement at READ COMMITTED, in one round trip.
    async fn run<T>(&mut self, statement: Statement<T>, sql: &str, params: &[Value]) -> Result<T> {
        let (sql, params): (_, Vec<_>) = (&marked(sql), params.iter().map(typed).collect());
        let is_fresh = self.session().defaults.seen_at.elapsed() < DEFAULTS_TRUSTED_FOR;
        let can_go_alone = || is_fresh && self.hosts.defaults_to_read_committed() && !has_subquery(sql);
        if self.in_transaction || can_go_alone() {
            let answer = self.exchange(statement(self.client(), sql, &params)).await?;
            if self.in_transaction || !has_code(&answer, &SqlState::T_R_SERIALIZATION_FAILURE) {
                return self.note_refusal(answer);
            }
            // The default has just changed. Nothing was written, so the statement can run again.
        }
        // The driver sends each request when it is first polled, without waiting for the one before.
        let (client, begin) = (self.client(), marked(BEGIN_AND_SHOW_DEFAULTS));
        let begin = client.simple_query(&begin);
        let pipeline = join3(begin, statement(client, sql, &params), client.batch_execute("COMMIT"));
        let (begun, answer, committed) = self.exchange(pipeline).await?;
        self.note_defaults(Defaults::read(&begun?)?);
        self.note_refusal(answer.and_then(|value| committed.map(|()| value)))
    }

    fn note_defaults(&mut self, defaults: Defaults) {
        self.hosts.note_isolation(defaults);
        if defaults.is_read_only {
            self.note_read_only();
        }
        self.session().defaults = defaults;
    }

    fn note_refusal<T>(&mut self, answer: Answer<T>) -> Result<T> {
        if has_code(&answer, &SqlState::READ_ONLY_SQL_TRANSACTION) {
            self.note_read_only();
        }
        Ok(answer?)
    }

    fn note_read_only(&mut self) {
        let Session { defaults, generation, .. } = *self.session();
        if !defaults.is_read_only {
            self.is_demoted = true;
            self.hosts.retire(generation);
        }
    }

    fn session(&mut self) -> &mut Session {
        self.session.as_mut().expect("held until dropped")
    }

    fn client(&self) -> &Client {
        &self.session.as_ref().expect("held until dropped").client
    }

    /// One round trip to the server. If it times out or is dropped, the connection stays busy.
    async fn exchange<T>(&self, answer: impl Future<Output = T>) -> Result<T> {
        self.is_busy.store(true, Relaxed);
        let answer = tokio::time::timeout(self.timeout, answer).await;
        let answer = answer.map_err(|_| Error::TimedOut("it did not answer in time".into()))?;
        self.is_busy.store(false, Relaxed);
        Ok(answer)
    }
}

/// Subqueries multiply the planner's guesses. It then takes up to a second to compile a statement that reads no row, and
/// only a transaction can tell it not to. Outhook's functions say so themselves.
fn has_subquery(sql: &str) -> bool {
    sql.match_indices("SELECT").any(|(at, _)| sql[..at].trim_end().ends_with('('))
}

fn has_code<T>(answer: &Answer<T>, code: &SqlState) -> bool {
    answer.as_ref().is_err_and(|error| error.code() == Some(code))
}

impl Drop for Connection {
    fn drop(&mut self) {
        let Some(session) = self.session.take() else { return };
        if self.is_busy.load(Relaxed) {
            // A server does not notice a closed socket until its statement ends, which a lock may put off for ever.
            super::cancel::cancel_and_close(Object::take(session), self.hosts.clone());
        } else if self.is_demoted {
            tokio::spawn(Object::take(session).close_through_pooler());
        } else if self.in_transaction {
            let timeout = self.timeout;
            tokio::spawn(async move {
                let rollback = tokio::time::timeout(timeout, session.client.batch_execute("ROLLBACK"));
                if !matches!(rollback.await, Ok(Ok(()))) {
                    drop(Object::take(session));
                }
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::store::db::{Db, postgres::Database};

    #[tokio::test]
    async fn no_statement_with_a_subquery_is_compiled() {
        let url = std::env::var("OUTHOOK_TEST_POSTGRES").expect("scripts/test sets it");
        let db = Db::Postgres(Database::new(&url.as_str().into(), None).unwrap());
        for _ in 0..3 {
            let jit: String = db.one("SELECT (\n SELECT current_setting('jit'))", Vec::new()).await.unwrap();
            assert_eq!(jit, "off");
        }
    }
}
