//! The event types that a team can receive, in groups.
use crate::console::i18n::Language;
use crate::console::problem::Problem;
use crate::console::view::form::Form;
use crate::console::view::icon::Icon;
use crate::console::view::layout::{self, Tab};
use crate::console::view::list::{Listing, from_list};
use crate::console::view::markdown;
use crate::console::view::parts::{clipped, empty};
use crate::console::visit::TeamVisit;
use crate::model::catalogue::EventType;
use crate::model::page::Paging;
use crate::service::tenancy::catalogue_lists::{Summary, group_of};
use maud::{Markup, html};

const TYPES_ON_A_PAGE: u32 = 100;
const MOST_WORDS: usize = 10;

pub async fn show(visit: TeamVisit) -> Result<Markup, Problem> {
    let (language, form) = (visit.language, Form::new(visit.language, visit.query()));
    let (built_in, sought) = (EventType::built_in(), visit.values.text("find").to_lowercase());
    let text_of = |it: &Summary| description(language, &built_in, &it.name, &it.description);
    let is_wanted = |it: &Summary| {
        let text = format!("{} {}", it.name, text_of(it)).to_lowercase();
        visit.can_get(&it.name) && sought.split_whitespace().take(MOST_WORDS).all(|word| text.contains(word))
    };
    let (service, caller) = (&visit.service, &visit.caller);
    let find = |paging| async move {
        service.find_event_types(caller, is_wanted, &Paging { limit: Some(TYPES_ON_A_PAGE), ..paging }).await
    };
    let types = Listing::read(&visit, find).await?;
    let content = html! {
        section.card {
            form.filters { (form.input("find", "field-find-type")) button.button { (visit.text("action-find")) } }
            @for group in types.items.chunk_by(|one, next| group_of(&one.name) == group_of(&next.name)) {
                div.resource {
                    h2 { (group_of(&group[0].name)) }
                    ul {
                        @for it in group {
                            li {
                                a href=(from_list(&visit, &visit.path(format!("event-types/{}", it.name)))) { (it.name) }
                                p.muted { (clipped(&markdown::first_paragraph(&text_of(it)), 140)) }
                            }
                        }
                    }
                }
            }
            @if types.items.is_empty() { (empty(language, Icon::List, types.why_empty("empty-matches"))) }
            (types.pager(&visit))
        }
    };
    Ok(layout::team_page(&visit, Tab::CATALOGUE, content))
}

/// The operator's own words are shown as they are; only Outhook's have a translation.
pub fn description(language: Language, built_in: &[EventType], name: &str, stored: &str) -> String {
    let ours = built_in.iter().find(|ours| ours.name == name && ours.description == stored);
    ours.and_then(|_| language.optional_text(&format!("builtin-{}", name.replace('.', "-"))))
        .unwrap_or_else(|| stored.into())
}
