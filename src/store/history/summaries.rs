//! Where in a team's history each destination, type, channel and tag occurs, and how often.
//!
//! Events are cut by ticket into blocks. For each block, a subject that occurs in it has one row, with a count and the
//! first and last time. A search probes each block for its subject, and then reads only those periods.
//!
//! An index for each filter would cost every commit a page for each active team. Here the block comes first in the key,
//! so a commit writes the same few pages whatever its teams. Rows change with the history that they count.
use crate::model::id::{DestinationId, EventId, TeamId};
use crate::model::json::read_leniently;
use crate::model::time::{MILLISECOND, Time};
use crate::store::Result;
use crate::store::db::{FromRow, Readable, Row, Tx, Value, params, to_value};
use crate::store::inbox::Ticket;
use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

/// Events in a block. Smaller blocks take more probes, and larger ones leave more to read for each match.
pub const BLOCK_SIZE: i64 = 2048;

pub type Block = i64;

pub fn block_of(ticket: Ticket) -> Block {
    ticket / BLOCK_SIZE
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SearchTerm {
    Destination(DestinationId),
    Type(String),
    Channel(String),
    Tag(String),
}

to_value!(SearchTerm => Text(|term: &SearchTerm| match term {
    SearchTerm::Destination(id) => id.to_string(),
    SearchTerm::Type(name) => format!("type:{name}"),
    SearchTerm::Channel(name) => format!("channel:{name}"),
    SearchTerm::Tag(text) => format!("tag:{text}"),
}));

/// What an event is found by.
pub struct Labelled {
    pub id: EventId,
    pub event_type: String,
    pub channels: Vec<String>,
    pub tags: Vec<String>,
}

impl Labelled {
    /// What [`FromRow`] reads.
    pub const COLUMNS: &str = "id, type, channels, tags";
}

impl FromRow for Labelled {
    fn from_row(row: &mut Row) -> Result<Self> {
        let (id, event_type, channels, tags) = FromRow::from_row(row)?;
        let list =
            |json: Option<String>| json.and_then(|json| read_leniently(json.as_bytes())).unwrap_or_default();
        Ok(Self { id, event_type, channels: list(channels), tags: list(tags) })
    }
}

/// What one transaction adds to the summaries, or with a count of -1 takes from them.
#[derive(Default)]
pub struct SummaryChanges(BTreeMap<(Block, TeamId, SearchTerm), Change>);

pub struct Change {
    count: i64,
    first_at: Time,
    last_at: Time,
    succeeded_at: Time,
}

impl Change {
    pub fn note_success(&mut self, at: Time) {
        self.succeeded_at = self.succeeded_at.max(at);
    }
}

impl SummaryChanges {
    pub fn count_event(&mut self, block: Block, team: TeamId, event: Labelled, count: i64) {
        let Labelled { id, event_type, channels, tags } = event;
        let labels =
            channels.into_iter().map(SearchTerm::Channel).chain(tags.into_iter().map(SearchTerm::Tag));
        for subject in labels.chain([SearchTerm::Type(event_type)]) {
            self.count((block, team, subject), id.created_at(), count);
        }
    }

    pub fn count_delivery(
        &mut self,
        block: Block,
        (team, destination): (TeamId, DestinationId),
        event: EventId,
        count: i64,
    ) -> &mut Change {
        self.count((block, team, SearchTerm::Destination(destination)), event.created_at(), count)
    }

    fn count(&mut self, key: (Block, TeamId, SearchTerm), at: Time, count: i64) -> &mut Change {
        let first = Change { count: 0, first_at: at, last_at: at, succeeded_at: Time::EPOCH };
        let change = self.0.entry(key).or_insert(first);
        change.count += count;
        (change.first_at, change.last_at) = (change.first_at.min(at), change.last_at.max(at));
        change
    }
}

/// One subject in one block. The periods of neighbouring blocks may overlap.
pub(super) struct Summary {
    pub block: Block,
    pub count: u32,
    pub created: Range<Time>,
    pub succeeded_at: Time,
}

impl FromRow for Summary {
    fn from_row(row: &mut Row) -> Result<Self> {
        let (block, count, first_at, last_at, succeeded_at): (_, _, _, Time, _) = FromRow::from_row(row)?;
        Ok(Self { block, count, created: first_at..last_at + MILLISECOND, succeeded_at })
    }
}

impl Tx {
    /// Adds `count` to `changes` for each delivery of the events, which are in these blocks. Returns their IDs.
    pub async fn count_deliveries(
        &mut self,
        blocks: &HashMap<EventId, Block>,
        changes: &mut SummaryChanges,
        count: i64,
    ) -> Result<Value> {
        let theirs =
            "SELECT id, event_id, team_id, destination_id FROM outhook.deliveries WHERE event_id = ANY($1)";
        let theirs: Vec<(String, Readable<(EventId, _)>)> =
            self.all(theirs, vec![Value::texts(blocks.keys().copied())]).await?;
        let ids = Value::texts(theirs.iter().map(|(id, _)| id));
        for (event, to) in theirs.into_iter().filter_map(|(_, Readable(delivery))| delivery.ok()) {
            changes.count_delivery(blocks[&event], to, event, count);
        }
        Ok(ids)
    }

    /// Call it late in a transaction: the leader's commits need the same rows.
    pub async fn summarise(&mut self, SummaryChanges(changes): SummaryChanges) -> Result<()> {
        let (least, greatest) =
            if let Self::Sqlite(_) = self { ("min", "max") } else { ("least", "greatest") };
        let merge = format!(
            "ON CONFLICT (block, team_id, subject) DO UPDATE SET count = kept.count + excluded.count,
                 first_at = {least}(kept.first_at, excluded.first_at), last_at = {greatest}(kept.last_at, excluded.last_at),
                 succeeded_at = {greatest}(kept.succeeded_at, excluded.succeeded_at)"
        );
        let (mut rows, mut lowered) = (Vec::new(), Vec::new());
        for ((block, team, subject), Change { count, first_at, last_at, succeeded_at }) in changes {
            rows.push(params![block, team, subject, count, first_at, last_at, succeeded_at]);
            lowered.extend((count < 0).then(|| params![block, team, subject]));
        }
        self.insert_rows("outhook.summaries AS kept", rows, &merge).await?;
        let forget =
            "DELETE FROM outhook.summaries WHERE block = $1 AND team_id = $2 AND subject = $3 AND count <= 0";
        self.execute_each(forget, lowered).await.map(drop)
    }

    /// Of any of the subjects, in the order of their blocks.
    pub(super) async fn summaries(
        &mut self,
        team: TeamId,
        subjects: Vec<SearchTerm>,
    ) -> Result<Vec<Summary>> {
        let (first, last) =
            ("(SELECT min(block) FROM outhook.summaries)", "(SELECT max(block) FROM outhook.summaries)");
        let (columns, of_subject) = (
            "block, count, first_at, last_at, succeeded_at",
            "block = number AND team_id = $1 AND subject = ANY($2)",
        );
        let sql = match self {
            Self::Sqlite(_) => format!(
                "WITH RECURSIVE blocks (number) AS (SELECT {first} UNION ALL SELECT number + 1 FROM blocks WHERE number < {last})
                 SELECT {columns} FROM blocks CROSS JOIN outhook.summaries WHERE {of_subject} ORDER BY block"
            ),
            Self::Postgres(_) => format!(
                "SELECT {columns} FROM generate_series({first}, {last}) AS number,
                 LATERAL (SELECT * FROM outhook.summaries WHERE {of_subject} OFFSET 0) AS found ORDER BY block"
            ),
        };
        self.all(&sql, params![team, Value::texts(subjects)]).await
    }
}
