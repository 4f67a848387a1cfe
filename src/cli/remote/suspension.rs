//! `outhook suspend` and `outhook resume`
use super::client::{Api, Route};
use super::parse_team;
use crate::clock;
use crate::model::id::TeamRef;
use crate::model::time::Time;
use hyper::Method;
use serde_json::{Value, json};

#[derive(clap::Args)]
struct Whom {
    /// The team's ID, or ext: and its external ID [default: all teams]
    #[arg(value_parser = parse_team)]
    team: Option<TeamRef>,
}

impl Whom {
    fn route(&self) -> Route {
        self.team
            .as_ref()
            .map_or(Route::top("suspension"), |team| Route::top("teams").join(team).join("suspension"))
    }

    fn name(&self) -> String {
        self.team.as_ref().map_or("all teams".into(), ToString::to_string)
    }
}

#[derive(clap::Args)]
pub struct Suspend {
    #[command(flatten)]
    whom: Whom,
    /// When to resume: a time, or how long from now, such as 10m [default: at `outhook resume`]
    #[arg(long, value_name = "TIME", value_parser = parse_end)]
    until: Option<Time>,
    #[command(flatten)]
    api: Api,
}

#[derive(clap::Args)]
pub struct Resume {
    #[command(flatten)]
    whom: Whom,
    #[command(flatten)]
    api: Api,
}

pub(super) fn parse_end(text: &str) -> Result<Time, &'static str> {
    let from_now = || Some(clock::now() + humantime::parse_duration(text).ok()?);
    text.parse()
        .ok()
        .or_else(from_now)
        .ok_or("give a time such as 2026-03-01T09:30:00Z, or a duration such as 10m")
}

/// How long a suspension in a reply lasts.
pub fn how_long(suspension: &Value) -> String {
    let why = match &suspension["restored"] {
        Value::Null => String::new(),
        restored => {
            let as_of = restored["data_as_of"].as_str().unwrap_or("an unknown time");
            format!(", because the database was restored with data as of {as_of}")
        }
    };
    format!("until {}{why}", suspension["until"].as_str().unwrap_or("it is resumed"))
}

pub async fn suspend(Suspend { whom, until, api }: Suspend) -> anyhow::Result<()> {
    let reply = api.send(Method::PUT, &whom.route(), json!({"until": until})).await?;
    reply.say(format!("Sending for {} is suspended {}.", whom.name(), how_long(&reply.value)));
    Ok(())
}

pub async fn resume(Resume { whom, api }: Resume) -> anyhow::Result<()> {
    let reply = api.delete(&whom.route()).await?;
    let status = api.get(&Route::top("status"), ()).await?.value;
    reply.say(match status["suspended_teams"].as_u64() {
        _ if !status["suspension"].is_null() => {
            format!("{} has no suspension of its own, but all teams are suspended.", whom.name())
        }
        Some(teams @ 1..) if whom.team.is_none() => {
            format!("Resumed. Teams that are still suspended: {teams}")
        }
        _ => format!("Sending for {} has resumed.", whom.name()),
    });
    Ok(())
}
