//! The operator's way to erase the events that have a tag.
use crate::console::i18n::t;
use crate::console::notice::Notice;
use crate::console::problem::Problem;
use crate::console::view::bulk::{self, Question};
use crate::console::view::form::Form;
use crate::console::view::layout::{self, Tab};
use crate::console::view::parts::{card, fact};
use crate::console::visit::TeamVisit;
use crate::service::history::erasure::Erasure;
use crate::service::{self, Need};
use axum::response::Response;
use futures_util::TryFutureExt;
use maud::{Markup, html};

pub async fn ask(visit: TeamVisit) -> Result<Markup, Problem> {
    visit.require(Need::Operate)?;
    let (tag, mut form) = (visit.values.untrimmed("tag"), Form::new(visit.language, visit.query()));
    let count = if tag.is_empty() { None } else { form.take_refusal(erase(&visit, true).await)? };
    let covers = html! {
        (fact(visit.language, "field-team", &visit.team.name))
        (fact(visit.language, "field-tag", html! { code { (tag) } }))
    };
    let question = count.map(|count| Question {
        id: "confirm-erase",
        count,
        covers,
        fields: visit.query(),
        advice: html! {},
    });
    let content = html! {
        @if let Some(question) = question { (question.show(&visit, &visit.path("erase"), "destructive")) }
        (card(visit.language, "card-erase", bulk::counting_form(&visit, &form, form.input("tag", "field-tag"))))
    };
    Ok(layout::detail_page(&visit, Tab::EVENTS, &visit.text("action-erase"), html! {}, content))
}

pub async fn run(visit: TeamVisit) -> Result<Response, Problem> {
    let act =
        erase(&visit, false).map_ok(|count| Notice::Done(t!(visit.language, "done-erased", count = count)));
    bulk::confirm(&visit, (&visit.path("erase"), erase(&visit, true)), (&visit.path(Tab::EVENTS.0), act))
        .await
}

async fn erase(visit: &TeamVisit, dry_run: bool) -> service::Result<u64> {
    let erasure = Erasure { tag: visit.values.untrimmed("tag").into(), dry_run };
    visit.service.erase_events(&visit.caller, &visit.at, erasure).await
}
