//! Going through any number of rows in short transactions. All long work is done this way.
//!
//! A walk reads a page of rows with what each weighs, and changes them a step at a time. Pages and steps size themselves
//! by the time that they take, and one that times out is halved. A page may be stale by its last step, so each step
//! checks again, under [its locks](crate::store::queue::locks), whatever it relies on.
use super::step_size::StepSize;
use super::{Db, Tx, Value, params};
use crate::clock;
use crate::model::audit::AuditEntry;
use crate::model::id::TeamId;
use crate::model::time::Time;
use crate::store::{Error, Result, Store};
use std::collections::{HashMap, VecDeque};
use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

/// Changing a narrow row costs about as much as changing this many bytes of a wide one.
pub const ROW_BYTES: usize = 1024;
const ROWS_IN_A_PAGE: RangeInclusive<usize> = 100..=10_000;
/// In narrow rows.
const WEIGHT_OF_A_STEP: RangeInclusive<usize> = 100..=32_768;
/// Rows that have to be left are stepped over in every round, so rounds grow rarer as there are more of them.
const REST_FOR_EACH_ROW_LEFT: Duration = Duration::from_micros(200);
/// The same for a walk that goes on between its rounds, and so needs them only for what it has left.
const WAIT_FOR_EACH_ROW_LEFT: Duration = Duration::from_millis(10);
const LONGEST_WAIT: Duration = Duration::from_hours(24);
const FORGOTTEN_AFTER: Duration = Duration::from_secs(600);
const SWEPT_AT_ONCE: usize = 16;

/// Rows in the walk's order, each with the bytes that hang on it, or with None if it is to be left alone.
/// An empty page ends the walk.
pub type Page<T> = Vec<(T, Option<usize>)>;

/// Changes some rows in one transaction, and may await nothing but that.
pub trait Step<T, R>: AsyncFnOnce(&mut Tx, Vec<T>) -> Result<R> + Send + 'static {}

impl<T, R, F: AsyncFnOnce(&mut Tx, Vec<T>) -> Result<R> + Send + 'static> Step<T, R> for F {}

pub struct Walk<T> {
    db: Db,
    reads: StepSize,
    writes: StepSize,
    /// The last row that was read.
    after: Option<T>,
    /// Those still to be changed, with their weights.
    waiting: VecDeque<(T, usize)>,
    left_alone: u32,
}

impl Store {
    /// For a caller that waits for the end.
    pub(in crate::store) fn walk<T: Clone + Send + 'static>(&self) -> Walk<T> {
        Walk::new(&self.bulk)
    }

    /// A walk that changes deliveries at a person's request. `write` gives the team of each, and every step brings
    /// the count in `entry` up to date. Returns that count, or for a dry run how many rows it would take up.
    pub(in crate::store) async fn bulk_action<
        T: Clone + Send + 'static,
        F: Future<Output = Result<Page<T>>>,
    >(
        &self,
        entry: &AuditEntry,
        is_dry_run: bool,
        read: impl Fn(Option<T>, usize) -> F,
        write: impl Step<T, Vec<TeamId>> + Clone,
    ) -> Result<u64> {
        let (mut walk, mut count) = (self.walk(), 0);
        if is_dry_run {
            while walk.read_page(&read).await? {
                count += walk.waiting.drain(..).count() as u64;
            }
            return Ok(count);
        }
        loop {
            let (write, entry) = (write.clone(), entry.clone());
            let audited = async move |tx: &mut Tx, rows| {
                let teams = write(tx, rows).await?;
                tx.audit(entry.counting(count + teams.len() as u64)).await.map(|()| teams)
            };
            let Some(teams) = walk.step(&read, audited).await? else { return Ok(count) };
            count += teams.len() as u64;
            self.edits.mark(teams);
        }
    }
}

