//! This period's spend, the budget, and the destinations that its alerts go to.
use super::webhooks;
use crate::console::i18n::t;
use crate::console::notice::Notice;
use crate::console::problem::{Problem, refuse};
use crate::console::view::chart;
use crate::console::view::controls::{read_only, submit};
use crate::console::view::edit::{self, Edit};
use crate::console::view::form::{Changed, Form, Values};
use crate::console::view::layout::{self, Tab};
use crate::console::view::parts::{Tone, alarm, card, card_with, day, fact, notice};
use crate::console::visit::TeamVisit;
use crate::model::billing::{Billing, Budget, NextPlan};
use crate::model::invalid::{Invalid, ensure};
use crate::model::time::MILLISECOND;
use crate::service::{self, Need, billing::Spend};
use axum::response::Response;
use maud::{Markup, html};

/// Neither the amount nor pausing means the same once any of these has changed.
const RESTS_ON: [&str; 3] = ["currency", "budget_minor", "pause_on_budget"];

pub async fn show(visit: TeamVisit) -> Result<Markup, Problem> {
    page(&visit, None, None).await
}

pub async fn set_budget(visit: TeamVisit) -> Result<Response, Problem> {
    match save_budget(&visit).await {
        Ok(notice) => visit.finish(notice, &visit.path(Tab::BILLING.0)).await,
        Err(error) => refuse(&visit, error, |form| page(&visit, Some(form), None)).await,
    }
}

pub async fn add_destination(visit: TeamVisit) -> Result<Response, Problem> {
    match webhooks::create(&visit).await {
        Ok(notice) => visit.finish(notice, &visit.path(Tab::BILLING.0)).await,
        Err(error) => refuse(&visit, error, |form| page(&visit, None, Some(form))).await,
    }
}

async fn save_budget(visit: &TeamVisit) -> service::Result<Notice> {
    visit.require(Need::Write)?;
    let currency = visit.billing.plan.currency;
    let reason = if currency.digits() == 0 { "money-not-whole" } else { "money-malformed" };
    let parse =
        |typed| currency.parse(typed).ok_or_else(|| Invalid::new("budget", reason, "write an amount"));
    let minor = visit.values.filled("budget").map(parse).transpose()?;
    // The API takes 0 for no budget, but a person who types it may mean that nothing is to be spent.
    ensure(minor != Some(0), "budget", "money-zero", "write an amount above 0, or none")?;
    let budget = Budget::new(minor, visit.values.is_checked("pause_on_budget"))?;
    let precondition = Edit::of(&visit.values).resting_on(RESTS_ON);
    visit.service.set_budget(&visit.caller, &visit.at, budget, &precondition).await?;
    Ok(match budget.budget_minor {
        Some(_) => Notice::Done(visit.text("done-budget")),
        None => {
            Notice::Caution { title: visit.text("done-no-budget"), why: visit.text("done-no-budget.about") }
        }
    })
}

async fn page(visit: &TeamVisit, budget: Option<Form>, destination: Option<Form>) -> Result<Markup, Problem> {
    let spend = visit.service.spend(&visit.caller, &visit.at).await?;
    let budget = budget_form(visit, &spend.billing, budget);
    let content = html! {
        @if let Some(cleared) = spend.billing.cleared_budget {
            @let amount = cleared.currency.format(cleared.budget_minor);
            (alarm(t!(visit.language, "note-budget-cleared", budget = amount), visit.text("note-budget-cleared.about")))
        }
        @if !spend.billing.plan.billed { (notice(Tone::Plain, visit.text("note-not-billed"))) }
        @if let Some(next) = spend.billing.next { (next_plan(visit, &spend.billing, next)) }
        div.split { (spend_card(visit, &spend)) (budget_card(visit, &spend.billing, &budget)) }
        (webhooks::panel(visit, Tab::BILLING, "billing/webhooks", destination).await?)
    };
    Ok(layout::team_page(visit, Tab::BILLING, content))
}

