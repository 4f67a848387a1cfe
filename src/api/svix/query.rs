//! Query parameters, and lists with Svix's two iterators.
use super::error::{Error, Result};
use crate::model::history::HistoryQuery;
use crate::model::page::{Page, Paging, Scan};
use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use serde::Serialize;
use std::convert::Infallible;
use std::str::FromStr;

/// A handler takes the parameters that it knows, and [`Self::finish`] refuses the rest.
pub struct Query(Vec<(String, String)>);

impl<S: Sync> FromRequestParts<S> for Query {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> std::result::Result<Self, Infallible> {
        Ok(Self::parse(parts.uri.query().unwrap_or_default().as_bytes()))
    }
}

impl Query {
    pub fn parse(query: &[u8]) -> Self {
        Self(url::form_urlencoded::parse(query).into_owned().collect())
    }

    /// `parse` gives none for a text that is not `expected`.
    pub fn take_with<T>(
        &mut self,
        name: &str,
        expected: &str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>> {
        let given = self.0.extract_if(.., |(other, _)| other == name).last();
        let malformed = || Error::invalid(name, format!("give {name} as {expected}")).in_query();
        given.map(|(_, text)| parse(&text).ok_or_else(malformed)).transpose()
    }

    pub fn take<T: FromStr>(&mut self, name: &str, expected: &str) -> Result<Option<T>> {
        self.take_with(name, expected, |text| text.parse().ok())
    }

    pub fn flag(&mut self, name: &str, default: bool) -> Result<bool> {
        Ok(self.take_with(name, "true or false", |text| text.to_lowercase().parse().ok())?.unwrap_or(default))
    }

    pub fn time(&mut self, name: &str) -> Result<Option<crate::model::time::Time>> {
        self.take(name, "a time in RFC 3339 with an offset")
    }

    /// For a list that `order` can turn around.
    pub fn pages<K: FromStr>(&mut self, ascending_by_default: bool) -> Result<Pages<K>> {
        let ascending = self.take_with("order", "ascending or descending", |text| match text {
            "ascending" => Some(true),
            "descending" => Some(false),
            _ => None,
        })?;
        self.pages_in_order(ascending.unwrap_or(ascending_by_default))
    }

    fn pages_in_order<K: FromStr>(&mut self, ascending: bool) -> Result<Pages<K>> {
        let iterator = self.take::<String>("iterator", "text")?.filter(|iterator| !iterator.is_empty());
        let before = iterator.as_deref().and_then(|iterator| iterator.strip_prefix('-')).map(String::from);
        let is_backward = before.is_some();
        let paging =
            Paging { limit: self.take("limit", "a number")?, cursor: before.or(iterator), backward: false };
        let window = paging.window().map_err(|invalid| Error::from(invalid).in_query())?;
        Ok(Pages { scan: Scan { window, ascending: ascending != is_backward }, is_backward })
    }

    /// For a list of messages or attempts, which has the newest first. With `after` alone it starts at that end.
    pub fn history<K: FromStr>(&mut self) -> Result<(HistoryQuery, Pages<K>)> {
        let is_types = |name: &str| name.split('[').next() == Some("event_types");
        let lists: Vec<_> = self.0.extract_if(.., |(name, _)| is_types(name)).collect();
        let types = lists.iter().flat_map(|(_, list)| list.split(',')).filter(|name| !name.is_empty());
        let filter = HistoryQuery {
            types: types.map(Into::into).collect(),
            since: self.time("after")?,
            until: self.time("before")?,
            channel: self.take("channel", "text")?,
            tag: self.take("tag", "text")?,
            ..Default::default()
        };
        let mut pages = self.pages_in_order(false)?;
        if filter.since.is_some() && filter.until.is_none() && pages.scan.window.after.is_none() {
            (pages.scan.ascending, pages.is_backward) = (true, true);
        }
        Ok((filter, pages))
    }

    pub fn finish(self) -> Result<()> {
        let unknown = |(name, _): &(String, _)| Error::unsupported(name, "Outhook lacks this parameter");
        self.0.first().map_or(Ok(()), |first| Err(unknown(first).in_query()))
    }
}

pub struct Pages<K> {
    pub scan: Scan<K>,
    /// The page is the one before the iterator, and so is read against the order in which it is shown.
    is_backward: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct List<T> {
    data: Vec<T>,
    iterator: Option<String>,
    prev_iterator: Option<String>,
    done: bool,
}

impl<K: ToString> Pages<K> {
    pub fn list<R, T>(
        &self,
        mut page: Page<R>,
        key: impl Fn(&R) -> K,
        render: impl FnMut(R) -> T,
    ) -> List<T> {
        if self.is_backward {
            page.items.reverse();
        }
        List {
            iterator: page.items.last().map(|last| key(last).to_string()),
            prev_iterator: page.items.first().map(|first| format!("-{}", key(first).to_string())),
            done: page.next_cursor.is_none(),
            data: page.items.into_iter().map(render).collect(),
        }
    }
}
