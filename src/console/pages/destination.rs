//! One destination: its health, its settings and a test send.
use super::{filter, recovery, rotation, transformation, webhooks};
use crate::console::i18n::t;
use crate::console::notice::Notice;
use crate::console::problem::{Problem, refuse};
use crate::console::view::controls::{post_button, read_only, submit};
use crate::console::view::form::{Form, Values};
use crate::console::view::icon::Icon;
use crate::console::view::layout::{self, Tab};
use crate::console::view::parts::{Tone, alarm, card, card_with, count, empty, fact, time};
use crate::console::view::signing_fields::Formats;
use crate::console::view::{chart, credential_fields, destination_form, event_type_picker, outcome, trouble};
use crate::console::visit::TeamVisit;
use crate::model::destination::Destination;
use crate::model::health::DayTally;
use crate::model::time::Time;
use crate::service::Need;
use crate::service::destinations::Loss;
use crate::service::destinations::test_sends::TestRequest;
use axum::response::{IntoResponse, Response};
use maud::{Markup, html};
use std::time::Duration;

/// The hidden field that lists the losses of which the person was warned.
const WARNED_OF: &str = "warned_of";

pub async fn show(visit: TeamVisit) -> Result<Markup, Problem> {
    page(&visit, &load(&visit).await?, None).await
}

pub async fn change(visit: TeamVisit) -> Result<Response, Problem> {
    visit.require(Need::EditDestinations)?;
    let destination = load(&visit).await?;
    let refused = |error| refuse(&visit, error, |form| posted_page(&visit, form));
    let mut change = match destination_form::read_change(&visit.values, &destination) {
        Ok(change) => change,
        Err(fault) => return refused(fault.into()).await,
    };
    let losses = match visit.service.losses(&mut change, &destination).await {
        Ok(losses) => losses,
        Err(error) => return refused(error).await,
    };
    let warned_of = visit.values.names(WARNED_OF);
    if !losses.iter().all(|loss| warned_of.iter().flatten().any(|known| *known == key(loss))) {
        let form = Form::new(visit.language, visit.values.clone());
        return Ok(page(&visit, &destination, Some((form, losses))).await?.into_response());
    }
    match visit.service.change_destination(&visit.caller, &visit.at, &destination.id.into(), change).await {
        Ok(_) => visit.finish(Notice::Done(visit.text("done-saved")), &path(&visit, &destination, "")).await,
        Err(error) => refused(error).await,
    }
}

/// The destination is read again, since a change to it may be why the form was refused.
async fn posted_page(visit: &TeamVisit, form: Form) -> Result<Markup, Problem> {
    page(visit, &load(visit).await?, Some((form, Vec::new()))).await
}

pub async fn test(visit: TeamVisit) -> Result<Response, Problem> {
    let destination = load(&visit).await?;
    let request = TestRequest { event_type: visit.values.filled("type").map(Into::into), data: None };
    let sent =
        visit.service.test_destination(&visit.caller, &visit.at, &destination.id.into(), request).await;
    if sent.is_ok() && destination.is_pulled() {
        return visit
            .finish(Notice::Done(visit.text("done-test-waits")), &path(&visit, &destination, ""))
            .await;
    }
    let notice = sent.map(|sent| sent.attempt).map(|attempt| Notice::Tested {
        status: attempt.status,
        error: attempt.error,
        error_code: attempt.error_code,
        response: attempt.response,
        duration_ms: attempt.duration_ms,
    });
    visit.report(notice, &path(&visit, &destination, "")).await
}

pub async fn load(visit: &TeamVisit) -> Result<Destination, Problem> {
    Ok(visit.service.destination(&visit.caller, &visit.at, &visit.id()?).await?)
}

pub fn path(visit: &TeamVisit, destination: &Destination, action: &str) -> String {
    visit.path(format!("webhooks/{}{action}", destination.id))
}

/// The settings as they were posted, with what saving them would remove.
type Posted = (Form, Vec<Loss>);

async fn page(
    visit: &TeamVisit,
    destination: &Destination,
    posted: Option<Posted>,
) -> Result<Markup, Problem> {
    let cards = html! {
        (filter::card_of(visit, destination, None))
        (transformation::card_of(visit, destination, None).await?)
    };
    page_with(visit, destination, posted, cards).await
}

pub async fn page_with(
    visit: &TeamVisit,
    destination: &Destination,
    posted: Option<Posted>,
    filter_and_script: Markup,
) -> Result<Markup, Problem> {
    let (language, offered) = (visit.language, visit.offered_types().await?);
    let formats = Formats::offered(visit, &visit.destinations().await?).await?;
    let summary = html! {
        (facts(visit, destination))
        @if visit.may(Need::Send) && !offered.is_empty() { (example_test(visit, destination, &offered)) }
    };
    let content = html! {
        @if let Some(reason) = &destination.disabled_reason {
            (alarm(visit.text("note-disabled"), outcome::why_disabled(language, reason)))
        }
        @if let Some(warning) = trouble::missing_events(language, destination) { (warning) }
        @if let Some(warning) = trouble::warning(visit, destination).await? { (warning) }
        @if let Some(warning) = outcome::wrong_kind(language, destination) { (warning) }
        @if let Some(warning) = event_type_picker::warning(language, destination, &offered) { (warning) }
        (card(language, "card-summary", summary))
        (history(visit, destination).await?)
        (settings(visit, destination, posted, &offered, &formats))
        (filter_and_script)
        (rotation::secret_card(visit, destination, &formats))
    };
    let actions = html! {
        @if visit.may(Need::EditDestinations) {
            (webhooks::delete_button(visit, Tab::WEBHOOKS, destination, ""))
            @if destination.is_pulled() { (rotation::token_button(visit, destination)) }
        }
        @if visit.may(Need::Send) {
            (post_button(visit, &path(visit, destination, "/test"), "primary", "action-test"))
        }
    };
    Ok(layout::detail_page(visit, Tab::WEBHOOKS, &destination.name, actions, content))
}

