//! The page that a console link opens.
use crate::console::cookies::{self, LANGUAGE};
use crate::console::i18n::t;
use crate::console::problem::Problem;
use crate::console::view::layout;
use crate::console::visit::Visit;
use crate::model::token::{Token, TokenHash};
use crate::service::sessions::OpenLink;
use axum::http::header::SET_COOKIE;
use axum::response::{AppendHeaders, IntoResponse, Redirect, Response};
use maud::html;

/// Uses nothing up, since chat and mail programs fetch a link to preview it.
pub async fn show(mut visit: Visit) -> Result<Response, Problem> {
    // The Back button leads here.
    if visit.carrier.is_frame && visit.session.is_some() {
        return Ok(Redirect::to(&visit.url("")).into_response());
    }
    let token = visit.values.text("token").to_owned();
    let OpenLink { account, team, options } =
        visit.service.preview_link(TokenHash::of(&token)).await?.ok_or(Problem::DeadLink)?;
    if options.embed && !visit.carrier.is_frame {
        let (root, cookie) = visit.carrier.new_frame();
        return Ok(
            ([(SET_COOKIE, cookie)], Redirect::to(&format!("{root}/link?token={token}"))).into_response()
        );
    }
    visit.theme = options.theme;
    visit.language =
        options.language.filter(|_| visit.values.filled("lang").is_none()).unwrap_or(visit.language);
    let fields = html! {
        input type="hidden" name="token" value=(token);
        input type="hidden" name="lang" value=(visit.values.text("lang"));
        button.button.primary autofocus[!options.embed] { (visit.text("action-continue")) }
    };
    let content = html! {
        p.muted { (t!(visit.language, "page-link.about", email = &account.email)) }
        (visit.form(&visit.url("link"), if options.embed { "fields automatic" } else { "fields" }, fields))
    };
    Ok(layout::dialog(&visit, &t!(visit.language, "page-link", team = &team.name), content).into_response())
}

pub async fn redeem(visit: Visit) -> Result<Response, Problem> {
    let (service, in_tab) = (&visit.service, !visit.carrier.is_frame);
    if !in_tab && visit.session.is_some() {
        return Err(Problem::StaleForm);
    }
    // In a tab the secret is new, so a cookie that somebody planted beforehand is worth nothing.
    let secret = Token::generate();
    let session = if in_tab { secret.hash() } else { visit.key() };
    let link = TokenHash::of(visit.values.text("token"));
    let OpenLink { team, options, .. } =
        service.redeem_link(link, session).await?.ok_or(Problem::DeadLink)?;
    // The link's language replaces an earlier choice, but not one that was just made on its own page.
    let language = options.language.filter(|_| visit.values.filled("lang").is_none());
    let language = language.map(|language| cookies::write(service, &LANGUAGE, language.code()));
    let cookies =
        [visit.carrier.cookie(service, secret.expose())].into_iter().chain(language).filter(|_| in_tab);
    let landing = visit.team_url(team.id, options.page.as_deref().unwrap_or("webhooks"));
    Ok((AppendHeaders(cookies.map(|cookie| (SET_COOKIE, cookie))), Redirect::to(&landing)).into_response())
}
