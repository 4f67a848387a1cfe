//! The frame around a page: the top bar, the navigation and the heading.
use super::icon::Icon;
use super::list;
use super::parts::alarm;
use super::trouble;
use crate::console::i18n::{Language, t};
use crate::console::visit::{TeamVisit, Visit};
use crate::service::{Caller, Need};
use maud::{DOCTYPE, Markup, html};

/// An entry of the navigation: the end of its path, its string and its icon.
#[derive(Clone, Copy)]
pub struct Tab(pub &'static str, &'static str, Icon);

impl Tab {
    pub const WEBHOOKS: Self = Self("webhooks", "page-webhooks", Icon::Plug);
    pub const DELIVERIES: Self = Self("deliveries", "page-deliveries", Icon::Send);
    pub const EVENTS: Self = Self("events", "page-events", Icon::Bolt);
    pub const AUDIT: Self = Self("audit", "page-audit", Icon::Clock);
    pub const INCIDENTS: Self = Self("incidents", "page-incidents", Icon::Pause);
    pub const BILLING: Self = Self("billing", "page-billing", Icon::Card);
    pub const CATALOGUE: Self = Self("event-types", "page-catalogue", Icon::List);
    pub const GUIDE: Self = Self("guide", "page-guide", Icon::Book);
    pub const OVERVIEW: Self = Self("overview", "page-overview", Icon::Pulse);
    pub const TEAMS: Self = Self("teams", "page-teams", Icon::Teams);
    pub const ACCOUNTS: Self = Self("accounts", "page-accounts", Icon::Person);
    pub const STAFF: Self = Self("staff", "page-staff", Icon::Person);
    pub const KEYS: Self = Self("keys", "page-keys", Icon::Key);

    fn link(self, visit: &Visit, path: String, current: Self) -> Markup {
        html! {
            a href=(path) aria-current=[(self.0 == current.0).then_some("page")] {
                (self.2) (visit.text(self.1))
            }
        }
    }

    pub fn heading(self, language: Language) -> Markup {
        html! {
            header.heading {
                div { h1 { (language.text(self.1)) } p.muted { (language.text(&format!("{}.about", self.1))) } }
            }
        }
    }
}

/// The page that one of a team's tabs opens.
pub fn team_page(visit: &TeamVisit, tab: Tab, content: Markup) -> Markup {
    team_frame(visit, tab, &visit.text(tab.1), tab.heading(visit.language), content)
}

/// A page about one thing under a tab. It leads back to the list as that was left.
pub fn detail_page(visit: &TeamVisit, tab: Tab, title: &str, aside: Markup, content: Markup) -> Markup {
    let list = list::way_back(visit).unwrap_or_else(|| visit.path(tab.0));
    let heading = html! {
        header.heading {
            div { a.crumb href=(list) { "← " (visit.text(tab.1)) } h1 { (title) } }
            div.actions { (aside) }
        }
    };
    team_frame(visit, tab, title, heading, content)
}

fn team_frame(visit: &TeamVisit, current: Tab, title: &str, heading: Markup, content: Markup) -> Markup {
    let tabs = [
        Some(Tab::WEBHOOKS),
        Some(Tab::DELIVERIES),
        Some(Tab::EVENTS),
        (visit.billing.has_plan || visit.billing.next.is_some()).then_some(Tab::BILLING),
        Some(Tab::CATALOGUE),
        visit.may(Need::ReadAudit).then_some(Tab::AUDIT),
        Some(Tab::GUIDE),
    ];
    let links = html! {
        @for tab in tabs.into_iter().flatten() {
            (tab.link(visit, visit.path(tab.0), current))
        }
        @if visit.may(Need::Oversee) {
            hr;
            a href=(visit.url("teams")) { (Icon::Back) (visit.text("nav-all-teams")) }
        }
        (way_back(visit))
    };
    let content = html! { (team_alarms(visit)) (content) };
    document(visit, title, team_switcher(visit), shell(visit, links, heading, content))
}

fn way_back(visit: &Visit) -> Markup {
    html! {
        @if let Some(url) = visit.session.as_ref().and_then(|session| session.options.return_url.as_ref()) {
            hr;
            a href=(url) target="_top" { (Icon::Back) (t!(visit.language, "nav-return", brand = visit.brand())) }
        }
    }
}

/// What holds for the whole team, and so shows on each of its pages.
fn team_alarms(visit: &TeamVisit) -> Markup {
    html! {
        @if visit.is_paused { (alarm(visit.text("note-paused"), visit.text("note-paused.about"))) }
        @if let Some(suspension) = visit.suspension { (trouble::suspended(visit.language, suspension)) }
    }
}

