//! The operator's list of accounts.
use crate::console::i18n::t;
use crate::console::notice::Notice;
use crate::console::problem::{Problem, refuse};
use crate::console::view::controls::submit;
use crate::console::view::form::Form;
use crate::console::view::icon::Icon;
use crate::console::view::layout::{self, Tab};
use crate::console::view::list::Listing;
use crate::console::view::parts::{Tone, badge, card, table_or_empty, time};
use crate::console::visit::Visit;
use crate::service::Need;
use crate::service::tenancy::accounts::{AccountFilter, NewAccount};
use axum::response::Response;
use maud::{Markup, html};

pub async fn show(visit: Visit) -> Result<Markup, Problem> {
    page(&visit, Form::new(visit.language, visit.query())).await
}

pub async fn add(visit: Visit) -> Result<Response, Problem> {
    let new = NewAccount {
        email: visit.values.text("email").into(),
        verified: visit.values.is_checked("verified"),
    };
    match visit.service.create_account(visit.caller()?, new).await {
        Ok(account) => {
            let notice = Notice::Done(t!(visit.language, "done-added", name = account.email));
            visit.finish(notice, &visit.url("accounts")).await
        }
        Err(error) => refuse(&visit, error, |form| page(&visit, form)).await,
    }
}

async fn page(visit: &Visit, form: Form) -> Result<Markup, Problem> {
    let (language, caller, wanted) = (visit.language, visit.caller()?, form.values.filled("find"));
    let filter = &AccountFilter { email: wanted.map(Into::into), is_search: true };
    let list = |paging| async move { visit.service.list_accounts(caller, filter, &paging).await };
    let accounts = Listing::read(visit, list).await?;
    let rows = html! {
        @for account in &accounts.items {
            @let (tone, state) =
                if account.verified { (Tone::Good, "field-verified") } else {
                    (Tone::Plain, "label-unverified")
                };
            tr {
                td { (account.email) small { code { (account.id) } } }
                td { (time(account.created_at)) }
                td { (badge(tone, visit.text(state))) }
            }
        }
    };
    let why_empty = accounts.why_empty(if wanted.is_some() { "empty-matches" } else { "empty-accounts" });
    let headings = ["field-email", "label-created", "label-status"];
    let list = html! {
        form.filters {
            (form.input("find", "field-find-account")) button.button { (visit.text("action-find")) }
        }
        (table_or_empty(language, &headings, rows, (Icon::Person, why_empty)))
        (accounts.pager(visit))
    };
    let fields = html! {
        (form.input("email", "field-email"))
        (form.checkbox("verified", "field-verified"))
        (submit(visit, "action-add-account"))
    };
    let content = html! {
        (card(language, "card-accounts", list))
        @if visit.may(Need::Operate) {
            (card(language, "card-add-account", visit.form(&visit.url("accounts"), "fields", fields)))
        }
    };
    Ok(layout::operator_page(visit, Tab::ACCOUNTS, content))
}
