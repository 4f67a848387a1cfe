//! The receiver's guide. It needs no sign-in, so that a team can hand it to whoever writes the receiver.
use crate::console::i18n::{Language, t};
use crate::console::problem::Problem;
use crate::console::view::form::{Form, Values};
use crate::console::view::layout::{self, Tab};
use crate::console::view::parts::{Tone, card, code, duration, fact};
use crate::console::view::recipe::Recipe;
use crate::console::visit::{TeamVisit, Visit};
use crate::model::destination::{Destination, Kind};
use crate::model::format::{Format, FormatName};
use crate::model::id::TeamId;
use maud::{Markup, html};
use serde_json::json;
use strum::VariantArray;

/// A programming language: its key, its name, and its files with their names.
struct Snippets(&'static str, &'static str, [(&'static str, &'static str); 2]);

macro_rules! files {
    ($($name:literal),+) => { [$(($name, include_str!(concat!("../snippets/", $name)))),+] };
}

const SNIPPETS: [Snippets; 3] = [
    Snippets("node", "Node.js", files!("verify.mjs", "receiver.mjs")),
    Snippets("go", "Go", files!("verify.go", "receiver.go")),
    Snippets("python", "Python", files!("verify.py", "receiver.py")),
];

const STANDARD_REQUEST: &str = r#"webhook-id: 0VKq3xTm7dLw2RbN9cYs4H
webhook-timestamp: 1772357400
webhook-signature: v1,…

{"id":"0VKq3xTm7dLw2RbN9cYs4H","type":"order.paid","timestamp":"2026-03-01T09:30:00Z","team_id":"…","data":{"order":7}}"#;
const NN_REQUEST: &str = r#"NN-Event: order.paid
NN-Delivery-Id: del_0VKq3xTmP5gZ8uWe1kJa6F
NN-Timestamp: 1772357400
NN-Signature: sha256=…

{"event":"order.paid","occurred_at":"2026-03-01T09:30:00Z","data":{"order":7}}"#;
const PULL_REQUESTS: &str = r#"WEBHOOK={server}/v1/teams/{team}/webhooks/$WEBHOOK_ID
curl $WEBHOOK/pull -H "Authorization: Bearer $TOKEN" -d '{"wait":"30s"}'
# {"items":[{"id":"0VKq3xTmP5gZ8uWe1kJa6F","headers":{…},"body":"…"}]}
curl $WEBHOOK/ack -H "Authorization: Bearer $TOKEN" -d '{"ids":["0VKq3xTmP5gZ8uWe1kJa6F"]}'"#;
const PULL_FORWARD: &str = r"OUTHOOK_TOKEN=$TOKEN outhook listen --url {server} \
  --pull {team} $WEBHOOK_ID --forward-to http://127.0.0.1:8080/";

pub async fn show(visit: Visit) -> Markup {
    let content = html! { (Tab::GUIDE.heading(visit.language)) (guide(&visit, None, &[], &[], visit.values.has("moving"))) };
    layout::plain_page(&visit, &visit.text("page-guide"), content)
}

pub async fn show_in_team(visit: TeamVisit) -> Result<Markup, Problem> {
    let destinations = visit.destinations().await?;
    let was_imported = destinations.iter().any(|destination| destination.was_spend_webhook);
    let default = visit.service.offered_format(&visit.caller);
    let offered = visit.service.offered_formats(&visit.caller, &destinations).await?.into_iter();
    let used = offered
        .filter(|(name, _)| *name == default || destinations.iter().any(|it| it.format == Some(*name)));
    let own = used.filter_map(|(name, definition)| {
        let format = definition.as_ref()?.compile().ok()?;
        Some(OwnFormat { name, title: definition?.title.unwrap_or_else(|| name.into()), format })
    });
    Ok(layout::team_page(
        &visit,
        Tab::GUIDE,
        guide(&visit, Some(visit.team.id), &destinations, &Vec::from_iter(own), was_imported),
    ))
}

struct OwnFormat {
    name: FormatName,
    title: String,
    format: Format,
}

