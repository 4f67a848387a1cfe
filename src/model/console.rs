//! What a console session rests on, and what a console link may ask for.
use super::event::check_type;
use super::id::{AccountId, DestinationRef, TeamId, TeamRef};
use super::invalid::Invalid;
use super::staff::Staff;
use super::token::TokenHash;
use serde::Deserialize;
use std::fmt::Display;
use strum::{EnumString, IntoStaticStr, VariantNames};
use url::Url;
use utoipa::ToSchema;

const TEAM_PAGES: [&str; 8] =
    ["webhooks", "events", "deliveries", "failed", "billing", "event-types", "guide", "audit"];
const STAFF_PAGES: [&str; 7] = ["overview", "incidents", "teams", "accounts", "staff", "keys", "audit"];
const PAGES_WITH_ITEMS: [&str; 3] = ["webhooks", "events", "deliveries"];
const MAX_PAGE: usize = 2048;

/// `path` is below `/console/`.
pub fn url(public_url: &Url, path: impl Display) -> String {
    format!("{}/console/{path}", public_url.as_str().trim_end_matches('/'))
}

/// What a link or a session rests on. It is checked anew on every request.
#[derive(Clone, PartialEq)]
pub enum Grant {
    Member(AccountId, TeamId),
    Token(TokenHash),
    Staff(Staff),
}

/// Who acts in a session. A browser has one at a time.
#[derive(Clone, PartialEq)]
pub enum Person {
    /// The same by any link or access token.
    Account(AccountId),
    /// The audit log tells the operator's keys apart, so each is a person of its own.
    Key(TokenHash),
    /// Never the same as an account, whatever their emails, nor in another role.
    Staff(Staff),
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, ToSchema, EnumString, IntoStaticStr, VariantNames)]
#[strum(ascii_case_insensitive)]
pub enum Language {
    #[serde(rename = "en")]
    #[strum(serialize = "en")]
    English,
    #[serde(rename = "ko")]
    #[strum(serialize = "ko")]
    Korean,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, ToSchema, EnumString, IntoStaticStr, VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Theme {
    Light,
    Dark,
}

/// What the platform asked of a link. The session that it becomes keeps them.
#[derive(Clone, Default)]
pub struct LinkOptions {
    pub return_url: Option<String>,
    pub embed: bool,
    pub theme: Option<Theme>,
    pub language: Option<Language>,
    pub page: Option<String>,
}

/// A page under `/console/teams/{team}/`, with its query.
pub fn parse_team_page(text: &str) -> Result<&str, Invalid> {
    parse_page(
        text,
        is_team_page,
        format!("give page as one of {}, or such as webhooks/ID", TEAM_PAGES.join(", ")),
    )
}

/// A page under `/console/`, with its query.
pub fn parse_staff_page(text: &str) -> Result<&str, Invalid> {
    let exists = |path: &[&str]| match path {
        [page] => STAFF_PAGES.contains(page),
        ["teams", team, rest @ ..] => team.parse::<TeamRef>().is_ok() && is_team_page(rest),
        _ => false,
    };
    parse_page(
        text,
        exists,
        format!("give page as one of {}, or such as teams/ID/deliveries", STAFF_PAGES.join(", ")),
    )
}

fn is_team_page(path: &[&str]) -> bool {
    match path {
        [list] => TEAM_PAGES.contains(list),
        ["event-types", name] => check_type("page", name).is_ok(),
        [list, item] => PAGES_WITH_ITEMS.contains(list) && item.parse::<DestinationRef>().is_ok(),
        _ => false,
    }
}

/// It ends up in a link, so it must lead nowhere else.
fn parse_page(text: &str, exists: fn(&[&str]) -> bool, fix: String) -> Result<&str, Invalid> {
    let page = text.strip_prefix('/').unwrap_or(text);
    let path = Vec::from_iter(page.split_once('?').map_or(page, |(path, _)| path).split('/'));
    let is_plain = page.len() <= MAX_PAGE && page.bytes().all(|b| b.is_ascii_graphic() && b != b'\\');
    (exists(&path) && is_plain).then_some(page).ok_or_else(|| Invalid::new("page", "page-unknown", fix))
}
