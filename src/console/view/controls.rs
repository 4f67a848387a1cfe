//! Buttons, confirmations and paging.
use crate::console::visit::{TeamVisit, Visit};
use crate::model::page::Paging;
use maud::{Markup, html};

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
    let unverified = visit.role.is_some_and(|role| role.writes());
    html! {
        p.muted { (visit.text(if unverified { "problem-unverified.about" } else { "problem-read-only" })) }
    }
}

/// The page of a list that the query asks for.
pub fn paging(visit: &Visit) -> Paging {
    Paging { limit: Some(25), cursor: visit.values.filled("cursor").map(Into::into) }
}

/// Links to the first and the next page, with the list's filters kept.
pub fn pager(visit: &Visit, next_cursor: Option<&str>) -> Markup {
    let is_first = visit.values.filled("cursor").is_none();
    let link = |cursor: &str, label| {
        let query = visit.query().with("cursor", cursor).query_string();
        html! { a.button.small href={ "?" (query) } { (visit.text(label)) } }
    };
    html! {
        @if !is_first || next_cursor.is_some() {
            footer {
                div { @if !is_first { (link("", "action-newest")) } }
                @if let Some(cursor) = next_cursor { (link(cursor, "action-older")) }
            }
        }
    }
}
