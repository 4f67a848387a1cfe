//! Buttons and confirmations.
use crate::console::visit::{TeamVisit, Visit};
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
    let why = match visit.access.role {
        None => "problem-staff-role",
        _ if visit.caller.is_in_svix_portal() => "problem-not-granted",
        Some(role) if role.writes() => "problem-unverified.about",
        _ => "problem-read-only",
    };
    html! { p.muted { (visit.text(why)) } }
}
