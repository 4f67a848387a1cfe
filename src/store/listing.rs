//! The part of a list's statement that depends on its filters and its page.
use super::db::{ToValue, Value};
use crate::model::id::Id;
use crate::model::page::{Scan, Window};
use crate::model::time::Time;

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
    pub fn and(mut self, comparison: &str, value: impl ToValue) -> Self {
        self.params.push(value.to_value());
        self.clauses.push(format!("{comparison} ${}", self.params.len()));
        self
    }

    pub fn and_some(self, comparison: &str, value: Option<impl ToValue>) -> Self {
        match value {
            Some(value) => self.and(comparison, value),
            None => self,
        }
    }

    /// For a value that does not come last. It takes the place of `{}` in `clause`.
    pub fn and_filled(mut self, clause: &str, value: Option<impl ToValue>) -> Self {
        if let Some(value) = value {
            self.params.push(value.to_value());
            self.clauses.push(clause.replace("{}", &format!("${}", self.params.len())));
        }
        self
    }

    /// The values take the places of the question marks in `clause`, in order.
    pub fn and_each(mut self, clause: &str, values: Option<Vec<Value>>) -> Self {
        let Some(values) = values else { return self };
        let numbers = self.params.len() + 1..=self.params.len() + values.len();
        self.clauses
            .push(numbers.fold(clause.into(), |clause: String, number| {
                clause.replacen('?', &format!("${number}"), 1)
            }));
        self.params.extend(values);
        self
    }

    /// `WHERE` to `LIMIT`, for a page in either direction of rows keyed by the column `key`.
    pub fn scan<I: Id>(self, key: &str, Scan { window, ascending }: Scan<I>) -> (String, Vec<Value>) {
        let (direction, beyond) = direction(ascending);
        let after = window.after.map(|after| vec![after.to_value()]);
        let (clause, mut params) = self.and_each(&format!("{key} {beyond} ?"), after).into_clause();
        params.push(window.rows_to_read().to_value());
        (format!("WHERE {clause} ORDER BY {key} {direction} LIMIT ${}", params.len()), params)
    }

    pub fn into_clause(self) -> (String, Vec<Value>) {
        (self.clauses.join(" AND "), self.params)
    }

    /// `WHERE` to `LIMIT`, for a page of rows keyed by `id`, newest first.
    pub fn page<I: Id>(self, window: Window<I>) -> (String, Vec<Value>) {
        self.page_between(window, None, None)
    }

    /// An ID begins with its creation time, so times are bounds on the index that orders the list.
    pub fn page_between<I: Id>(
        self,
        window: Window<I>,
        since: Option<Time>,
        until: Option<Time>,
    ) -> (String, Vec<Value>) {
        let before = window.after.into_iter().chain(until.map(I::first_at)).min();
        let (clause, mut params) = self
            .always("TRUE")
            .and_some("id >=", since.map(I::first_at))
            .and_some("id <", before)
            .into_clause();
        params.push(window.rows_to_read().to_value());
        (format!("WHERE {clause} ORDER BY id DESC LIMIT ${}", params.len()), params)
    }
}

/// The word for `ORDER BY`, and the comparison that takes what comes later.
pub fn direction(ascending: bool) -> (&'static str, &'static str) {
    if ascending { ("ASC", ">") } else { ("DESC", "<") }
}
