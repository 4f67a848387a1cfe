//! Signing in, by link or by token, and signing out.
use crate::console::cookies::{self, SESSION};
use crate::console::i18n::t;
use crate::console::problem::{Problem, refuse};
use crate::console::view::form::Form;
use crate::console::view::layout;
use crate::console::visit::Visit;
use crate::model::token::{Token, TokenHash};
use crate::service::Me;
use axum::http::header::SET_COOKIE;
use axum::response::{IntoResponse, Redirect, Response};
use maud::{Markup, html};

pub async fn home(visit: Visit) -> Result<Response, Problem> {
    let path = match visit.service.me(visit.caller()?).await? {
        Me::Key { .. } => "/console/overview".into(),
        Me::Account { teams, .. } => match teams.first() {
            Some(membership) => format!("/console/teams/{}/webhooks", membership.team.id),
            None => {
                let about = html! { p.muted { (visit.text("problem-no-team.about")) } };
                return Ok(layout::dialog(&visit, &visit.text("problem-no-team"), about).into_response());
            }
        },
    };
    Ok(Redirect::to(&path).into_response())
}

pub async fn show(visit: Visit) -> Markup {
    page(&visit, Form::new(visit.language, visit.query()))
}

pub async fn with_token(visit: Visit) -> Result<Response, Problem> {
    // Only a page of the console, so that nobody can make this form lead elsewhere.
    let is_ours = |next: &&str| next.starts_with("/console/") && next.bytes().all(|b| b.is_ascii_graphic());
    let next = visit.values.filled("next").filter(is_ours).unwrap_or("/console");
    match visit.service.sign_in(TokenHash::of(visit.values.text("token"))).await {
        Ok(session) => switch_to(&visit, session, next).await,
        Err(error) => refuse(&visit, error, async |form| Ok(page(&visit, form))).await,
    }
}

/// Uses nothing up, since chat and mail programs fetch a link to preview it.
pub async fn show_link(visit: Visit) -> Result<Markup, Problem> {
    let token = visit.values.text("token");
    let (account, team) = visit.service.preview_link(TokenHash::of(token)).await?.ok_or(Problem::DeadLink)?;
    let button = html! {
        input type="hidden" name="token" value=(token);
        button.button.primary autofocus { (visit.text("action-continue")) }
    };
    let content = html! {
        p.muted { (t!(visit.language, "page-link.about", email = &account.email)) }
        (visit.form("/console/link", "fields", button))
    };
    Ok(layout::dialog(&visit, &t!(visit.language, "page-link", team = &team.name), content))
}

pub async fn with_link(visit: Visit) -> Result<Response, Problem> {
    let link = TokenHash::of(visit.values.text("token"));
    let (session, team) = visit.service.redeem_link(link).await?.ok_or(Problem::DeadLink)?;
    switch_to(&visit, session, &format!("/console/teams/{team}/webhooks")).await
}

/// The new cookie opens nothing. Changing it makes the browser drop the pages that it kept for its Back button.
pub async fn sign_out(visit: Visit) -> Result<Response, Problem> {
    switch_to(&visit, Token::generate(), "/console/sign-in").await
}

/// The cookie changes, so one that somebody planted beforehand is worth nothing.
async fn switch_to(visit: &Visit, session: Token, path: &str) -> Result<Response, Problem> {
    visit.service.sign_out(visit.key).await?;
    let cookie = cookies::write(&visit.service, &SESSION, session.expose());
    Ok(([(SET_COOKIE, cookie)], Redirect::to(path)).into_response())
}

fn page(visit: &Visit, form: Form) -> Markup {
    let (language, login_url) = (visit.language, &visit.service.settings().login_url);
    let fields = html! {
        input type="hidden" name="next" value=(form.values.text("next"));
        (form.password("token", "field-token"))
        button.button.primary[login_url.is_none()] { (visit.text("action-sign-in")) }
    };
    let content = html! {
        p.muted { (t!(language, "page-sign-in.about", brand = visit.brand())) }
        @if let Some(url) = login_url {
            a.button.primary href=(url) { (t!(language, "action-platform-login", brand = visit.brand())) }
        }
        (visit.form("/console/sign-in", "fields", fields))
    };
    layout::dialog(visit, &visit.text("page-sign-in"), content)
}
