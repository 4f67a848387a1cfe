//! Cards, tables, badges and the spelling of times.
use super::icon::Icon;
use crate::console::i18n::{Language, t};
use crate::model::time::Time;
use maud::{Markup, Render, html};
use std::io::Cursor;
use std::time::Duration;
use strum::IntoStaticStr;

/// Indenting multiplies deeply nested text, so whatever would outgrow this is shown as it is.
const MAX_INDENTED_BYTES: usize = 256 << 10;

#[derive(Clone, Copy, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Tone {
    Good,
    Warn,
    Bad,
    Plain,
}

impl Render for Tone {
    fn render_to(&self, buffer: &mut String) {
        buffer.push_str(self.into());
    }
}

pub fn badge(tone: Tone, text: String) -> Markup {
    html! { span.badge.(tone) { (text) } }
}

pub fn notice(tone: Tone, content: impl Render) -> Markup {
    html! { div.notice.(tone) role="status" { (content) } }
}

/// A notice that something has stopped, and why.
pub fn alarm(title: String, why: String) -> Markup {
    notice(Tone::Bad, html! { strong { (title) } p { (why) } })
}

/// A card headed by the string `id` and its `about` attribute. Each element of `body` is one band.
pub fn card(language: Language, id: &str, body: Markup) -> Markup {
    card_with(language, id, html! {}, body)
}

pub fn card_with(language: Language, id: &str, aside: Markup, body: Markup) -> Markup {
    html! {
        section.card id=(id) {
            header {
                div {
                    h2 { (language.text(id)) }
                    @if let Some(about) = language.optional_text(&format!("{id}.about")) { p.muted { (about) } }
                }
                (aside)
            }
            (body)
        }
    }
}

pub fn empty(language: Language, icon: Icon, id: &str) -> Markup {
    html! {
        div.empty { (icon) strong { (language.text(id)) } p { (language.text(&format!("{id}.about"))) } }
    }
}

pub fn table(language: Language, headings: &[&str], rows: Markup) -> Markup {
    html! {
        div.table {
            table {
                thead {
                    tr {
                        @for id in headings {
                            th scope="col" { span.unseen[*id == "label-actions"] { (language.text(id)) } }
                        }
                    }
                }
                tbody { (rows) }
            }
        }
    }
}

/// Without `rows`, the icon and the string that say why there are none.
pub fn table_or_empty(
    language: Language,
    headings: &[&str],
    rows: Markup,
    (icon, id): (Icon, &str),
) -> Markup {
    if rows.0.is_empty() { empty(language, icon, id) } else { table(language, headings, rows) }
}

/// A cell whose value means nothing without its heading, which a phone shows beside it.
pub fn labelled_cell(language: Language, heading: &str, value: impl Render) -> Markup {
    html! { td.short data-label=(language.text(heading)) { (value) } }
}

/// One entry of a `dl`.
pub fn fact(language: Language, label: &str, value: impl Render) -> Markup {
    html! { div { dt { (language.text(label)) } dd { (value) } } }
}

/// In UTC; the script turns it into the reader's zone.
pub fn time(time: Time) -> Markup {
    html! { time datetime=(time) { (time.timestamp().strftime("%Y-%m-%d %H:%M:%S UTC")) } }
}

/// The UTC day, as billing periods and charts count them.
pub fn day(language: Language, time: Time) -> String {
    let date = jiff::tz::Offset::UTC.to_datetime(time.timestamp());
    t!(language, "time-day", month = date.month(), day = date.day())
}

/// Exact, in the largest unit that divides it. Up to three days read better as hours.
pub fn duration(language: Language, duration: Duration) -> String {
    let seconds = duration.as_secs();
    let units = [("time-days", 86_400, 4), ("time-hours", 3600, 1), ("time-minutes", 60, 1)];
    match units.into_iter().find(|(_, unit, least)| seconds.is_multiple_of(*unit) && seconds >= unit * least)
    {
        Some((id, unit, _)) => t!(language, id, count = seconds / unit),
        None => t!(language, "time-seconds", count = duration.as_millis() as f64 / 1000.0),
    }
}

/// How long something has lasted, rounded down to a unit that is easy to read.
pub fn age(language: Language, age: Duration) -> String {
    let unit = [86_400, 3600, 60].into_iter().find(|unit| age.as_secs() >= 2 * unit).unwrap_or(1);
    duration(language, Duration::from_secs(age.as_secs() / unit * unit))
}

/// `1234567` as `1,234,567`, which both languages write alike.
pub fn count(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", count(number / 1000), number % 1000),
    }
}

/// At most `most` characters, and a mark where there were more.
pub fn clipped(text: &str, most: usize) -> String {
    text.char_indices().nth(most).map_or_else(|| text.into(), |(end, _)| format!("{}…", &text[..end]))
}

/// Copies the text of the element `source`. Only the script can do that, so the script reveals it.
pub fn copy_button(language: Language, class: &str, source: &str) -> Markup {
    html! {
        button.button.(class) type="button" hidden aria-live="polite" data-copy=(source)
            data-copied=(language.text("action-copied")) { (language.text("action-copy")) }
    }
}

/// `id` is unique in the page.
pub fn code(language: Language, id: &str, caption: &str, text: &str) -> Markup {
    html! {
        figure.code {
            figcaption { (caption) (copy_button(language, "small quiet", id)) }
            pre tabindex="0" { code id=(id) { (text) } }
        }
    }
}

/// Changes white space alone: keys keep their order, and numbers their spelling.
pub fn indented(json: &str) -> String {
    let mut room = Cursor::new(vec![0; MAX_INDENTED_BYTES].into_boxed_slice());
    match jsonformat::format_reader_writer(json.as_bytes(), &mut room, jsonformat::Indentation::TwoSpace) {
        Ok(()) => String::from_utf8_lossy(&room.get_ref()[..room.position() as usize]).into_owned(),
        Err(_) => json.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn indenting_keeps_the_publishers_spelling_and_is_bounded() {
        assert_eq!(indented(r#"{"z":2.50,"a":"{,"}"#), "{\n  \"z\": 2.50,\n  \"a\": \"{,\"\n}\n");
        let deep = "[".repeat(50_000);
        assert_eq!(indented(&deep), deep);
    }

    #[test]
    fn a_setting_is_quoted_exactly_and_an_age_is_rounded_down() {
        let exact =
            [60, 90, 72 * 3600, 14 * 86_400].map(|it| duration(Language::English, Duration::from_secs(it)));
        assert_eq!(exact, ["1 minute", "90 seconds", "72 hours", "14 days"]);
        assert_eq!(age(Language::Korean, Duration::from_secs(2 * 3600 + 3599)), "2시간");
    }
}
