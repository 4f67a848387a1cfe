//! How a browser carries its sessions, each as a secret whose hash names a row.
//!
//! In a tab, one cookie lists several, so that a link to a second team takes nothing from the first. A frame has one.
//! Its path only says which frame it is, and the secret comes in a cookie for that path, or else by script: see
//! `frame.rs`.
use super::cookies::{self, BROWSER, FRAME, SESSION};
use crate::model::token::{Token, TokenHash};
use crate::service::Service;
use crate::service::tenancy::sessions::Browser;
use axum::http::{HeaderMap, HeaderValue};

const MOST_SESSIONS: usize = 10;
const MAX_FRAME_NAME: usize = 64;

#[derive(Clone)]
pub struct Carrier {
    /// The path that the console's pages are under, as the browser sees it.
    pub root: String,
    /// The one that last did something comes first. Signed-out visitors have one too, for their forms' CSRF token.
    pub secrets: Vec<String>,
    /// The request brought none.
    pub is_new: bool,
    pub frame: Option<Frame>,
    /// What all frames of this browser share. It opens nothing, and only serves to end their sessions.
    pub mark: Option<String>,
    /// Those of the tabs. A frame on the console's own site is shown them too.
    listed: Vec<String>,
}

#[derive(Clone)]
pub struct Frame {
    name: String,
    /// The secret, if no cookie brought it. Forms then have to.
    pub from_script: Option<String>,
}

impl Carrier {
    /// Also gives the page that `path` names under the root.
    pub fn of<'a>(service: &Service, path: &'a str, headers: &HeaderMap) -> (Self, &'a str) {
        let token = |cookie| cookies::read(headers, cookie).filter(|value| Token::is_one(value));
        let listed = cookies::read(headers, &SESSION).unwrap_or_default().split('.');
        let listed: Vec<String> =
            listed.filter(|secret| Token::is_one(secret)).take(MOST_SESSIONS).map(Into::into).collect();
        let mut carrier = Self {
            root: cookies::path(service),
            secrets: if listed.is_empty() { vec![Token::generate().expose().into()] } else { listed.clone() },
            is_new: listed.is_empty(),
            frame: None,
            mark: token(&BROWSER).map(Into::into),
            listed,
        };
        let page = path.trim_start_matches("/console").trim_start_matches('/');
        let in_frame = page.strip_prefix("frame/").map(|rest| rest.split_once('/').unwrap_or((rest, "")));
        let Some((name, page)) = in_frame.filter(|(name, _)| is_frame_name(name)) else {
            return (carrier, page);
        };
        carrier.enter_frame(name, token(&FRAME));
        (carrier, page)
    }

    /// Moves to the frame that `link` opens. It is named after the link, which so leads there again once it is used.
    pub fn enter_frame_of(&mut self, link: &str) {
        self.enter_frame(&hex::encode(&TokenHash::of(&format!("frame {link}")).0[..16]), None);
    }

    fn enter_frame(&mut self, name: &str, secret: Option<&str>) {
        let frame = Frame { name: name.into(), from_script: None };
        self.root = format!("{}/frame/{name}", self.root);
        (self.secrets, self.is_new) = (vec![frame.secret(secret.unwrap_or_default())], secret.is_none());
        self.frame = Some(frame);
    }

    /// Takes the secret that a frame's script sent in place of the cookie.
    pub fn accept_from_script(&mut self, secret: &str) {
        if let Some(frame) = self.frame.as_mut().filter(|_| self.is_new && Token::is_one(secret)) {
            (self.secrets, self.is_new) = (vec![frame.secret(secret)], false);
            frame.from_script = Some(secret.into());
        }
    }

    pub fn is_frame(&self) -> bool {
        self.frame.is_some()
    }

    /// What the store knows a new session by.
    pub fn key(&self, secret: &Token) -> TokenHash {
        self.frame.as_ref().map_or(secret.hash(), |frame| TokenHash::of(&frame.secret(secret.expose())))
    }

    pub fn browser(&self) -> Browser {
        let mut sessions = Vec::from_iter(self.listed.iter().map(|secret| TokenHash::of(secret)));
        let has_no_room = !self.is_frame() && sessions.len() == MOST_SESSIONS;
        Browser {
            crowded_out: sessions.pop_if(|_| has_no_room),
            sessions,
            mark: self.mark.as_deref().map(TokenHash::of),
        }
    }

    /// The cookie that has `secret`, in a tab before the others.
    pub fn cookie(&self, service: &Service, secret: &str) -> HeaderValue {
        if self.is_frame() {
            return cookies::write_in_frame(&FRAME, &self.root, secret);
        }
        let others = self.secrets.iter().map(String::as_str).filter(|other| *other != secret);
        let secrets: Vec<_> = [secret].into_iter().chain(others).take(MOST_SESSIONS).collect();
        cookies::write(service, &SESSION, &secrets.join("."))
    }
}

impl Frame {
    /// What was brought holds for this frame alone.
    fn secret(&self, brought: &str) -> String {
        format!("{}/{brought}", self.name)
    }
}

fn is_frame_name(text: &str) -> bool {
    (1..=MAX_FRAME_NAME).contains(&text.len()) && text.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_')
}
