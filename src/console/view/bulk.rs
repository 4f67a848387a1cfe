//! Actions on any number of deliveries or events. A page counts them, says what the count covers, and posts exactly that.
use super::form::{Form, Values};
use super::parts::{Tone, duration, fact, time};
use super::period;
use crate::console::i18n::{Language, t};
use crate::console::notice::Notice;
use crate::console::problem::Problem;
use crate::console::visit::Visit;
use crate::model::invalid::Invalid;
use crate::model::time::{MILLISECOND, Time};
use crate::service;
use axum::response::Response;
use maud::{Markup, html};
use std::time::Duration;

/// The field that has the period as so many hours, or as [`ALL_TIME`].
pub const HOURS: &str = "hours";
pub const ALL_TIME: &str = "all";
const COUNTED_AT: &str = "counted_at";
const COUNT: &str = "count";
/// The query of the page that asked.
const ASKED: &str = "asked";

/// The form that chooses events and asks for their count. `more` is the action's own fields.
pub fn selection(visit: &Visit, form: &Form, period_label: &str, more: Markup) -> Markup {
    let periods = form.or_unset("label-own-period", periods(visit.language, form.values.text(HOURS)));
    let fields = html! {
        (more)
        div.columns { (form.select(HOURS, period_label, periods)) (form.input("types", "field-types")) }
        div.columns { (period::ends(form)) }
    };
    counting_form(visit, form, fields)
}

/// The script withdraws the page's question when one of these fields changes.
pub fn counting_form(visit: &Visit, form: &Form, fields: Markup) -> Markup {
    html! {
        form.fields #selection {
            (form.general_fault())
            (fields)
            div.actions { button.button { (visit.text("action-count")) } }
        }
    }
}

/// The usual ones, and `chosen`.
pub fn periods(language: Language, chosen: &str) -> Vec<(String, String)> {
    let mut periods = Vec::from(period::choices(language));
    if let Some(hours) = chosen.parse().ok().filter(|_| periods.iter().all(|(usual, _)| usual != chosen)) {
        periods.push((chosen.into(), last(language, hours)));
    }
    periods.push((ALL_TIME.into(), language.text("label-all-time")));
    periods
}

fn last(language: Language, hours: u16) -> String {
    t!(language, "time-last", duration = duration(language, Duration::from_hours(hours.into())))
}

/// The events that the fields of [`selection`] choose.
pub struct Scope {
    pub types: Option<Vec<String>>,
    /// From the field From.
    pub since: Time,
    /// Where the period of so many hours begins.
    pub recent: Time,
    pub until: Time,
    hours: Option<u16>,
    values: Values,
}

impl Scope {
    /// Whether the page was asked for a count.
    pub fn is_asked(values: &Values) -> bool {
        values.has("since") || values.has(HOURS)
    }

    /// A post goes by the moment of its count: its period does not slide, and what was published since is left alone.
    pub fn read(visit: &Visit, values: &Values) -> Result<Self, Invalid> {
        let posted = if visit.method.is_safe() { None } else { values.time(COUNTED_AT)? };
        let counted_at = posted.unwrap_or(visit.service.now() + MILLISECOND);
        let (since, until) = period::read_ends(values)?;
        if since.is_none() && values.filled(HOURS).is_none() {
            return Err(Invalid::new("since", "empty", "give since"));
        }
        let hours = if values.text(HOURS) == ALL_TIME { None } else { values.optional(HOURS)? };
        let mut scope = Self {
            types: values.names("types"),
            since: since.unwrap_or(Time::EPOCH),
            recent: hours.map_or(Time::EPOCH, |hours| period::start(hours, counted_at)),
            until: until.unwrap_or(Time::MAX).min(counted_at),
            hours,
            values: values.clone().with(COUNTED_AT, counted_at.to_string()),
        };
        // A period that lies wholly after its end is empty.
        scope.until = scope.until.max(scope.since);
        Ok(scope)
    }

    /// For an action whose period goes by when events were created.
    pub fn start(&self) -> Time {
        self.since.max(self.recent).min(self.until)
    }

    /// `own` is the facts of the action's own fields.
    pub fn question(&self, language: Language, id: &'static str, count: u64, own: Markup) -> Question {
        let types = self.types.as_ref().map(|types| html! { code { (types.join(", ")) } });
        let covers = html! {
            (own)
            (fact(language, "field-types", types.unwrap_or(html! { (language.text("label-every-type")) })))
            @match self.hours {
                Some(hours) => (fact(language, "field-period", last(language, hours))),
                None if self.since == Time::EPOCH => (fact(language, "field-period", language.text("label-all-time"))),
                None => {}
            }
            @if self.since != Time::EPOCH { (fact(language, "label-created-since", time(self.since))) }
            (fact(language, "label-created-before", time(self.until)))
        };
        Question { id, count, covers, fields: self.values.clone(), advice: html! {} }
    }
}

pub struct Question {
    /// The string that asks. Its `about` says what follows, and its `action` is the button.
    pub id: &'static str,
    pub count: u64,
    /// Entries of a `dl` that say what was counted.
    pub covers: Markup,
    /// What the button posts.
    pub fields: Values,
    pub advice: Markup,
}

impl Question {
    pub fn show(self, visit: &Visit, action: &str, button_class: &str) -> Markup {
        let Self { id, count, covers, fields, advice } = self;
        let fields = fields.clone().with(ASKED, fields.query_string()).with(COUNT, count.to_string());
        let confirm = html! {
            @for (name, _) in fields.all_filled() { input type="hidden" name=(name) value=(fields.untrimmed(name)); }
            button.button.(button_class) { (visit.text(&format!("{id}.action"))) }
        };
        html! {
            div.notice.(if count > 0 { Tone::Warn } else { Tone::Plain }) #question role="status" {
                strong { (t!(visit.language, id, count = count)) }
                dl.facts { (covers) }
                @if count > 0 { p { (visit.text(&format!("{id}.about"))) } }
                (advice)
                @if count > 0 { (visit.form(action, "actions", confirm)) }
                p.withdrawn { (visit.text("note-count-again")) }
            }
        }
    }
}

/// Ends the post of a question. It counts again first, as deliveries may have ended meanwhile, and goes back to the page
/// that asked if there are more now. Nothing is done unless both counts are known.
pub async fn confirm(
    visit: &Visit,
    (asked_on, count): (&str, impl Future<Output = service::Result<u64>>),
    (ends_on, act): (&str, impl Future<Output = service::Result<Notice>>),
) -> Result<Response, Problem> {
    let has_grown = async { Ok(count.await? > visit.values.required::<u64>(COUNT)?) };
    let refusal = match has_grown.await {
        Ok(false) => return visit.report(act.await, ends_on).await,
        Ok(true) => Ok(Notice::Refused(visit.text("note-count-grown"))),
        Err(error) => Err(error),
    };
    visit.report(refusal, &visit.values.pairs(ASKED).onto(asked_on)).await
}
