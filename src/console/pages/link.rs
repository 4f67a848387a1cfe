//! The page that a console link opens.
use crate::console::cookies::{self, LANGUAGE};
use crate::console::frame;
use crate::console::i18n::t;
use crate::console::problem::Problem;
use crate::console::view::layout;
use crate::console::visit::Visit;
use crate::model::token::{Token, TokenHash};
use crate::service::tenancy::sessions::{Browser, OpenLink};
use axum::http::header::SET_COOKIE;
use axum::response::{AppendHeaders, IntoResponse, Redirect, Response};
use maud::html;

/// Outside a frame it uses nothing up, since chat and mail programs fetch a link to preview it.
pub async fn show(mut visit: Visit) -> Result<Response, Problem> {
    let mut token = visit.values.text("token").to_owned();
    let link = TokenHash::of(&token);
    let Some(OpenLink { person, email, team, options }) = visit.service.preview_link(link).await? else {
        if !visit.is_being_framed {
            return Err(Problem::DeadLink);
        }
        // Back leads here, and so does a page that shows its frame anew. Only the browser that used the link gets in.
        visit.enter_frame_of(&token);
        return Ok(Redirect::to(&visit.url("")).into_response());
    };
    // A frame on another site keeps no cookie of a tab's, so it could not even post the form.
    let is_embedded = options.embed || visit.is_being_framed;
    if is_embedded {
        visit.enter_frame_of(&token);
        // This address is in a log by now, and must be worthless there even if the frame gets no further.
        if visit.is_being_framed {
            token = visit.service.replace_link(link).await?.ok_or(Problem::DeadLink)?.expose().into();
        }
    }
    visit.theme = options.theme;
    visit.language =
        options.language.filter(|_| visit.values.filled("lang").is_none()).unwrap_or(visit.language);
    let title =
        team.map_or(visit.text("page-staff-link"), |team| t!(visit.language, "page-link", team = team.name));
    let is_another = visit.session.as_ref().is_some_and(|it| it.person != person);
    let about = html! {
        p.muted {
            (t!(visit.language, "page-link.about", email = &email))
            @if let Some(who) = layout::signed_in_as(&visit).filter(|_| is_another) {
                " " (t!(visit.language, "page-link.replaces", who = &who))
            }
        }
    };
    let fields = html! {
        input type="hidden" name="token" value=(token);
        input type="hidden" name="lang" value=(visit.values.text("lang"));
        button.button.primary autofocus[!is_embedded] { (visit.text("action-continue")) }
    };
    if is_embedded {
        return Ok(frame::begin(&visit, &title, about, fields));
    }
    let content = html! { (about) (visit.form(&visit.url("link"), "fields", fields)) };
    Ok(layout::dialog(&visit, &title, content).into_response())
}

pub async fn redeem(visit: Visit) -> Result<Response, Problem> {
    let (service, carrier) = (&visit.service, &visit.carrier);
    if carrier.is_frame() && visit.session.is_some() {
        return Err(Problem::StaleForm);
    }
    let browser = Browser { mark: frame::mark(&visit).map(TokenHash::of), ..carrier.browser() };
    // The secret is new, so a cookie that somebody planted beforehand is worth nothing.
    let (link, secret) = (TokenHash::of(visit.values.text("token")), Token::generate());
    let OpenLink { team, options, .. } =
        service.redeem_link(link, carrier.key(&secret), &browser).await?.ok_or(Problem::DeadLink)?;
    let landing = match team {
        Some(team) => visit.team_url(team.id, options.page.as_deref().unwrap_or("webhooks")),
        None => visit.url(options.page.as_deref().unwrap_or("overview")),
    };
    if carrier.is_frame() {
        return Ok(frame::hand_over(&visit, &secret, &landing));
    }
    // The link's language replaces an earlier choice, but not one that was just made on its own page.
    let language = options.language.filter(|_| visit.values.filled("lang").is_none());
    let language = language.map(|language| cookies::write(service, &LANGUAGE, language.code()));
    let cookies = [carrier.cookie(service, secret.expose())].into_iter().chain(language);
    Ok((AppendHeaders(cookies.map(|cookie| (SET_COOKIE, cookie))), Redirect::to(&landing)).into_response())
}
