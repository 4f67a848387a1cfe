//! One statement for many rows. SQLite runs it once for each, which is its fastest way; PostgreSQL takes each
//! column as an array, and so needs one round trip and one plan.
use super::{FromRow, ToValue, Tx, Value, sqlite};
use crate::store::Result;
use std::ops::RangeInclusive;

type Rows = Vec<Vec<Value>>;
/// A lower bound on a text, and an upper one.
pub type Bounds = (String, String);

impl Tx {
    /// One row. `into` is a table and its columns.
    pub async fn insert(&mut self, into: &str, row: Vec<Value>) -> Result<()> {
        let insert = format!("INSERT INTO {into} VALUES ({})", placeholders(1..=row.len()));
        self.execute(&insert, row).await.map(drop)
    }

    /// `ending` is an `ON CONFLICT` clause, or empty.
    pub async fn insert_rows(&mut self, into: &str, rows: Rows, ending: &str) -> Result<()> {
        let insert = self.insert_statement(into, &rows, ending);
        self.change_rows(&insert, &insert, rows).await
    }

    /// Leaves out the rows whose key is taken, and gives these columns of the others.
    pub async fn insert_new<T: FromRow>(&mut self, into: &str, rows: Rows, columns: &str) -> Result<Vec<T>> {
        let insert =
            self.insert_statement(into, &rows, &format!("ON CONFLICT DO NOTHING RETURNING {columns}"));
        self.select_for_rows(&insert, &insert, rows).await
    }

    fn insert_statement(&self, into: &str, rows: &Rows, ending: &str) -> String {
        let source = if let Self::Sqlite(_) = self { "VALUES " } else { "SELECT * FROM unnest" };
        format!(
            "INSERT INTO {into} {source}({}) {ending}",
            placeholders(1..=rows.first().map_or(0, Vec::len))
        )
    }

    /// Runs a statement that each engine spells in its own way, with each row's parameters.
    pub async fn change_rows(&mut self, for_sqlite: &str, for_postgres: &str, rows: Rows) -> Result<()> {
        match self {
            Self::Postgres(_) if !rows.is_empty() => {
                self.execute(for_postgres, columns(rows)).await.map(drop)
            }
            _ => self.execute_each(for_sqlite, rows).await.map(drop),
        }
    }

    /// What `select` finds with each row's parameters, all together. The `OFFSET` keeps PostgreSQL to a probe for each.
    pub async fn look_up<T: FromRow>(&mut self, select: &str, rows: Rows) -> Result<Vec<T>> {
        let params = placeholders(1..=rows.first().map_or(0, Vec::len));
        let [names, lateral] = [params.as_str(), select].map(|sql| sql.replace('$', "given_"));
        let for_postgres = format!(
            "SELECT found.* FROM unnest({params}) AS given ({names}), LATERAL ({lateral} OFFSET 0) AS found"
        );
        self.select_for_rows(select, &for_postgres, rows).await
    }

    /// The same for a statement that each engine spells in its own way.
    pub async fn select_for_rows<T: FromRow>(
        &mut self,
        for_sqlite: &str,
        for_postgres: &str,
        rows: Rows,
    ) -> Result<Vec<T>> {
        let connection = match self {
            _ if rows.is_empty() => return Ok(Vec::new()),
            Self::Postgres(_) => return self.all(for_postgres, columns(rows)).await,
            Self::Sqlite(connection) => connection,
        };
        let sql = sqlite::translate(for_sqlite);
        let select_each = move |db: &rusqlite::Connection| {
            let mut statement = db.prepare_cached(&sql)?;
            let select = |row| sqlite::rows(&mut statement, rusqlite::params_from_iter(row));
            rows.iter().map(select).collect::<Result<Vec<_>>>()
        };
        connection.run(select_each).await?.iter_mut().flatten().map(T::from_row).collect()
    }

    /// Runs `select` with one pair of bounds after another as its `:low` and `:high`, until it has `limit` rows.
    pub async fn select_between<T: FromRow>(
        &mut self,
        select: &str,
        mut params: Vec<Value>,
        bounds: Vec<Bounds>,
        limit: usize,
    ) -> Result<Vec<T>> {
        let [low, high, most] = [1, 2, 3].map(|place| format!("${}", params.len() + place));
        let limited =
            |low, high| format!("{} LIMIT {most}", select.replace(":low", low).replace(":high", high));
        let connection = match self {
            _ if bounds.is_empty() => return Ok(Vec::new()),
            Self::Sqlite(connection) => connection,
            Self::Postgres(_) => {
                let sql = format!(
                    "SELECT found.* FROM unnest({low}, {high}) AS bounds (low, high), LATERAL ({}) AS found LIMIT {most}",
                    limited("bounds.low", "bounds.high")
                );
                let (lows, highs): (Vec<_>, Vec<_>) = bounds.into_iter().unzip();
                params.extend([Value::texts(lows), Value::texts(highs), limit.to_value()]);
                return self.all(&sql, params).await;
            }
        };
        let sql = sqlite::translate(&limited(&low, &high));
        let select_each = move |db: &rusqlite::Connection| {
            let (mut statement, mut found) = (db.prepare_cached(&sql)?, Vec::new());
            for (low, high) in bounds {
                let own = [low.to_value(), high.to_value(), (limit - found.len()).to_value()];
                found.extend(sqlite::rows(
                    &mut statement,
                    rusqlite::params_from_iter(params.iter().chain(&own)),
                )?);
                if found.len() == limit {
                    break;
                }
            }
            Ok(found)
        };
        connection.run(select_each).await?.iter_mut().map(T::from_row).collect()
    }
}

/// Such as `$2, $3, $4`.
pub fn placeholders(places: RangeInclusive<usize>) -> String {
    places.map(|place| format!("${place}")).collect::<Vec<_>>().join(", ")
}

fn columns(rows: Rows) -> Vec<Value> {
    let column = |cell: &Value| match cell {
        Value::Int(_) | Value::Bool(_) => Value::Ints(Vec::with_capacity(rows.len())),
        Value::Bytes(_) => Value::Blobs(Vec::with_capacity(rows.len())),
        _ => Value::Texts(Vec::with_capacity(rows.len())),
    };
    let mut columns: Vec<_> = rows.iter().take(1).flatten().map(column).collect();
    for row in rows {
        for pair in columns.iter_mut().zip(row) {
            match pair {
                (Value::Ints(column), Value::Int(int)) => column.push(int),
                (Value::Ints(column), Value::Bool(flag)) => column.push(flag.map(i64::from)),
                (Value::Texts(column), Value::Text(text)) => column.push(text),
                (Value::Blobs(column), Value::Bytes(bytes)) => column.push(bytes),
                _ => unreachable!("each column of a bulk statement holds one type"),
            }
        }
    }
    columns
}
