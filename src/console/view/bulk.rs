//! Actions on any number of deliveries. A page counts them first, and then posts what it counted.
use super::form::{Form, Values};
use super::parts::{Tone, notice};
use super::period;
use crate::console::i18n::t;
use crate::console::visit::Visit;
use crate::model::invalid::Invalid;
use crate::model::time::Time;
use maud::{Markup, html};

/// The form that chooses events and asks for their count. `more` is the action's own fields.
pub fn selection(visit: &Visit, form: &Form, more: Markup) -> Markup {
    html! {
        form.fields {
            (form.general_fault())
            div.columns { (period::ends(form)) }
            div.columns { (form.input("types", "field-types")) (more) }
            div.actions { button.button { (visit.text("action-count")) } }
        }
    }
}

pub fn read_period(values: &Values) -> Result<(Time, Option<Time>), Invalid> {
    let (since, until) = period::read_ends(values)?;
    Ok((since.ok_or_else(|| Invalid::new("since", "empty", "give since"))?, until))
}

/// The string `id` asks, its `about` says what follows, and its `action` is the button. What is published after
/// `counted_at` is left alone, so that the count holds.
pub fn question(visit: &Visit, id: &str, count: u64, counted_at: Time, action: &str) -> Markup {
    let until = visit.values.time("until").ok().flatten().map_or(counted_at, |until| until.min(counted_at));
    let values = visit.query().with("until", until.to_string());
    let confirm = html! {
        @for (name, value) in values.all_filled() { input type="hidden" name=(name) value=(value); }
        button.button.primary { (visit.text(&format!("{id}.action"))) }
    };
    let content = html! {
        strong { (t!(visit.language, id, count = count)) }
        @if count > 0 { p { (visit.text(&format!("{id}.about"))) } (visit.form(action, "actions", confirm)) }
    };
    notice(if count > 0 { Tone::Warn } else { Tone::Plain }, content)
}
