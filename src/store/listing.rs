//! The part of a list's statement that depends on its filters and its page.
use super::Result;
use super::db::{Db, FromRow, ToValue, Value};
use crate::model::id::Id;
use crate::model::page::{Page, Scan, Window};

/// How many rows one page of a search reads at most.
const MOST_SEARCHED: usize = 100_000;
/// Longer than any text that is searched.
const LONGEST_PART: usize = 256;

/// Conditions joined by `AND`. Only filters in use appear, since `$1 IS NULL OR …` hides an index from SQLite.
#[derive(Clone, Default)]
pub struct Conditions {
    clauses: Vec<String>,
    params: Vec<Value>,
}

impl Conditions {
    pub fn always(mut self, clause: &str) -> Self {
        self.clauses.push(clause.into());
        self
    }

    /// `comparison` is what stands before the value, such as `"team_id ="`.
    pub fn and(self, comparison: &str, value: impl ToValue) -> Self {
        self.and_some(comparison, Some(value))
    }

    pub fn and_some(self, comparison: &str, value: Option<impl ToValue>) -> Self {
        self.and_filled(&format!("{comparison} {{}}"), value)
    }

    /// For a value that does not come last. It takes the place of `{}` in `clause`.
    pub fn and_filled(self, clause: &str, value: Option<impl ToValue>) -> Self {
        self.and_each(clause, value.map(|value| vec![value.to_value()]))
    }

    /// The same for several values, in order.
    pub fn and_each(mut self, clause: &str, values: Option<Vec<Value>>) -> Self {
        let Some(values) = values else { return self };
        let mut clause = clause.to_owned();
        for value in values {
            self.params.push(value);
            clause = clause.replacen("{}", &format!("${}", self.params.len()), 1);
        }
        self.always(&clause)
    }

    /// Takes the rows whose `text` has `part` in it, in any letter case.
    pub fn containing(self, db: &Db, text: &str, part: Option<&str>) -> Self {
        // Each letter is given in both cases, since `lower` knows only ASCII on SQLite and under some collations.
        let spell = |c: char| match c {
            '*' | '?' | '[' => db.either(format!("[{c}]"), format!("\\{c}")),
            _ if c.is_ascii_punctuation() => db.either(c.into(), format!("\\{c}")),
            _ if c.to_lowercase().eq(c.to_uppercase()) => c.into(),
            _ => format!("[{c}{}{}]", c.to_lowercase(), c.to_uppercase()),
        };
        let pattern = part.map(|part| String::from_iter(part.chars().take(LONGEST_PART).map(spell)));
        self.and_filled(&format!("{text} {}", db.either("GLOB '*' || {} || '*'", "~ {}")), pattern)
    }

    pub fn into_clause(self) -> (String, Vec<Value>) {
        (self.clauses.join(" AND "), self.params)
    }

    /// `WHERE` to `LIMIT`, for the first rows in this order.
    pub fn first(self, order: &str, limit: impl ToValue) -> (String, Vec<Value>) {
        let (clause, mut params) = self.always("TRUE").into_clause();
        params.push(limit.to_value());
        (format!("WHERE {clause} ORDER BY {order} LIMIT ${}", params.len()), params)
    }

    /// `WHERE` to `LIMIT`, for a page of rows keyed by `id`.
    pub fn scan<I: Id>(self, Scan { window, ascending }: Scan<I>) -> (String, Vec<Value>) {
        let (direction, beyond) = direction(ascending);
        self.and_some(&format!("id {beyond}"), window.after)
            .first(&format!("id {direction}"), window.rows_to_read())
    }

    /// The same, newest first.
    pub fn page<I: Id>(self, window: Window<I>) -> (String, Vec<Value>) {
        self.scan(Scan::newest_first(window))
    }
}

impl Db {
    /// A page of the rows that `sought` takes from those that an index has `narrowed`. It reads only so many of those,
    /// so it may be short or empty and still have a cursor.
    pub async fn search<I: Id + FromRow, T: FromRow>(
        &self,
        (columns, table): (&str, &str),
        narrowed: Conditions,
        sought: impl FnOnce(Conditions) -> Conditions,
        window: Window<I>,
        key: impl Fn(&T) -> I,
    ) -> Result<Page<T>> {
        let (nearest, params) = narrowed.clone().page(Window { limit: MOST_SEARCHED - 1, ..window });
        let (page, params) =
            sought(Conditions { params, ..Default::default() }).page(Window { after: None, ..window });
        let sql =
            format!("SELECT {columns} FROM (SELECT * FROM outhook.{table} {nearest}) AS nearest {page}");
        let mut page = window.page(self.all(&sql, params).await?, key);
        if page.next_cursor.is_none() {
            let (one, params) = narrowed.page(Window { limit: 0, ..window });
            let last_read = format!("SELECT id FROM outhook.{table} {one} OFFSET {}", MOST_SEARCHED - 1);
            page.next_cursor = self.optional::<I>(&last_read, params).await?.map(|id| id.to_string());
        }
        Ok(page)
    }
}

/// The word for `ORDER BY`, and the comparison that takes what comes later.
pub fn direction(ascending: bool) -> (&'static str, &'static str) {
    if ascending { ("ASC", ">") } else { ("DESC", "<") }
}