impl<T: Clone + Send + 'static> Walk<T> {
    pub fn new(db: &Db) -> Self {
        Self {
            db: db.clone(),
            reads: StepSize::new(db, ROWS_IN_A_PAGE),
            writes: StepSize::new(db, WEIGHT_OF_A_STEP),
            after: None,
            waiting: VecDeque::new(),
            left_alone: 0,
        }
    }

    /// Takes every step.
    pub async fn finish<F: Future<Output = Result<Page<T>>>>(
        mut self,
        read: impl Fn(Option<T>, usize) -> F,
        write: impl Step<T, ()> + Clone,
    ) -> Result<()> {
        while self.step(&read, write.clone()).await?.is_some() {}
        Ok(())
    }

    /// `read` takes the row to go on after, and about how many to give. Gives what `write` does, or the default if
    /// nothing was written. None at the end.
    async fn step<R: Default + Send + 'static, F: Future<Output = Result<Page<T>>>>(
        &mut self,
        read: impl FnOnce(Option<T>, usize) -> F,
        write: impl Step<T, R>,
    ) -> Result<Option<R>> {
        if self.waiting.is_empty() && !self.read_page(read).await? {
            return Ok(None);
        }
        let (mut rows, mut weight) = (Vec::new(), 0);
        for (row, more) in &self.waiting {
            if weight > 0 && weight + more > self.writes.get() {
                break;
            }
            rows.push(row.clone());
            weight += more;
        }
        let count = rows.len();
        if count == 0 {
            return Ok(Some(R::default()));
        }
        // The wait for a turn says nothing about the step's size.
        let (writer, started) = (self.db.write().await?, Instant::now());
        let written = writer.transact(async move |tx: &mut Tx| write(tx, rows).await).await;
        self.writes.adjust(weight, started.elapsed(), &written);
        let Some(result) = unless_halved(written, count)? else { return Ok(Some(R::default())) };
        self.waiting.drain(..count);
        Ok(Some(result))
    }

    /// False at the end.
    async fn read_page<R: Future<Output = Result<Page<T>>>>(
        &mut self,
        read: impl FnOnce(Option<T>, usize) -> R,
    ) -> Result<bool> {
        let (limit, started) = (self.reads.get(), Instant::now());
        let page = read(self.after.clone(), limit).await;
        self.reads.adjust(page.as_ref().map_or(limit, Vec::len), started.elapsed(), &page);
        let Some(page) = unless_halved(page, limit)? else { return Ok(true) };
        let Some((last, _)) = page.last() else { return Ok(false) };
        self.after = Some(last.clone());
        for (row, bytes) in page {
            match bytes {
                Some(bytes) => self.waiting.push_back((row, 1 + bytes / ROW_BYTES)),
                None => self.left_alone = self.left_alone.saturating_add(1),
            }
        }
        Ok(true)
    }
}

/// None if it timed out and can be tried with fewer rows.
fn unless_halved<T>(result: Result<T>, rows: usize) -> Result<Option<T>> {
    match result {
        Err(Error::TimedOut(_)) if rows > 1 => Ok(None),
        result => result.map(Some),
    }
}

/// A page of IDs. `select` takes the ID to go on after as `$1` and a limit as `$2`, and then `params`.
pub async fn ids_after(
    db: &Db,
    select: &str,
    params: Vec<Value>,
    after: Option<String>,
    limit: usize,
) -> Result<Page<String>> {
    // A first page is mostly empty, and is spared the round trips that keep each later one to its index.
    let mut reader = if after.is_some() { db.snapshot().await? } else { db.read().await? };
    reader.all(select, [params![after.unwrap_or_default(), limit], params].concat()).await
}

/// Where each of the chores' walks has got to, so that they can take turns. One that is forgotten just begins again.
#[derive(Default)]
pub struct Walks(HashMap<String, Paused>);

struct Paused {
    walk: Walk<String>,
    /// None during a round.
    begins_again_at: Option<Time>,
    stepped_at: Time,
}

