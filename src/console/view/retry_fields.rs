//! How long a destination's requests may take, and when one that failed is tried again.
use super::edit::Edit;
use super::form::{Form, Values};
use crate::console::i18n::Language;
use crate::model::destination::Destination;
use crate::model::invalid::Invalid;
use crate::model::retry::{Retry, RetryPolicy};
use crate::model::time_span::TimeSpan;
use maud::{Markup, html};

const OWN: &str = "own";
const WAITS: &str = "retry.waits";

pub fn fields(language: Language, form: &Form) -> Markup {
    let mut policies = form.choices("retry", &[RetryPolicy::Exponential, RetryPolicy::Stepped]);
    policies.push((OWN.into(), language.text("retry-own")));
    html! {
        div.columns {
            (form.select("retry", "field-retry", form.or_unset("retry-default", policies)))
            (form.input(WAITS, "field-waits"))
            (form.input("timeout", "field-timeout"))
        }
    }
}

pub fn fill(values: Values, destination: &Destination) -> Values {
    let values = values.with("timeout", destination.timeout.clone().map(String::from).unwrap_or_default());
    match &destination.retry {
        Some(waits @ Retry::Waits(_)) => values.with("retry", OWN).with(WAITS, waits.to_string()),
        retry => values.with_variant("retry", retry.as_ref().and_then(Retry::policy)),
    }
}

pub fn describe(language: Language, retry: &Retry) -> String {
    retry.policy().map_or_else(|| retry.to_string(), |policy| language.name("retry", policy))
}

/// Whoever types waits means them, whatever the menu still says.
pub fn read_retry(edit: &Edit) -> Result<Option<Retry>, Invalid> {
    let waits = edit.typed.filled(WAITS);
    let keeps_menu = edit.typed.text("retry") == edit.shown.text("retry");
    if edit.typed.text("retry") != OWN && !(keeps_menu && waits.is_some()) {
        return edit.typed.optional("retry");
    }
    let malformed = || Invalid::new(WAITS, "waits-malformed", "list waits such as 1m, 30m, 4h");
    let waits = waits.ok_or_else(malformed)?;
    waits.trim_end_matches(',').parse().map(Some).map_err(|_| malformed())
}

/// A bare number is seconds.
pub fn read_timeout(values: &Values) -> Result<Option<TimeSpan>, Invalid> {
    let read = |text: &str| text.parse().or_else(|_| format!("{text}s").parse());
    let unreadable = |_| Invalid::new("timeout", "timeout-range", "set timeout between 1s and 60s");
    values.filled("timeout").map(read).transpose().map_err(unreadable)
}
