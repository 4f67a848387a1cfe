//! The part of a list's statement that depends on its filters and its page.
use super::db::{ToValue, Value};
use crate::model::id::Id;
use crate::model::page::{Scan, Window};

/// Conditions joined by `AND`. Only filters in use appear, since `$1 IS NULL OR …` hides an index from SQLite.
#[derive(Default)]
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

/// The word for `ORDER BY`, and the comparison that takes what comes later.
pub fn direction(ascending: bool) -> (&'static str, &'static str) {
    if ascending { ("ASC", ">") } else { ("DESC", "<") }
}
