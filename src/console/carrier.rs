//! How a browser carries its sessions, each as a secret whose hash names a row.
//!
//! In a tab, one cookie lists several, so that a second link takes nothing from the first. In a frame, where cookies
//! may be blocked, the secret is a part of the path. Where the frame can keep a cookie, that is the other half of it,
//! and the address alone opens nothing.
use super::cookies::{self, FRAME, SESSION};
use crate::model::token::Token;
use crate::service::Service;
use axum::http::{HeaderMap, HeaderValue};

const MOST_SESSIONS: usize = 10;

#[derive(Clone)]
pub struct Carrier {
    /// The path that the console's pages are under, as the browser sees it.
    pub root: String,
    pub is_frame: bool,
    /// The one that last did something comes first. Signed-out visitors have one too, for their forms' CSRF token.
    pub secrets: Vec<String>,
    /// The request brought none.
    pub is_new: bool,
}

impl Carrier {
    /// Also gives the page that `path` names under the root.
    pub fn of<'a>(service: &Service, path: &'a str, headers: &HeaderMap) -> (Self, &'a str) {
        let root = format!("{}/console", service.settings().path_prefix());
        let page = path.trim_start_matches("/console").trim_start_matches('/');
        let in_frame = page.strip_prefix("frame/").map(|rest| rest.split_once('/').unwrap_or((rest, "")));
        if let Some((frame, page)) = in_frame.filter(|(frame, _)| Token::is_one(frame)) {
            let secrets = vec![format!("{frame}.{}", cookies::read(headers, &FRAME).unwrap_or_default())];
            return (
                Self { root: format!("{root}/frame/{frame}"), is_frame: true, secrets, is_new: false },
                page,
            );
        }
        let listed = cookies::read(headers, &SESSION).unwrap_or_default().split('.');
        let mut secrets: Vec<String> =
            listed.filter(|secret| Token::is_one(secret)).take(MOST_SESSIONS).map(Into::into).collect();
        let is_new = secrets.is_empty();
        secrets.extend(is_new.then(|| Token::generate().expose().to_owned()));
        (Self { root, is_frame: false, secrets, is_new }, page)
    }

    /// The session cookie, with `secret` put first.
    pub fn cookie(&self, service: &Service, secret: &str) -> HeaderValue {
        let others = self.secrets.iter().map(String::as_str).filter(|other| *other != secret);
        let secrets: Vec<_> = [secret].into_iter().chain(others).take(MOST_SESSIONS).collect();
        cookies::write(service, &SESSION, &secrets.join("."))
    }

    /// The root of a new frame, and its cookie.
    pub fn new_frame(&self) -> (String, HeaderValue) {
        let root = format!("{}/frame/{}", self.root, Token::generate().expose());
        let cookie = cookies::write_in_frame(&root, Token::generate().expose());
        (root, cookie)
    }
}
