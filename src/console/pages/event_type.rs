//! One event type: what it means, and what its `data` holds.
use super::catalogue::description;
use crate::console::problem::Problem;
use crate::console::view::layout::{self, Tab};
use crate::console::view::parts::{Tone, badge, card, code, indented};
use crate::console::view::{markdown, schema_table};
use crate::console::visit::TeamVisit;
use crate::model::catalogue::EventType;
use maud::{Markup, html};

pub async fn show(visit: TeamVisit) -> Result<Markup, Problem> {
    let language = visit.language;
    let event = visit.service.event_type(&visit.caller, &visit.id::<String>()?).await?;
    if event.archived || !visit.can_get(&event.name) {
        return Err(Problem::NotFound);
    }
    let text = description(language, &EventType::built_in(), &event.name, &event.description);
    let content = html! {
        section.card {
            (markdown::render(&text))
            @if event.enforce { p { (visit.text("schema-enforced.about")) } }
        }
        @if let Some(example) = &event.example {
            (card(language, "card-example", html! { div { (code(language, "example", "data", &indented(example.get()))) } }))
        }
        @if let Some(schema) = &event.schema {
            (card(language, "card-fields", schema_table::render(language, schema.get())))
            (card(language, "card-schema", html! { div { (code(language, "schema", "JSON Schema", &indented(schema.get()))) } }))
        }
    };
    let enforced = html! { @if event.enforce { (badge(Tone::Good, visit.text("schema-enforced"))) } };
    Ok(layout::detail_page(&visit, Tab::CATALOGUE, &event.name, enforced, content))
}
