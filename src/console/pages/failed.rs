//! Recently failed deliveries that can be sent again, and the destinations that are in trouble now.
use super::recovery;
use crate::console::i18n::t;
use crate::console::problem::Problem;
use crate::console::view::delivery_table::{self, Extra};
use crate::console::view::icon::Icon;
use crate::console::view::layout::{self, Tab};
use crate::console::view::list::Listing;
use crate::console::view::parts::{card, card_with, duration, empty};
use crate::console::view::trouble;
use crate::console::visit::TeamVisit;
use crate::model::delivery::{Delivery, DeliveryFilter, DeliveryStatus};
use crate::model::destination::Destination;
use crate::model::id::DeliveryId;
use crate::model::page::{Page, Paging, Scan};
use crate::model::time::Time;
use crate::service::{self, Need};
use maud::{Markup, html};

const SUMMARY_ROWS: u32 = 5;
const MOST_WARNINGS: usize = 10;

pub async fn show(visit: TeamVisit) -> Result<Markup, Problem> {
    let destinations = visit.destinations().await?;
    let page =
        Listing::read(&visit, |paging| failed_since(&visit, listed_since(&visit), &destinations, paging))
            .await?;
    let content = if page.items.is_empty() && visit.values.filled("cursor").is_some() {
        let body = html! { (empty(visit.language, Icon::Send, "empty-page")) (page.pager(&visit)) };
        card(visit.language, "card-failed", body)
    } else {
        panel(&visit, &page.items, &destinations, page.pager(&visit)).await?
    };
    Ok(layout::team_page(&visit, Tab::DELIVERIES, content))
}

/// The panel with its newest rows, for the top of the Deliveries page.
pub async fn summary(visit: &TeamVisit, destinations: &[Destination]) -> Result<Markup, Problem> {
    let page = failed_since(visit, listed_since(visit), destinations, Paging::first(SUMMARY_ROWS)).await?;
    let footer = html! {
        @if page.next_cursor.is_some() {
            footer { a href=(visit.path("failed")) { (visit.text("action-see-all")) } }
        }
    };
    panel(visit, &page.items, destinations, footer).await
}

/// The panel lists what has failed since then.
fn listed_since(visit: &TeamVisit) -> Time {
    visit.service.now() - visit.service.settings().show_failed_for
}

/// It asks for each destination's, since a deleted one's could fill any number of pages.
async fn failed_since(
    visit: &TeamVisit,
    since: Time,
    destinations: &[Destination],
    paging: Paging,
) -> service::Result<Page<Delivery>> {
    let (mut failed, mut has_more) = (Vec::new(), false);
    for destination in destinations {
        let filter = DeliveryFilter {
            status: Some(DeliveryStatus::Failed),
            failed_since: Some(since),
            webhook: Some(destination.id.into()),
            ..DeliveryFilter::default()
        };
        let page = visit.service.list_deliveries(&visit.caller, &visit.at, &filter, &paging).await?;
        has_more |= page.next_cursor.is_some();
        failed.extend(page.items);
    }
    let scan = Scan::<DeliveryId>::newest_first(paging.window()?);
    let Page { items, next_cursor } = scan.pick(failed, |delivery| delivery.id);
    let next_cursor = next_cursor.or(items.last().filter(|_| has_more).map(|last| last.id.to_string()));
    Ok(Page { items, next_cursor })
}

pub async fn warnings(visit: &TeamVisit, destinations: &[Destination]) -> Result<Vec<Markup>, Problem> {
    let mut warnings = Vec::new();
    for destination in destinations {
        if warnings.len() < MOST_WARNINGS {
            warnings.extend(trouble::warning(visit, destination).await?);
        }
    }
    Ok(warnings)
}

async fn panel(
    visit: &TeamVisit,
    failed: &[Delivery],
    destinations: &[Destination],
    footer: Markup,
) -> Result<Markup, Problem> {
    let (language, warnings) = (visit.language, warnings(visit, destinations).await?);
    let older = match failed {
        [] => failed_since(visit, Time::EPOCH, destinations, Paging::first(1)).await?.items,
        _ => Vec::new(),
    };
    let body = html! {
        @if let Some(first) = failed.first() {
            (delivery_table::table(visit, failed, destinations, Extra::Retry))
            (footer)
            @if visit.may(Need::Send) { (recovery::form(visit, destinations, first.webhook_id, true)) }
        } @else if let Some(old) = older.first() {
            (empty(language, Icon::Clock, "empty-failed-lately"))
            @if visit.may(Need::Send) { (recovery::form(visit, destinations, old.webhook_id, false)) }
        } @else {
            (empty(language, Icon::Check, "empty-failed"))
        }
    };
    let shown_for = duration(language, visit.service.settings().show_failed_for);
    let period = html! { span.muted { (t!(language, "time-last", duration = shown_for)) } };
    Ok(html! {
        @for warning in &warnings { (warning) }
        // Beside a warning, a tick would say that all is well.
        @if !failed.is_empty() || !older.is_empty() || warnings.is_empty() { (card_with(language, "card-failed", period, body)) }
    })
}
