//! A list, a page at a time, and the way back to that page.
use super::form::Values;
use crate::console::visit::{TeamVisit, Visit};
use crate::model::console::parse_team_page;
use crate::model::page::{Page, Paging};
use crate::service::{self, Error};
use maud::{Markup, html};

/// In a detail page's query, or in a form: the team's list that led there, with its filters and page.
pub const LIST: &str = "list";
const CURSOR: &str = "cursor";
const ROWS: u32 = 25;

/// The page of a list that the query asks for.
pub struct Listing<T> {
    pub items: Vec<T>,
    is_later_page: bool,
    /// The first page's cursor is empty.
    previous: Option<String>,
    next: Option<String>,
}

impl<T> Default for Listing<T> {
    fn default() -> Self {
        Self { items: Vec::new(), is_later_page: false, previous: None, next: None }
    }
}

impl<T> Listing<T> {
    /// `list` is also read backward from the cursor, which finds where the page before begins.
    pub async fn read<F>(visit: &Visit, list: impl Fn(Paging) -> F) -> service::Result<Self>
    where
        F: Future<Output = service::Result<Page<T>>>,
    {
        let cursor = visit.values.filled(CURSOR).map(String::from);
        let (is_later_page, paging) = (cursor.is_some(), Paging { cursor, ..Paging::first(ROWS) });
        let Page { items, next_cursor: next } = match list(paging.clone()).await {
            Err(Error::Invalid(fault)) if fault.field == CURSOR => {
                return Ok(Self { is_later_page, ..Self::default() });
            }
            page => page?,
        };
        let previous = match is_later_page {
            true => Some(list(Paging { backward: true, ..paging }).await?.next_cursor.unwrap_or_default()),
            false => None,
        };
        Ok(Self { items, is_later_page, previous, next })
    }

    /// The string for a page with no rows. Only a list's one page can say, by `of_list`, that it has none at all.
    pub fn why_empty<'a>(&self, of_list: &'a str) -> &'a str {
        match self {
            Self { next: Some(_), .. } => "empty-so-far",
            Self { is_later_page: true, .. } => "empty-page",
            _ => of_list,
        }
    }

    /// Links to the pages around this one, with the list's filters kept.
    pub fn pager(&self, visit: &Visit) -> Markup {
        let link = |cursor: &str, label| {
            let query = visit.query().with(CURSOR, cursor).query_string();
            html! { a.button.small href={ "?" (query) } { (visit.text(label)) } }
        };
        html! {
            @if self.is_later_page || self.next.is_some() {
                footer {
                    div.actions {
                        @if self.is_later_page { (link("", "action-newest")) }
                        @if let Some(previous) = &self.previous { (link(previous, "action-newer")) }
                    }
                    @if let Some(next) = &self.next { (link(next, "action-older")) }
                }
            }
        }
    }
}

/// This page of a team's list, as [`LIST`] holds it.
pub fn here(visit: &Visit) -> String {
    visit.query().onto(visit.page.rsplit('/').next().unwrap_or_default())
}

/// `url`, told of this list's filters and page.
pub fn from_list(visit: &Visit, url: &str) -> String {
    Values::default().with(LIST, here(visit)).onto(url)
}

/// The list that led here, as it was left.
pub fn way_back(visit: &TeamVisit) -> Option<String> {
    parse_team_page(visit.values.text(LIST)).ok().map(|page| visit.path(page))
}
