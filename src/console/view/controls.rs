//! Buttons, confirmations and paging.
use super::form::Values;
use crate::console::visit::{TeamVisit, Visit};
use crate::model::page::Paging;
use maud::{Markup, html};

/// In a detail page's query: the query of the list that led there.
pub const LIST: &str = "list";
/// In a list's query: the cursors of the pages before, with this mark for the first.
const TRAIL: &str = "trail";
const FIRST_PAGE: &str = "-";
const LONGEST_TRAIL: usize = 20;

pub fn submit(visit: &Visit, label: &str) -> Markup {
    html! { div.actions { button.button.primary { (visit.text(label)) } } }
}

/// A form that is only a button.
pub fn post_button(visit: &Visit, action: &str, class: &str, label: &str) -> Markup {
    visit.form(action, "", html! { button.button.(class) { (visit.text(label)) } })
}

/// A button that asks before it posts. The question is a modal dialog.
pub struct Confirmation<'a> {
    pub action: String,
    /// The string on both buttons.
    pub label: &'a str,
    pub question: String,
    pub detail: Markup,
}

impl Confirmation<'_> {
    pub fn button(self, visit: &Visit, class: &str) -> Markup {
        let Self { action, label, question, detail } = self;
        let id = Vec::from_iter(action.rsplit('/').take(2)).join("-");
        let content = html! {
            h2 { (question) }
            (detail)
            div.actions {
                button.button.destructive { (visit.text(label)) }
                button.button type="button" commandfor=(id) command="close" autofocus {
                    (visit.text("action-cancel"))
                }
            }
        };
        html! {
            button.button.(class) type="button" commandfor=(id) command="show-modal" { (visit.text(label)) }
            dialog id=(id) aria-label=(question) { (visit.form(&action, "dialog", content)) }
        }
    }
}

/// Stands where a form would, for those who may not use it.
pub fn read_only(visit: &TeamVisit) -> Markup {
    let why = match visit.access.role {
        None => "problem-staff-role",
        _ if visit.caller.is_in_svix_portal() => "problem-not-granted",
        Some(role) if role.writes() => "problem-unverified.about",
        _ => "problem-read-only",
    };
    html! { p.muted { (visit.text(why)) } }
}

/// The page of a list that the query asks for.
pub fn paging(visit: &Visit) -> Paging {
    Paging { limit: Some(25), cursor: visit.values.filled("cursor").map(Into::into) }
}

/// `url`, told of this list's filters and page.
pub fn from_list(visit: &Visit, url: &str) -> String {
    Values::default().with(LIST, visit.query().query_string()).onto(url)
}

/// Links to the pages around this one, with the list's filters kept.
pub fn pager(visit: &Visit, next_cursor: Option<&str>) -> Markup {
    let cursor = visit.values.filled("cursor");
    let trail = Vec::from_iter(visit.values.text(TRAIL).split_whitespace());
    let link = |cursor: &str, trail: &[&str], label| {
        let trail = trail[trail.len().saturating_sub(LONGEST_TRAIL)..].join(" ");
        let cursor = if cursor == FIRST_PAGE { "" } else { cursor };
        let query = visit.query().with("cursor", cursor).with(TRAIL, trail).query_string();
        html! { a.button.small href={ "?" (query) } { (visit.text(label)) } }
    };
    html! {
        @if cursor.is_some() || next_cursor.is_some() {
            footer {
                div.actions {
                    @if cursor.is_some() && trail != [FIRST_PAGE] { (link(FIRST_PAGE, &[], "action-newest")) }
                    @if let Some((previous, earlier)) = trail.split_last() { (link(previous, earlier, "action-newer")) }
                }
                @if let Some(next) = next_cursor {
                    (link(next, &[&trail[..], &[cursor.unwrap_or(FIRST_PAGE)]].concat(), "action-older"))
                }
            }
        }
    }
}