fn next_plan(visit: &TeamVisit, billing: &Billing, NextPlan { plan, starts_at }: NextPlan) -> Markup {
    let (language, credit) = (visit.language, plan.currency.format(plan.monthly_credit_minor));
    let clears_budget = { *billing }.take(plan).is_some();
    let words = html! {
        strong { (t!(language, "note-next-plan", day = day(language, starts_at))) }
        @if plan.billed {
            p { (t!(language, "note-next-plan-terms", currency = plan.currency.code(), credit = credit, start = plan.period_start_day)) }
        } @else {
            p { (visit.text("note-next-plan-not-billed")) }
        }
        @if clears_budget { p { (visit.text("note-next-plan-clears")) } }
    };
    notice(if clears_budget { Tone::Warn } else { Tone::Plain }, words)
}

fn spend_card(visit: &TeamVisit, spend: &Spend) -> Markup {
    let language = visit.language;
    let Billing { plan, budget, .. } = spend.billing;
    let money = |minor| plan.currency.format(minor);
    let body = html! {
        div.fields {
            dl.stats {
                (fact(language, "label-spend", money(spend.spend_minor)))
                (fact(language, "card-budget", budget.budget_minor.map_or(language.text("label-not-set"), money)))
                @if let Some(budget) = budget.budget_minor {
                    @let used = i128::from(spend.spend_minor) * 100 / i128::from(budget);
                    (fact(language, "label-budget-used", format!("{used}%")))
                }
            }
            (chart::spend(language, spend))
            p.hint { (t!(language, "note-period-end", day = day(language, spend.period.end - MILLISECOND))) }
            @if spend.by_day.last().is_some_and(|(day, _)| *day > visit.service.now()) {
                p.hint { (visit.text("note-future-usage")) }
            }
            @if plan.monthly_credit_minor > 0 {
                p.hint { (t!(language, "note-credit", credit = money(plan.monthly_credit_minor))) }
            }
        }
    };
    card(language, "card-spend", body)
}

fn budget_form(visit: &TeamVisit, billing: &Billing, posted: Option<Form>) -> Form {
    let (Billing { plan, budget, .. }, version) = (billing, visit.service.version(billing));
    let amount = budget.budget_minor.map(|minor| plan.currency.format_number(minor.unsigned_abs()));
    let values = Values::default().with("budget", amount.unwrap_or_default());
    let fresh = edit::begin(values.with_checkbox("pause_on_budget", budget.pause_on_budget), &version);
    let Some(form) = posted else { return Form::new(visit.language, fresh) };
    let describe = |setting| {
        let (label, now) = match setting {
            "currency" => ("label-currency", plan.currency.code().into()),
            "budget_minor" => {
                let amount = budget.budget_minor.map(|minor| plan.currency.format(minor));
                ("card-budget", amount.unwrap_or_else(|| visit.text("label-not-set")))
            }
            _ => ("field-pause", visit.text(if budget.pause_on_budget { "label-on" } else { "label-off" })),
        };
        Changed { label, now: Some(html! { (now) }) }
    };
    let edit = Edit::of(&visit.values);
    let changed = edit.resting_on(RESTS_ON).changed(&version);
    form.redrawn(edit.onto(&fresh), changed.into_iter().map(describe).collect())
}

fn budget_card(visit: &TeamVisit, billing: &Billing, form: &Form) -> Markup {
    let fields = html! {
        fieldset.fields disabled[!visit.may(Need::Write)] {
            (form.general_fault())
            (edit::fields(&form.values))
            (form.input("budget", "field-budget"))
            (form.checkbox("pause_on_budget", "field-pause"))
        }
        @if visit.may(Need::Write) { (submit(visit, "action-save-budget")) } @else { (read_only(visit)) }
    };
    let currency = html! { span.muted { (billing.plan.currency.code()) } };
    card_with(
        visit.language,
        "card-budget",
        currency,
        visit.form(&visit.path(Tab::BILLING.0), "fields", fields),
    )
}
