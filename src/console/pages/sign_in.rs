//! Signing in by token, and signing out.
use crate::console::i18n::t;
use crate::console::problem::{Problem, login_url, refuse};
use crate::console::view::form::Form;
use crate::console::view::layout;
use crate::console::view::parts::{Tone, notice};
use crate::console::visit::Visit;
use crate::model::token::{Token, TokenHash};
use crate::service::{Caller, Need};
use axum::http::header::SET_COOKIE;
use axum::response::{IntoResponse, Redirect, Response};
use maud::{Markup, html};
use std::collections::BTreeSet;

pub async fn home(visit: Visit) -> Result<Response, Problem> {
    Ok(match first_page(&visit, visit.caller()?).await? {
        Some((_, url)) => Redirect::to(&url).into_response(),
        None => {
            let about = html! { p.muted { (visit.text("problem-no-team.about")) } };
            layout::dialog(&visit, &visit.text("problem-no-team"), about).into_response()
        }
    })
}

pub async fn show(visit: Visit) -> Result<Markup, Problem> {
    page(&visit, Form::new(visit.language, visit.query())).await
}

pub async fn with_token(visit: Visit) -> Result<Response, Problem> {
    let token = TokenHash::of(visit.values.text("token"));
    match visit.service.sign_in(token, &visit.carrier.browser()).await {
        Ok(secret) => Ok(go_on_with(&visit, &secret, next(&visit).unwrap_or(&visit.url("")))),
        Err(error) => refuse(&visit, error, |form| page(&visit, form)).await,
    }
}

/// The new secret opens nothing, but a changed cookie makes the browser drop the pages that it kept for its Back button.
pub async fn sign_out(visit: Visit) -> Result<Response, Problem> {
    visit.service.sign_out(&visit.carrier.browser()).await?;
    Ok(go_on_with(&visit, &Token::generate(), &visit.url("sign-in")))
}

fn go_on_with(visit: &Visit, secret: &Token, url: &str) -> Response {
    ([(SET_COOKIE, visit.carrier.cookie(&visit.service, secret.expose()))], Redirect::to(url)).into_response()
}

/// Its name and its address.
async fn first_page(visit: &Visit, caller: &Caller) -> Result<Option<(String, String)>, Problem> {
    if caller.may(Need::Oversee) {
        return Ok(Some((visit.text("nav-operator"), visit.url("overview"))));
    }
    let teams = visit.service.memberships(caller).await?;
    Ok(teams.first().map(|first| (first.team.name.clone(), visit.team_url(first.team.id, "webhooks"))))
}

/// Only a page of the console, so that nobody can make the form lead elsewhere.
fn next(visit: &Visit) -> Option<&str> {
    let is_ours = |next: &&str| {
        let is_under_root = next.strip_prefix(&visit.carrier.root).is_some_and(|page| page.starts_with('/'));
        is_under_root && next.bytes().all(|b| b.is_ascii_graphic())
    };
    visit.values.filled("next").filter(is_ours)
}

async fn page(visit: &Visit, form: Form) -> Result<Markup, Problem> {
    let (language, login_url) = (visit.language, login_url(visit, next(visit).unwrap_or(&visit.url(""))));
    let mut still_open = BTreeSet::new();
    for secret in &visit.carrier.secrets {
        let Some(session) = visit.service.session(TokenHash::of(secret)).await? else { continue };
        still_open.extend(first_page(visit, &session.caller).await?);
    }
    let fields = html! {
        input type="hidden" name="next" value=(form.values.text("next"));
        (form.password("token", "field-token"))
        button.button.primary[login_url.is_none()] { (visit.text("action-sign-in")) }
    };
    let content = html! {
        @if !still_open.is_empty() {
            (notice(Tone::Plain, html! {
                p { (visit.text("note-still-signed-in")) }
                @for (name, url) in &still_open { a href=(url) { (name) } }
            }))
        }
        p.muted { (t!(language, "page-sign-in.about", brand = visit.brand())) }
        @if let Some(url) = &login_url {
            a.button.primary href=(url) { (t!(language, "action-platform-login", brand = visit.brand())) }
        }
        (visit.form(&visit.url("sign-in"), "fields", fields))
    };
    Ok(layout::dialog(visit, &visit.text("page-sign-in"), content))
}
