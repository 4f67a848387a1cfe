//! The event types that a team can receive.
use crate::console::i18n::Language;
use crate::console::problem::Problem;
use crate::console::view::layout::{self, Tab};
use crate::console::view::markdown;
use crate::console::view::parts::{code, indented};
use crate::console::visit::TeamVisit;
use crate::model::catalogue::EventType;
use maud::{Markup, html};

pub async fn show(visit: TeamVisit) -> Result<Markup, Problem> {
    let built_in = EventType::built_in();
    let mut resources = visit.service.catalogue(&visit.caller).await?;
    resources.iter_mut().for_each(|resource| resource.events.retain(|event| visit.can_get(&event.name)));
    resources.retain(|resource| !resource.events.is_empty());
    let content = html! {
        @for resource in &resources {
            section.card {
                header { h2 { (resource.name) } }
                @for event in &resource.events {
                    (entry(visit.language, event, &built_in))
                }
            }
        }
    };
    Ok(layout::team_page(&visit, Tab::CATALOGUE, content))
}

fn entry(language: Language, event: &EventType, built_in: &[EventType]) -> Markup {
    // The operator's own words are shown as they are; only Outhook's have a translation.
    let is_ours = built_in.iter().any(|ours| ours.description == event.description);
    let translated =
        language.optional_text(&format!("builtin-{}", event.name.replace('.', "-"))).filter(|_| is_ours);
    let samples =
        [("action-show-example", event.example.as_ref()), ("action-show-schema", event.schema.as_ref())];
    html! {
        div.entry {
            h3 { code { (event.name) } }
            (markdown::render(translated.as_ref().unwrap_or(&event.description)))
            @for (label, json) in samples.into_iter().filter_map(|(label, json)| Some((label, json?))) {
                details.fold {
                    summary { (language.text(label)) }
                    (code(language, &format!("{label}-{}", event.name), "data", &indented(json.get())))
                }
            }
        }
    }
}