fn settings(
    visit: &TeamVisit,
    destination: &Destination,
    posted: Option<Posted>,
    offered: &[String],
    formats: &Formats,
) -> Markup {
    let (language, is_posted) = (visit.language, posted.is_some());
    let version = visit.service.version(destination);
    let (form, losses) = match posted {
        Some((form, losses)) => {
            (destination_form::refilled(language, form, destination, &version, offered, formats), losses)
        }
        None => (destination_form::filled(language, destination, &version, offered), Vec::new()),
    };
    let fields = html! {
        @if !losses.is_empty() {
            div.notice.(Tone::Warn) role="alert" tabindex="-1" autofocus {
                strong { (visit.text("loss-warning")) }
                @for loss in &losses {
                    p {
                        @match loss {
                            Loss::Header(name) => (t!(language, "loss-header", name = name)),
                            Loss::Auth => (visit.text("loss-auth")),
                            Loss::Tls => (visit.text("loss-tls")),
                            Loss::OldSecret => (visit.text("loss-old-secret")),
                        }
                    }
                }
                input type="hidden" name=(WARNED_OF) value=(Vec::from_iter(losses.iter().map(key)).join(" "));
            }
        }
        fieldset.fields disabled[!visit.may(Need::EditDestinations)] {
            (destination_form::fields_to_edit(visit, &form, destination, offered, formats, is_posted))
        }
        @if visit.may(Need::EditDestinations) { (submit(visit, "action-save")) } @else { (read_only(visit)) }
    };
    card(language, "card-settings", visit.form(&path(visit, destination, ""), "fields", fields))
}

fn key(loss: &Loss) -> String {
    format!("{loss:?}")
}

fn example_test(visit: &TeamVisit, destination: &Destination, offered: &[String]) -> Markup {
    let types = offered.iter().map(|name| (name.clone(), name.clone()));
    let fields = html! {
        (Form::new(visit.language, Values::default()).select("type", "field-type", types))
        button.button { (visit.text("action-send-example")) }
    };
    html! {
        details.fold {
            summary { (visit.text("action-test-with-example")) }
            (visit.form(&path(visit, destination, "/test"), "filters", fields))
        }
    }
}

fn facts(visit: &TeamVisit, destination: &Destination) -> Markup {
    let language = visit.language;
    html! {
        dl.facts {
            @if !destination.is_pulled() {
                div.wide { dt { (visit.text("field-url")) } dd { code { (destination.target) } } }
            }
            (fact(language, "label-status", outcome::health(visit, destination.condition(), visit.suspension.is_some())))
            (fact(language, "field-kind", language.name("kind", destination.kind())))
            @if let Some(name) = &destination.target_name { (fact(language, "field-aws-target", html! { code { (name) } })) }
            (fact(language, "label-created", time(destination.created_at)))
            @if destination.updated_at != destination.created_at {
                (fact(language, "label-updated", time(destination.updated_at)))
            }
            (fact(language, "label-id", html! { code { (destination.id) } }))
            @if let Some(until) = destination.held_until.filter(|until| *until > visit.service.now()) {
                (fact(language, "label-held-until", time(until)))
            }
            (credential_fields::facts(language, destination))
            @if let Some(metadata) = destination.metadata.as_ref().filter(|metadata| !metadata.is_empty()) {
                div.wide {
                    dt { (visit.text("label-metadata")) }
                    @for (name, text) in metadata { dd { code { (name) ": " (text) } } }
                }
            }
        }
    }
}

async fn history(visit: &TeamVisit, destination: &Destination) -> Result<Markup, Problem> {
    let language = visit.language;
    let days = visit.service.daily_outcomes(&visit.caller, &visit.at, destination.id).await?;
    let sum = |part: fn(&DayTally) -> u32| days.iter().map(part).map(u64::from).sum::<u64>();
    let (delivered, pending, failed) =
        (sum(|day| day.delivered), sum(|day| day.pending), sum(|day| day.failed));
    // One that still waits has neither succeeded nor failed.
    let per_mille = (delivered * 1000).checked_div(delivered + failed);
    let success = per_mille.map_or("–".into(), |per_mille| format!("{}%", per_mille as f64 / 10.0));
    let all = visit.path(format!("deliveries?webhook_id={}", destination.id));
    let of_day = |start: Time| format!("{all}&since={start}&until={}", start + Duration::from_hours(24));
    let body = html! {
        @if sum(DayTally::total) == 0 {
            (empty(language, Icon::Pulse, "empty-deliveries"))
        } @else {
            div.fields {
                dl.stats {
                    (fact(language, "label-success", success))
                    (fact(language, "status-delivered", count(delivered)))
                    (fact(language, "status-pending", count(pending)))
                    (fact(language, "status-failed", count(failed)))
                }
                (chart::outcomes(language, &days, of_day))
            }
        }
        @if visit.may(Need::Send) {
            (recovery::form(visit, std::slice::from_ref(destination), destination.id, sum(DayTally::total) > 0))
            footer { a href=(path(visit, destination, "/replay")) { (visit.text("card-replay")) } }
        }
    };
    Ok(card_with(
        language,
        "card-history",
        html! { a href=(all) { (visit.text("action-see-deliveries")) } },
        body,
    ))
}