/// What a walk does from its end until its next round.
#[derive(Clone, Copy, PartialEq)]
pub enum Between {
    Rests,
    /// It takes the rows that come up beyond its place.
    GoesOn,
}

/// The rows of a table that meet a condition, whose parameter is `$3`.
pub struct Rows<'a> {
    pub table: &'a str,
    pub key: &'a str,
    pub condition: &'a str,
    /// What an index has them sorted by.
    pub order: &'a str,
    pub bytes: &'a str,
}

impl Walks {
    /// One step of the walk of this name, whose pages come from [`ids_after`]. None at its end, and while it rests.
    pub async fn step<R: Default + Send + 'static>(
        &mut self,
        store: &Store,
        name: impl Into<String>,
        (select, params): (&str, Vec<Value>),
        write: impl Step<String, R>,
    ) -> Result<Option<R>> {
        let read = |after, limit| ids_after(&store.db, select, params, after, limit);
        self.step_by(store, name, Between::Rests, read, write).await
    }

    /// The same, with pages from `read`.
    pub async fn step_by<R: Default + Send + 'static, F: Future<Output = Result<Page<String>>>>(
        &mut self,
        store: &Store,
        name: impl Into<String>,
        between: Between,
        read: impl FnOnce(Option<String>, usize) -> F,
        write: impl Step<String, R>,
    ) -> Result<Option<R>> {
        let now = clock::now();
        self.0.retain(|_, paused| now < paused.stepped_at + FORGOTTEN_AFTER);
        let new = || Paused { walk: Walk::new(&store.db), begins_again_at: None, stepped_at: now };
        let Paused { walk, begins_again_at, stepped_at } = self.0.entry(name.into()).or_insert_with(new);
        if begins_again_at.take_if(|at| *at <= now && walk.waiting.is_empty()).is_some() {
            (walk.after, walk.left_alone) = (None, 0);
        }
        if begins_again_at.is_some() && between == Between::Rests {
            return Ok(None);
        }
        *stepped_at = now;
        let result = walk.step(read, write).await?;
        if result.is_none() {
            let each =
                if between == Between::Rests { REST_FOR_EACH_ROW_LEFT } else { WAIT_FOR_EACH_ROW_LEFT };
            begins_again_at.get_or_insert(now + LONGEST_WAIT.min(each * walk.left_alone));
        }
        Ok(result)
    }

    /// One step of deleting. Returns whether more may be waiting.
    pub async fn delete(&mut self, store: &Store, rows: Rows<'_>, params: Vec<Value>) -> Result<bool> {
        let Rows { table, key, condition, order, bytes } = rows;
        // What is deleted does not come up again, so the walk needs no place.
        let first = format!("FROM outhook.{table} AS old WHERE {condition} ORDER BY {order} LIMIT $2");
        let select = format!("SELECT '', coalesce({bytes}, 0) {first}");
        // A row may have changed while this waited for its lock.
        let delete = format!(
            "DELETE FROM outhook.{table} AS old WHERE ({key}) IN (SELECT {key} {first}) AND ({condition}) IS TRUE"
        );
        let given = params.clone();
        let write = async move |tx: &mut Tx, rows: Vec<String>| {
            tx.execute(&delete, [params!["", rows.len()], given].concat()).await
        };
        Ok(self.step(store, &select, (&select, params), write).await?.is_some())
    }
}

impl Tx {
    /// Clears away a few expired rows. A table whose every new row does this needs no walk.
    pub async fn sweep(&mut self, table: &str, key: &str, now: Time) -> Result<()> {
        let sweep = format!(
            "DELETE FROM outhook.{table} WHERE {key} IN
             (SELECT {key} FROM outhook.{table} WHERE expires_at <= $1 LIMIT $2 FOR UPDATE SKIP LOCKED)"
        );
        self.execute(&sweep, params![now, SWEPT_AT_ONCE]).await.map(drop)
    }
}
