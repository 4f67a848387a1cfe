//! The staff who are signed in.
use crate::console::i18n::t;
use crate::console::notice::Notice;
use crate::console::problem::Problem;
use crate::console::view::icon::Icon;
use crate::console::view::layout::{self, Tab};
use crate::console::view::list::Listing;
use crate::console::view::parts::{card, labelled_cell, table_or_empty, time};
use crate::console::visit::Visit;
use crate::model::staff::StaffSession;
use crate::service::Need;
use crate::service::tenancy::staff::StaffFilter;
use axum::response::Response;
use maud::{Markup, html};

pub async fn show(visit: Visit) -> Result<Markup, Problem> {
    let (service, caller) = (&visit.service, visit.caller()?);
    let list =
        |paging| async move { service.list_staff_sessions(caller, &StaffFilter::default(), &paging).await };
    let sessions = Listing::read(&visit, list).await?;
    let rows = html! { @for session in &sessions.items { (row(&visit, session)) } };
    let headings = ["field-email", "label-created", "label-expires", "label-actions"];
    let list = html! {
        (table_or_empty(visit.language, &headings, rows, (Icon::Person, sessions.why_empty("empty-staff"))))
        (sessions.pager(&visit))
    };
    Ok(layout::operator_page(&visit, Tab::STAFF, card(visit.language, "card-staff", list)))
}

pub async fn end(visit: Visit) -> Result<Response, Problem> {
    let email = visit.values.text("email");
    let ended = visit.service.end_staff_sessions(visit.caller()?, email).await;
    let notice = ended.map(|_| Notice::Done(t!(visit.language, "done-staff-ended", email = email)));
    visit.report(notice, &visit.url(Tab::STAFF.0)).await
}

fn row(visit: &Visit, session: &StaffSession) -> Markup {
    let end = html! {
        input type="hidden" name="email" value=(session.email);
        button.button.small { (visit.text("action-end-sessions")) }
    };
    html! {
        tr {
            td { (session.email) small { (visit.language.name("staff", session.role)) } }
            (labelled_cell(visit.language, "label-created", time(session.created_at)))
            (labelled_cell(visit.language, "label-expires", time(session.expires_at)))
            td { @if visit.may(Need::Operate) { (visit.form(&visit.url("staff/end"), "actions", end)) } }
        }
    }
}
