//! The steps by which a frame gets and keeps its session, with no secret in any address.
//!
//! Most browsers keep a partitioned cookie for a frame. In the others `assets/frame.js` keeps the secret. There each
//! address first gives a page with nothing on it, whose script asks again with the secret in a header.
use super::cookies::{self, BROWSER};
use super::i18n::t;
use super::problem::login_url;
use super::view::layout;
use super::visit::Visit;
use crate::model::token::Token;
use axum::http::header::SET_COOKIE;
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::response::{AppendHeaders, IntoResponse, Redirect, Response};
use maud::{Markup, html};

pub const SECRET_HEADER: &str = "outhook-frame";
pub const SECRET_FIELD: &str = "frame_secret";
const MARK_FIELD: &str = "mark";

/// Whether a browser is loading this into a frame. A program that previews a link is not.
pub fn is_being_framed(headers: &HeaderMap) -> bool {
    headers.get("sec-fetch-dest").is_some_and(|place| place == "iframe" || place == "frame")
}

pub fn is_in_tab(headers: &HeaderMap) -> bool {
    headers.get("sec-fetch-dest").is_some_and(|place| place == "document")
}

/// Posts `fields` to the frame's `link` by itself. Whether the mark's cookie comes along shows if cookies are kept.
pub fn begin(visit: &Visit, title: &str, about: Markup, fields: Markup) -> Response {
    let new_mark = Token::generate();
    let mark = visit.carrier.mark.as_deref().unwrap_or(new_mark.expose());
    let fields = html! { input type="hidden" name=(MARK_FIELD) value=(mark); (fields) };
    let content = html! { (about) (visit.form(&visit.url("link"), "fields automatic", fields)) };
    ([(SET_COOKIE, mark_cookie(visit, mark))], layout::frame_step(visit, title, content)).into_response()
}

/// The browser's mark. Frames that load at once may each set the cookie anew, so the one that a script kept comes first.
pub fn mark(visit: &Visit) -> Option<&str> {
    let kept = visit.values.filled(MARK_FIELD).filter(|mark| visit.carrier.is_frame() && Token::is_one(mark));
    kept.or(visit.carrier.mark.as_deref())
}

fn mark_cookie(visit: &Visit, mark: &str) -> HeaderValue {
    cookies::write_in_frame(&BROWSER, &cookies::path(&visit.service), mark)
}

/// Gives the browser a new session's secret. No script sees it where a cookie will do.
pub fn hand_over(visit: &Visit, secret: &Token, landing: &str) -> Response {
    let keeps_cookies = visit.carrier.mark.is_some();
    if let Some(mark) = mark(visit).filter(|_| keeps_cookies) {
        let cookies = [visit.carrier.cookie(&visit.service, secret.expose()), mark_cookie(visit, mark)];
        return (AppendHeaders(cookies.map(|cookie| (SET_COOKIE, cookie))), Redirect::to(landing))
            .into_response();
    }
    let content = html! {
        p.muted.automatic data-frame=(visit.carrier.root) data-secret=(secret.expose()) data-landing=(landing) {
            (visit.text("page-frame-blocked.about"))
        }
    };
    layout::frame_step(visit, &visit.text("page-frame-blocked"), content).into_response()
}

/// What an address gives when no secret came with it, and the script has none either. A new tab never has the frame's.
pub fn ask_script(visit: &Visit) -> Response {
    let id = if visit.is_in_tab { "problem-outside-frame" } else { "problem-frame-ended" };
    let in_tab = visit.query().onto(&format!("{}/{}", cookies::path(&visit.service), visit.page));
    let content = html! {
        p.muted.automatic data-frame=(visit.carrier.root) { (visit.text(&format!("{id}.about"))) }
        @if let Some(url) = login_url(visit, &in_tab).filter(|_| visit.is_in_tab) {
            a.button.primary href=(url) { (t!(visit.language, "action-platform-login", brand = visit.brand())) }
        }
    };
    // In a frame this is the way to every page, and a proxy may put a page of its own in place of an error.
    let status = if visit.is_being_framed { StatusCode::OK } else { StatusCode::FORBIDDEN };
    (status, layout::frame_step(visit, &visit.text(id), content)).into_response()
}
