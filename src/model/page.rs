//! Lists, a page at a time. A cursor is the last row's key, so rows that arrive meanwhile shift nothing.
use super::invalid::{Invalid, ensure};
use serde::{Deserialize, Serialize};
use std::str::FromStr;
use utoipa::{IntoParams, ToSchema};

const DEFAULT_LIMIT: usize = 50;
pub const MAX_LIMIT: usize = 250;
const MAX_PAYLOAD_BYTES: usize = 4 << 20;

/// Which page a caller asks for.
#[derive(Clone, Debug, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Paging {
    /// The most items to return
    #[param(minimum = 1, maximum = 250, default = 50)]
    pub limit: Option<u32>,
    /// The `next_cursor` of the page before
    #[param(pattern = "^[0-9A-Za-z_.-]{1,1400}$")]
    pub cursor: Option<String>,
    /// The rows before the cursor instead, nearest first.
    #[serde(skip)]
    pub backward: bool,
}

impl Paging {
    pub fn first(limit: u32) -> Self {
        Self { limit: Some(limit), ..Self::default() }
    }

    pub fn window<K: FromStr>(&self) -> Result<Window<K>, Invalid> {
        let limit = page_size(self.limit.map(|limit| limit as usize))?;
        let after = self.cursor.as_deref().map(str::parse).transpose().map_err(|_| {
            Invalid::new("cursor", "cursor-malformed", "pass the next_cursor of the page before, unchanged")
        })?;
        Ok(Window { limit, after, backward: self.backward })
    }
}

/// For the `limit` of a list or a pull.
pub fn page_size(limit: Option<usize>) -> Result<usize, Invalid> {
    let (limit, fix) = (limit.unwrap_or(DEFAULT_LIMIT), format_args!("set limit between 1 and {MAX_LIMIT}"));
    ensure((1..=MAX_LIMIT).contains(&limit), "limit", "limit-range", fix).map(|()| limit)
}

/// A checked [`Paging`] over rows keyed by `K`.
#[derive(Clone, Copy, Debug)]
pub struct Window<K> {
    pub limit: usize,
    pub after: Option<K>,
    pub backward: bool,
}

impl<K: ToString> Window<K> {
    pub fn first(limit: usize) -> Self {
        Self { limit, after: None, backward: false }
    }

    /// One row more than the page holds, which tells whether another page follows.
    pub fn rows_to_read(&self) -> i64 {
        self.limit as i64 + 1
    }

    /// Ends the page with the row at which payloads of these sizes fill it.
    pub fn within_bytes(self, sizes: impl Iterator<Item = usize>) -> Self {
        let mut total = 0;
        let filled_at = sizes.take(self.limit).position(|size| {
            total += size;
            total >= MAX_PAYLOAD_BYTES
        });
        Self { limit: filled_at.map_or(self.limit, |index| index + 1), ..self }
    }

    pub fn page<T>(&self, mut items: Vec<T>, key: impl Fn(&T) -> K) -> Page<T> {
        let more = items.len() > self.limit;
        items.truncate(self.limit);
        Page { next_cursor: items.last().filter(|_| more).map(|last| key(last).to_string()), items }
    }
}

/// A page of rows, in rising or falling order of their keys.
#[derive(Clone, Copy, Debug)]
pub struct Scan<K> {
    pub window: Window<K>,
    pub ascending: bool,
}

impl<K> Scan<K> {
    pub fn newest_first(window: Window<K>) -> Self {
        Self { ascending: window.backward, window }
    }
}

impl<K: Ord + ToString> Scan<K> {
    /// The page among rows that are in memory, in any order. Of two with one key, the first is kept.
    pub fn pick<T>(&self, mut rows: Vec<T>, key: impl Fn(&T) -> K) -> Page<T> {
        let order = |one: &K, other: &K| if self.ascending { one.cmp(other) } else { other.cmp(one) };
        rows.retain(|row| self.window.after.as_ref().is_none_or(|after| order(after, &key(row)).is_lt()));
        rows.sort_by(|one, other| order(&key(one), &key(other)));
        rows.dedup_by_key(|row| key(row));
        self.window.page(rows, key)
    }
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Page<T> {
    pub items: Vec<T>,
    /// Pass it as `cursor` for the next page; null on the last
    #[schema(required)]
    pub next_cursor: Option<String>,
}

impl<T> Default for Page<T> {
    fn default() -> Self {
        Self { items: Vec::new(), next_cursor: None }
    }
}

impl<T> Page<T> {
    pub fn map<U>(self, convert: impl FnMut(T) -> U) -> Page<U> {
        Page { items: self.items.into_iter().map(convert).collect(), next_cursor: self.next_cursor }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::id::{EventId, Id};
    use crate::model::time::Time;
    use proptest::prelude::*;
    use std::collections::BTreeSet;

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn cursors_visit_each_row_once_while_newer_ones_arrive(
            times in prop::collection::vec(0..4_i64, 0..60),
            limit in 1..20_u32,
        ) {
            let mut rows: BTreeSet<_> = times.into_iter().map(|t| EventId::new(Time::from_millis(t))).collect();
            let expected: Vec<_> = rows.iter().rev().copied().collect();
            let (mut seen, mut cursor) = (Vec::new(), None);
            loop {
                let window = Paging { cursor, ..Paging::first(limit) }.window::<EventId>().unwrap();
                let older = rows.iter().rev().copied().filter(|id| window.after.is_none_or(|after| *id < after));
                let page = window.page(older.take(window.rows_to_read() as usize).collect(), |id| *id);
                prop_assert!(!page.items.is_empty() || expected.is_empty());
                seen.extend(page.items);
                rows.insert(EventId::new(Time::from_millis(4)));
                cursor = page.next_cursor;
                if cursor.is_none() {
                    break;
                }
            }
            prop_assert_eq!(seen, expected);
        }

        #[test]
        fn a_made_up_cursor_is_refused_by_name(cursor in ".{0,21}") {
            let refusal = Paging { cursor: Some(cursor), ..Paging::default() }.window::<EventId>().unwrap_err();
            prop_assert_eq!(refusal.field, "cursor");
        }
    }
}