fn guide(
    visit: &Visit,
    team: Option<TeamId>,
    destinations: &[Destination],
    own: &[OwnFormat],
    is_moving: bool,
) -> Markup {
    let guide = Guide { visit, language: visit.language };
    let chat_kinds = Kind::VARIANTS.iter().filter(|kind| kind.is_chat());
    let chats = Vec::from_iter(chat_kinds.map(|kind| format!("guide-{}", <&str>::from(kind))));
    let mut sections =
        Vec::from_iter(chats.iter().map(|id| (id.as_str(), guide.chat(&format!("{id}.steps")))));
    if !own.is_empty() {
        let formats =
            html! { (guide.paragraphs("guide-format.body")) @for own in own { (guide.own_format(own)) } };
        sections.push(("guide-format", formats));
    }
    sections.extend([
        ("guide-webhook", guide.webhook()),
        ("guide-verify", html! { ol { (guide.items("guide-verify.steps")) } }),
        ("guide-code", guide.code(team)),
        ("guide-retries", guide.retries(destinations)),
        ("guide-notices", guide.paragraphs("guide-notices.body")),
        ("guide-order", guide.paragraphs("guide-order.body")),
        ("guide-channels", guide.paragraphs("guide-channels.body")),
        ("guide-pull", guide.pull(team)),
    ]);
    sections
        .extend(is_moving.then(|| ("guide-moving", html! { ol { (guide.items("guide-moving.steps")) } })));
    html! {
        nav.actions aria-label=(visit.text("nav-contents")) {
            @for (id, _) in &sections { a.button.small href={ "#" (id) } { (visit.text(id)) } }
        }
        @for (id, body) in sections { (card(visit.language, id, html! { div.prose { (body) } })) }
    }
}

struct Guide<'a> {
    visit: &'a Visit,
    language: Language,
}

