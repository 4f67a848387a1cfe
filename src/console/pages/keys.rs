//! The operator's keys.
use crate::console::i18n::t;
use crate::console::notice::Notice;
use crate::console::problem::{Problem, refuse};
use crate::console::view::controls::{Confirmation, submit};
use crate::console::view::form::{Form, Values};
use crate::console::view::icon::Icon;
use crate::console::view::layout::{self, Tab};
use crate::console::view::list::Listing;
use crate::console::view::parts::{Tone, card, labelled_cell, notice, table_or_empty, time};
use crate::console::visit::Visit;
use crate::model::token::{Key, Scope};
use crate::service::Need;
use crate::service::tenancy::tokens::NewKey;
use axum::extract::Path;
use axum::response::Response;
use maud::{Markup, html};

const SCOPES: [Scope; 5] = [Scope::Publish, Scope::Console, Scope::Monitor, Scope::Read, Scope::Operator];

pub async fn show(visit: Visit) -> Result<Markup, Problem> {
    page(&visit, Form::new(visit.language, Values::default().with_variant("scope", Some(Scope::Publish))))
        .await
}

pub async fn add(visit: Visit) -> Result<Response, Problem> {
    let (caller, values) = (visit.caller()?, &visit.values);
    let create = async {
        let (scope, expires_at) = (values.required("scope")?, values.time("expires_at")?);
        visit.service.create_key(caller, NewKey { name: values.text("name").into(), scope, expires_at }).await
    };
    match create.await {
        Ok((key, token)) => {
            let title = t!(visit.language, "done-added", name = key.name);
            let notice =
                Notice::Reveal { title, about: visit.text("done-copy-token"), secret: token.expose().into() };
            visit.finish(notice, &visit.url("keys")).await
        }
        Err(error) => refuse(&visit, error, |form| page(&visit, form)).await,
    }
}

pub async fn revoke(visit: Visit, Path(id): Path<String>) -> Result<Response, Problem> {
    visit.service.delete_key(visit.caller()?, id.parse().or(Err(Problem::NotFound))?).await?;
    visit.finish(Notice::Done(visit.text("done-revoked")), &visit.url("keys")).await
}

async fn page(visit: &Visit, form: Form) -> Result<Markup, Problem> {
    let (language, service, caller) = (visit.language, &visit.service, visit.caller()?);
    let keys = Listing::read(visit, |paging| async move { service.list_keys(caller, &paging).await }).await?;
    let last = service.last_operator_key(caller).await?;
    let rows = html! { @for key in &keys.items { (row(visit, key, last == Some(key.id))) } };
    let headings = ["field-name", "field-scope", "label-created", "label-last-used", "label-actions"];
    let list = html! {
        (table_or_empty(language, &headings, rows, (Icon::Key, keys.why_empty("empty-keys"))))
        (keys.pager(visit))
    };
    let fields = html! {
        (form.input("name", "field-name"))
        (form.radios("scope", "field-scope", form.choices("scope", &SCOPES)))
        (form.time("expires_at", "field-key-expiry"))
        (submit(visit, "action-add-key"))
    };
    let content = html! {
        (card(language, "card-keys", list))
        @if visit.may(Need::Operate) {
            (card(language, "card-add-key", visit.form(&visit.url("keys"), "fields", fields)))
        }
    };
    Ok(layout::operator_page(visit, Tab::KEYS, content))
}

fn row(visit: &Visit, key: &Key, is_last: bool) -> Markup {
    let confirmation = Confirmation {
        action: visit.url(format!("keys/{}/delete", key.id)),
        label: "action-revoke",
        question: t!(visit.language, "confirm-revoke", name = &key.name),
        detail: html! {
            p.muted { (visit.text("confirm-revoke.about")) }
            @if is_last { (notice(Tone::Bad, visit.text("confirm-revoke.last"))) }
        },
    };
    html! {
        tr {
            td { (key.name) small { code { (key.id) } } }
            td.short { (visit.language.name("scope", key.scope)) }
            td {
                (time(key.created_at))
                @if let Some(expiry) = key.expires_at {
                    @let label = if expiry > visit.service.now() { "label-expires" } else { "label-expired" };
                    small { (visit.text(label)) " " (time(expiry)) }
                }
            }
            (labelled_cell(visit.language, "label-last-used", key.last_used_at.map_or(html! { (visit.text("label-none")) }, time)))
            td { @if visit.may(Need::Operate) { div.actions { (confirmation.button(visit, "small")) } } }
        }
    }
}
