//! SQLite's rows in the binary format of PostgreSQL's `COPY`, and a checksum that either side can work out.
use super::catalogue::{ColumnType, Table};
use crate::store::db::{Tx, params};
use crate::store::{Error, Result};
use aws_lc_rs::digest::{Context, SHA256};
use rusqlite::types::ValueRef;
use std::borrow::Cow;

const BATCH_BYTES: usize = 4 << 20;
const HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
const TRAILER: &[u8] = b"\xff\xff";
const NULL: [u8; 4] = (-1i32).to_be_bytes();

/// A SQL publisher can store bytes that PostgreSQL's text cannot hold. Most become U+FFFD, as they always were when
/// read. In these columns they become `\xff` and the like: keys that differed still do, and data that could not be
/// sent is still not JSON, and so is not sent with something else in it.
const ESCAPED: [(&str, &str); 4] = [
    ("events", "data"),
    ("events", "dedupe_key"),
    ("teams", "external_id"),
    ("deleted_external_ids", "external_id"),
];

#[derive(Default)]
pub struct Tally {
    pub rows: u64,
    /// The sum of the first seven bytes of each row's SHA-256, so the order of rows does not matter.
    pub checksum: u128,
    /// Texts that PostgreSQL could not have held as they were.
    pub respelled: u64,
}

pub struct Batch {
    pub rows: u64,
    pub bytes: Vec<u8>,
}

impl Batch {
    fn new() -> Self {
        Self { rows: 0, bytes: HEADER.into() }
    }

    fn finish(&mut self) -> Self {
        self.bytes.extend_from_slice(TRAILER);
        std::mem::replace(self, Self::new())
    }
}

/// Stops early once `send` gives false.
pub fn read(sqlite: &rusqlite::Connection, table: &Table, send: impl Fn(Batch) -> bool) -> Result<Tally> {
    let mut statement =
        sqlite.prepare(&format!("SELECT {} FROM {}", table.column_list(), table.in_sqlite()))?;
    let mut rows = statement.query([])?;
    let (mut tally, mut batch) = (Tally::default(), Batch::new());
    while let Some(row) = rows.next()? {
        batch.bytes.extend_from_slice(&(table.columns.len() as u16).to_be_bytes());
        // What is hashed is the row as `record_send` writes it.
        let mut hash = Context::new(&SHA256);
        hash.update(&(table.columns.len() as u32).to_be_bytes());
        for (place, (column, kind)) in table.columns.iter().enumerate() {
            let start = batch.bytes.len();
            let mut put = |field: &[u8]| {
                batch.bytes.extend_from_slice(&(field.len() as u32).to_be_bytes());
                batch.bytes.extend_from_slice(field);
            };
            match (kind, row.get_ref(place)?) {
                (_, ValueRef::Null) => batch.bytes.extend_from_slice(&NULL),
                (ColumnType::Bool, ValueRef::Integer(int)) => put(&[u8::from(int != 0)]),
                (ColumnType::Int8, ValueRef::Integer(int)) => put(&int.to_be_bytes()),
                (ColumnType::Int4, ValueRef::Integer(int)) if i32::try_from(int).is_ok() => {
                    put(&(int as i32).to_be_bytes());
                }
                (ColumnType::Bytea, ValueRef::Text(bytes) | ValueRef::Blob(bytes)) => put(bytes),
                (ColumnType::Text, ValueRef::Text(bytes) | ValueRef::Blob(bytes)) => {
                    let text = storable(bytes, (&table.name, column));
                    tally.respelled += u64::from(matches!(text, Cow::Owned(_)));
                    put(text.as_bytes());
                }
                (_, value) => {
                    let found = value.data_type();
                    return Err(Error::Setup(format!("column {column} cannot take a value of type {found}")));
                }
            }
            hash.update(&(*kind as u32).to_be_bytes());
            hash.update(&batch.bytes[start..]);
        }
        tally.checksum +=
            hash.finish().as_ref()[..7].iter().fold(0, |int, byte| int << 8 | u128::from(*byte));
        tally.rows += 1;
        batch.rows += 1;
        if batch.bytes.len() >= BATCH_BYTES && !send(batch.finish()) {
            return Ok(tally);
        }
    }
    if batch.rows > 0 {
        send(batch.finish());
    }
    Ok(tally)
}

/// The count and the checksum of what PostgreSQL has, which it works out itself.
pub async fn tally_stored(tx: &mut Tx, table: &Table) -> Result<(u64, u128)> {
    let sql = format!(
        "SELECT count(*), coalesce(sum(
             ('x' || encode(substr(sha256(record_send(ROW({}))), 1, 7), 'hex'))::bit(56)::bigint
         ), 0)::text FROM {}",
        table.column_list(),
        table.in_postgres()
    );
    let (rows, checksum): (u64, String) = tx.one(&sql, params![]).await?;
    Ok((rows, checksum.parse().map_err(|_| Error::Failed("a checksum is not a number".into()))?))
}

fn storable<'a>(bytes: &'a [u8], column: (&str, &str)) -> Cow<'a, str> {
    match str::from_utf8(bytes) {
        Ok(text) if !text.contains('\0') => text.into(),
        _ if ESCAPED.contains(&column) => {
            let escape = |chunk: std::str::Utf8Chunk| {
                format!("{}{}", chunk.valid().replace('\0', "\\x00"), chunk.invalid().escape_ascii())
            };
            String::from_iter(bytes.utf8_chunks().map(escape)).into()
        }
        _ => String::from_utf8_lossy(bytes).replace('\0', "\u{FFFD}").into(),
    }
}