impl Guide<'_> {
    fn chat(&self, steps: &str) -> Markup {
        html! { ol { (self.items(steps)) } div.notice.(Tone::Warn) { (self.paragraphs("guide-private")) } }
    }

    fn webhook(&self) -> Markup {
        let prefix = format!("{}-", self.visit.service.settings().header_prefix);
        html! {
            (self.paragraphs("guide-webhook.body"))
            (code(self.language, "standard-request", "standard", STANDARD_REQUEST))
            (self.paragraphs("guide-webhook.standard"))
            (code(self.language, "nn-request", "nn", &NN_REQUEST.replace("NN-", &prefix)))
            (self.paragraphs("guide-webhook.nn"))
            (self.paragraphs("guide-webhook.key-pairs"))
        }
    }

    fn own_format(&self, OwnFormat { name, title, format }: &OwnFormat) -> Markup {
        let (language, definition, recipe) = (self.language, &format.definition, Recipe::of(format));
        let headers: String =
            definition.headers.iter().map(|(name, value)| format!("{name}: {value}\n")).collect();
        let request = format!("Content-Type: {}\n{headers}\n{}", definition.content_type, definition.body);
        let [algorithm, key, encoding] =
            [json!(definition.algorithm), json!(definition.key), json!(definition.encoding)]
                .map(|name| name.as_str().unwrap_or_default().to_owned());
        let listed = |id, names: Vec<String>| html! { p { (self.text(id)) " " code { (names.join(", ")) } } };
        let variables = recipe.settings.iter().map(|name| format!("WEBHOOK_{}", name.to_uppercase()));
        let (tabs, receivers) = (format!("snippets-{name}"), recipe.receivers());
        let form = Form::new(language, Values::default().with(&tabs, receivers[0].key));
        html! {
            h3 { (title) }
            (code(language, &format!("request.{name}"), name.as_str(), &request))
            dl.facts {
                (fact(language, "guide-format.signed", html! { code { (definition.signed) } }))
                (fact(language, "guide-format.digest", html! { code { (algorithm.to_uppercase()) ", " (encoding) } }))
                (fact(language, "guide-format.signature", html! { code { (definition.signature) } }))
                @if let Some(separator) = &definition.separator {
                    (fact(language, "guide-format.separator", html! { code { (json!(separator)) } }))
                }
            }
            ul {
                (self.items(&format!("guide-format.key-{key}")))
                (self.items(if format.can_overlap() { "guide-format.several" } else { "guide-format.one" }))
                @if !recipe.signs_time { (self.items("guide-format.timeless")) }
                @if recipe.id.is_none() { (self.items("guide-format.nameless")) }
                @if definition.also_standard { (self.items("guide-format.also-standard")) }
            }
            @if !recipe.unknowable.is_empty() {
                (listed("guide-format.unknowable", recipe.unknowable.iter().map(|name| format!("${{{name}}}")).collect()))
            } @else {
                (listed("guide-format.receiver", ["WEBHOOK_SECRET".into()].into_iter().chain(variables).collect()))
                div.tabs.fields {
                    (form.radios(&tabs, "guide-code.language", receivers.iter().map(|it| (it.key.into(), it.language.into()))))
                    @for it in &receivers {
                        div.{ "for-" (it.key) } { (code(language, &format!("{name}.{}", it.file), it.file, &it.source)) }
                    }
                }
            }
        }
    }

    fn code(&self, team: Option<TeamId>) -> Markup {
        let prefix = format!("{:?}", self.visit.service.settings().header_prefix);
        let tabs = Form::new(self.language, Values::default().with("snippets", SNIPPETS[0].0));
        html! {
            (self.paragraphs("guide-code.body"))
            @if let Some(team) = team {
                dl { (fact(self.language, "guide-code.team", html! { code { (team) } })) }
            }
            div.tabs.fields {
                (tabs.radios("snippets", "guide-code.language", SNIPPETS.map(|it| (it.0.into(), it.1.into()))))
                @for Snippets(key, _, files) in SNIPPETS {
                    div.fields.{ "for-" (key) } {
                        @for (name, text) in files {
                            (code(self.language, name, name, &text.replace("\"NN\"", &prefix)))
                        }
                    }
                }
            }
        }
    }

    fn retries(&self, destinations: &[Destination]) -> Markup {
        let (language, words) = (self.language, |length| duration(self.language, length));
        html! {
            ul {
                (self.items("guide-retries.rules"))
                @for it in destinations {
                    @if let Some(waits) = it.retry.as_ref().and_then(|retry| retry.waits()) {
                        @let each = Vec::from_iter(waits.iter().map(|wait| words(wait.duration()))).join(", ");
                        li { (t!(language, "guide-retries.own-waits", name = &it.name, waits = each)) }
                    }
                    @if let Some(timeout) = it.own_timeout() {
                        li { (t!(language, "guide-retries.own-timeout", name = &it.name, timeout = words(timeout))) }
                    }
                }
            }
        }
    }

    fn pull(&self, team: Option<TeamId>) -> Markup {
        let server = self.visit.service.settings().public_url.as_str().trim_end_matches('/');
        let team = team.map_or("$TEAM_ID".into(), |team| team.to_string());
        let filled = |commands: &str| commands.replace("{server}", server).replace("{team}", &team);
        html! {
            (self.paragraphs("guide-pull.body"))
            (code(self.language, "pull-requests", "curl", &filled(PULL_REQUESTS)))
            ul { (self.items("guide-pull.rules")) }
            (self.paragraphs("guide-pull.forward"))
            (code(self.language, "pull-forward", "outhook", &filled(PULL_FORWARD)))
        }
    }

    fn items(&self, id: &str) -> Markup {
        html! { @for line in self.text(id).lines() { li { (with_code(line)) } } }
    }

    fn paragraphs(&self, id: &str) -> Markup {
        html! { @for line in self.text(id).lines() { p { (with_code(line)) } } }
    }

    /// The guide speaks of this installation's own name and numbers.
    fn text(&self, id: &str) -> String {
        let settings = self.visit.service.settings();
        let (schedule, words) = (&settings.schedule, |length| duration(self.language, length));
        t!(
            self.language,
            id,
            brand = self.visit.brand(),
            prefix = &settings.header_prefix,
            timeout = words(settings.request_timeout),
            base = words(schedule.base),
            cap = words(schedule.cap),
            steps = schedule
                .steps
                .iter()
                .map(|step| step.as_secs_f64().to_string())
                .collect::<Vec<_>>()
                .join(", "),
            tries = schedule.steps.len() + 1,
            expiry = words(schedule.expire_after),
        )
    }
}

/// Text between backticks is set as code.
fn with_code(line: &str) -> Markup {
    html! {
        @for (index, part) in line.split('`').enumerate() {
            @if index % 2 == 0 { (part) } @else { code { (part) } }
        }
    }
}