pub fn operator_page(visit: &Visit, current: Tab, content: Markup) -> Markup {
    let links = html! {
        @for tab in [Tab::OVERVIEW, Tab::INCIDENTS, Tab::TEAMS, Tab::ACCOUNTS, Tab::STAFF, Tab::KEYS, Tab::AUDIT] {
            (tab.link(visit, visit.url(tab.0), current))
        }
        (way_back(visit))
    };
    document(
        visit,
        &visit.text(current.1),
        html! {},
        shell(visit, links, current.heading(visit.language), content),
    )
}

/// A page with no navigation.
pub fn plain_page(visit: &Visit, title: &str, content: Markup) -> Markup {
    document(visit, title, html! {}, html! { main #main { (content) } })
}

/// A page with one question or one message.
pub fn dialog(visit: &Visit, title: &str, content: Markup) -> Markup {
    plain_page(visit, title, html! { div.dialog { h1 { (title) } (content) } })
}

/// A dialog that `frame.js` goes on from, so that it shows only if that fails.
pub fn frame_step(visit: &Visit, title: &str, content: Markup) -> Markup {
    let body = html! { main #main { div.dialog { h1 { (title) } (content) } } };
    document_with("frame.js", visit, title, html! {}, body)
}

fn shell(visit: &Visit, links: Markup, heading: Markup, content: Markup) -> Markup {
    html! {
        div.shell {
            nav.sidebar aria-label=(visit.text("nav-sections")) { div { (links) } }
            main #main {
                (heading)
                @if let Some(notice) = &visit.notice { (notice.show(visit)) }
                (content)
            }
        }
    }
}

fn document(visit: &Visit, title: &str, place: Markup, body: Markup) -> Markup {
    document_with("console.js", visit, title, place, body)
}

fn document_with(script: &str, visit: &Visit, title: &str, place: Markup, body: Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang=(visit.language.code()) data-theme=[visit.theme.map(<&str>::from)] {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · " (visit.brand()) }
                link rel="icon" href=(visit.asset_url("logo"));
                link rel="stylesheet" href=(visit.asset_url("console.css"));
                script type="module" src=(visit.asset_url(script)) {}
            }
            body.embedded[visit.carrier.is_frame()] {
                a.skip href="#main" { (visit.text("nav-skip")) }
                @if !visit.carrier.is_frame() {
                    header.topbar {
                        a.brand href=(visit.url("")) {
                            img src=(visit.asset_url("logo")) alt="" height="26";
                            span { (visit.brand()) }
                        }
                        (place)
                        div.tools { (language_switch(visit)) (account_menu(visit)) }
                    }
                }
                (body)
            }
        }
    }
}

fn team_switcher(visit: &TeamVisit) -> Markup {
    let name = html! { span.clipped { (visit.team.name) } };
    html! {
        @if visit.memberships.len() > 1 {
            details.menu.place {
                summary title=(visit.text("nav-switch-team")) { (name) (Icon::Down) }
                div {
                    @for team in visit.memberships.iter().map(|membership| &membership.team) {
                        a href=(visit.team_url(team.id, "webhooks"))
                            aria-current=[(team.id == visit.team.id).then_some("true")] { (team.name) }
                    }
                }
            }
        } @else {
            div.place { (name) }
        }
    }
}

fn language_switch(visit: &Visit) -> Markup {
    html! {
        @for other in visit.service.settings().languages.iter().filter(|other| **other != visit.language) {
            @let query = visit.query().with("lang", other.code()).query_string();
            a.button.quiet lang=(other.code()) href={ "?" (query) } {
                (Icon::Globe) (other.text("nav-language"))
            }
        }
    }
}

pub fn signed_in_as(visit: &Visit) -> Option<String> {
    match visit.caller().ok()? {
        Caller::Account { account, .. } => Some(account.email.clone()),
        Caller::Staff(staff) => {
            Some(format!("{} ({})", staff.email, visit.language.name("staff", staff.role)))
        }
        Caller::Key(..) => Some(visit.text("nav-operator")),
        Caller::Consumer { .. } => None,
    }
}

fn account_menu(visit: &Visit) -> Markup {
    let Some(who) = signed_in_as(visit) else { return html! {} };
    html! {
        details.menu {
            summary { (Icon::Person) span.clipped { (who) } (Icon::Down) }
            div {
                p.muted { (t!(visit.language, "nav-signed-in-as", who = &who)) }
                (visit.form(&visit.url("sign-out"), "", html! { button { (visit.text("action-sign-out")) } }))
            }
        }
    }
}
