//! The schemas of enforced types: the present ones, and past ones for as long as an entry of the inbox may name them.
//! An ID stands for one text for ever, so only the list of present ones can go stale.
use super::db::walk::{Rows, Walks};
use super::db::{Tx, params};
use super::filters::Data;
use super::{Error, Result, Store};
use crate::model::fair_share::Share;
use crate::model::id::TeamId;
use crate::model::schema::{Mismatch, Schema};
use crate::model::time::Time;
use crate::mutex::Mutex;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;
use tokio::sync::{OnceCell, Semaphore};

const CACHED_BYTES: usize = 128 << 20;
const COMPILED_AT_ONCE: usize = 2;

pub(super) type SchemaId = i64;

/// The present schemas, as one snapshot had them.
#[derive(Default)]
pub(super) struct Enforced {
    pub version: i64,
    pub by_type: HashMap<String, SchemaId>,
}

type Compiled = Result<Arc<Schema>, Mismatch>;

pub(super) struct Schemas {
    enforced: Mutex<Arc<Enforced>>,
    /// When the latest read of them began. It is held during the next.
    read_at: tokio::sync::Mutex<Option<Instant>>,
    compiled: Mutex<HashMap<SchemaId, Arc<OnceCell<Compiled>>>>,
    compiling: Arc<Semaphore>,
}

impl Default for Schemas {
    fn default() -> Self {
        Self {
            enforced: Mutex::default(),
            read_at: None.into(),
            compiled: Mutex::default(),
            compiling: Semaphore::new(COMPILED_AT_ONCE).into(),
        }
    }
}

impl Schemas {
    /// They may be out of date.
    pub fn at_hand(&self) -> Arc<Enforced> {
        self.enforced.lock().clone()
    }

    /// Lets go of any that do not fit beside a new one.
    fn make_room(&self, weight: usize) {
        let weigh =
            |cell: &OnceCell<Compiled>| cell.get().map(|it| it.as_ref().map_or(0, |schema| schema.weight));
        let mut compiled = self.compiled.lock();
        let mut total = weight + compiled.values().filter_map(|cell| weigh(cell)).sum::<usize>();
        let _freed_once_unlocked = Vec::from_iter(compiled.extract_if(|_, cell| {
            weigh(cell)
                .filter(|_| total > CACHED_BYTES)
                .inspect(|freed| total = total.saturating_sub(*freed))
                .is_some()
        }));
        drop(compiled);
    }
}

impl Store {
    /// As they were at some moment after this call began. Callers that come together share a read.
    pub(super) async fn enforced_now(&self) -> Result<Arc<Enforced>> {
        let asked_at = Instant::now();
        let mut read_at = self.schemas.read_at.lock().await;
        if *read_at <= Some(asked_at) {
            let read = "SELECT schemas_version, event_type, enforced.id FROM outhook.installation
                LEFT JOIN outhook.enforced_schemas AS enforced ON schemas_version != $1 AND replaced_at IS NULL";
            let (known, began_at) = (self.schemas.at_hand().version, Instant::now());
            let rows: Vec<(i64, Option<String>, Option<SchemaId>)> =
                self.db.all(read, params![known]).await?;
            if let Some(version) = rows.first().map(|row| row.0).filter(|version| *version != known) {
                let by_type = rows.into_iter().filter_map(|(_, name, id)| name.zip(id)).collect();
                *self.schemas.enforced.lock() = Enforced { version, by_type }.into();
            }
            *read_at = Some(began_at);
        }
        Ok(self.schemas.at_hand())
    }

    /// Nothing matches a schema that is lost or damaged.
    pub(super) async fn mismatch(
        &self,
        team: TeamId,
        id: SchemaId,
        data: Data,
        room: Option<Share>,
    ) -> Result<Option<Mismatch>> {
        let cell = self.schemas.compiled.lock().entry(id).or_default().clone();
        // Few calls compile, and the rest need not carry that future.
        match cell.get_or_try_init(|| Box::pin(self.compile(id))).await?.clone() {
            Ok(schema) => self.judge.mismatch(team, schema, data, room).await,
            Err(unusable) => {
                self.schemas.compiled.lock().remove(&id);
                Ok(Some(unusable))
            }
        }
    }

    async fn compile(&self, id: SchemaId) -> Result<Compiled> {
        let turn = self.schemas.compiling.clone().acquire_owned().await;
        let read = "SELECT json_schema FROM outhook.enforced_schemas WHERE id = $1";
        let text: Option<String> = self.db.optional(read, params![id]).await?;
        let schemas = self.schemas.clone();
        let compile = move || {
            let _turn = turn;
            let schema = Schema::compile(&text.ok_or("it is no longer kept")?)?;
            schemas.make_room(schema.weight);
            Ok::<_, String>(Arc::new(schema))
        };
        let compiled = tokio::task::spawn_blocking(compile).await.or(Err(Error::Overloaded))?;
        Ok(compiled.map_err(|fault| Mismatch::of_the_whole(format!("the schema cannot be used: {fault}"))))
    }

    /// One step of deleting those that were replaced before then.
    pub async fn delete_past_schemas(&self, walks: &mut Walks, before: Time) -> Result<bool> {
        let rows = Rows {
            table: "enforced_schemas",
            key: "id",
            condition: "replaced_at < $3 AND (SELECT 1 FROM outhook.inbox WHERE schema_id = old.id LIMIT 1) IS NULL",
            order: "replaced_at",
            bytes: "octet_length(json_schema)",
        };
        walks.delete(self, rows, params![before]).await
    }
}

impl Tx {
    /// Has each of these types held to its schema from now on, or to none. The caller has locked the installation.
    pub(super) async fn enforce(&mut self, changes: Vec<(&str, Option<&str>)>, now: Time) -> Result<()> {
        if changes.is_empty() {
            return Ok(());
        }
        // A count could come round again after a restore.
        let fresh = || rand::random_range(1..i64::MAX);
        let replace = "UPDATE outhook.enforced_schemas SET replaced_at = $2 WHERE event_type = $1 AND replaced_at IS NULL";
        self.execute_each(replace, changes.iter().map(|&(name, _)| params![name, now]).collect()).await?;
        let add = "INSERT INTO outhook.enforced_schemas (id, event_type, json_schema) VALUES ($1, $2, $3)";
        let rows = changes.iter().filter_map(|&(name, schema)| Some(params![fresh(), name, schema?]));
        self.execute_each(add, rows.collect()).await?;
        self.execute("UPDATE outhook.installation SET schemas_version = $1", params![fresh()]).await.map(drop)
    }
}
