//! Bringing a platform's own table of webhooks over, as often as it takes.
//!
//! Rows are checked first, which needs no lock. Then a few teams at a time are locked, and [`plan`] decides on theirs.
mod plan;

use crate::model::destination::{Destination, Kind};
use crate::model::format::{Format, FormatName};
use crate::model::id::{Id, TeamId, TeamRef};
use crate::model::target::Target;
use crate::model::team::parse_name;
use crate::service::destinations::NewDestination;
use crate::service::{Error, Result, Service};
use futures_util::{StreamExt, stream};
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;
use tokio::time::{Instant, timeout_at};
use url::Url;

const NAMES_AT_ONCE: usize = 1000;
/// With fewer, a slow disk would spend the time on commits.
const ROWS_IN_A_STEP: RangeInclusive<usize> = 250..=5000;
const LOOKUPS_AT_ONCE: usize = 128;
/// For all lookups together. A name with no answer by then counts as one that does not resolve just now.
const LOOKUP_TIME: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    OwnTable,
    /// These only ever add a destination, to a team that is there.
    SpendWebhooks,
}

pub struct Row {
    pub number: usize,
    /// An ID, or an external ID with or without `ext:`.
    pub team: String,
    pub team_name: Option<String>,
    /// What it leaves out stays as it is in a destination that is there.
    pub new: NewDestination,
    /// Otherwise `new` has a made-up name.
    pub is_named: bool,
}

#[derive(Clone)]
pub enum Outcome {
    Created,
    /// With what was left as it is, because of what was done to it here.
    Matched {
        is_changed: bool,
        kept: Vec<&'static str>,
    },
    /// Why it stays away.
    Skipped(&'static str),
    Refused(String),
}

#[derive(Default)]
pub struct Report {
    /// By the row's number, in no order.
    pub outcomes: Vec<(usize, Outcome)>,
    pub new_teams: usize,
}

/// With its definition, if it is the operator's own.
type FoundFormat = (Option<FormatName>, Option<Arc<Format>>);

/// A row that has passed the checks, with what it would create.
struct Draft<'a> {
    row: &'a Row,
    team: TeamRef,
    destination: Destination,
    /// Why its secret does not suit the default format. It may suit that of the destination which the row matches.
    unfit_as_new: Option<String>,
}

impl Service {
    /// Calls `progress` with how many rows are done.
    pub async fn import_webhooks(
        &self,
        origin: Origin,
        rows: &[Row],
        dry_run: bool,
        progress: impl Fn(usize),
    ) -> Result<Report> {
        let (mut report, mut drafts) = (Report::default(), Vec::with_capacity(rows.len()));
        let mut formats = HashMap::new();
        for rows in rows.chunks(NAMES_AT_ONCE) {
            let names: Vec<_> = rows.iter().flat_map(|row| TeamRef::readings(&row.team)).collect();
            let teams = self.store.find_teams(&names).await?;
            for row in rows {
                let name = self.format_for(origin, row);
                if let Entry::Vacant(place) = formats.entry(name) {
                    place.insert(match self.own_format(name).await {
                        Err(Error::Invalid(fault)) => Err(fault.message),
                        found => Ok(found?),
                    });
                }
                match formats[&name].clone().and_then(|own| self.draft(origin, row, (name, own), &teams)) {
                    Ok(draft) => drafts.push(draft),
                    Err(cause) => report.outcomes.push((row.number, Outcome::Refused(cause))),
                }
            }
        }
        let refusals = self.guarded_hosts(&drafts).await;

        // A team's rows stay in one step, so that it is never half there, and a dry run too sees it fill up.
        let (mut teams, mut places) = (Vec::<Vec<&Draft>>::new(), HashMap::new());
        for draft in &drafts {
            if let Some(cause) = refusals.get(&draft.destination.target.origin()) {
                report.outcomes.push((draft.row.number, Outcome::Refused(cause.clone())));
            } else {
                let place = *places.entry(&draft.team).or_insert(teams.len());
                teams.resize_with(places.len(), Vec::new);
                teams[place].push(draft);
            }
        }
        let (mut step_size, mut teams) = (self.store.step_size(ROWS_IN_A_STEP), teams.into_iter().peekable());
        while teams.peek().is_some() {
            let (mut step, mut rows) = (Vec::new(), 0);
            while let Some(team) = teams.next_if(|team| rows == 0 || rows + team.len() <= step_size.get()) {
                rows += team.len();
                step.push(team);
            }
            let names = Vec::from_iter(step.iter().map(|drafts| &drafts[0].team));
            let plan = |stored| self.plan_import(origin, &step, stored);
            let done = self.store.import_step(&names, (&mut step_size, rows), dry_run, plan).await?;
            report.outcomes.extend(done.outcomes);
            report.new_teams += done.new_teams;
            progress(report.outcomes.len());
        }
        Ok(report)
    }

    /// A spend webhook's is `standard` whatever the default, since another may sign with other bytes than its secret's.
    fn format_for(&self, origin: Origin, row: &Row) -> Option<FormatName> {
        let default = Some(self.settings.default_format).filter(|name| *name != FormatName::STANDARD);
        row.new.format.flatten().or(default.filter(|_| origin == Origin::OwnTable))
    }

    fn draft<'a>(
        &self,
        origin: Origin,
        row: &'a Row,
        format: FoundFormat,
        teams: &HashMap<TeamRef, TeamId>,
    ) -> Result<Draft<'a>, String> {
        let name = row.team.trim();
        let team = match TeamRef::readings(name).filter_map(|name| teams.get(&name)).collect::<Vec<_>>()[..] {
            [] if origin == Origin::SpendWebhooks => {
                return Err(format!("there is no team \"{name:.64}\"; create it first"));
            }
            [] => TeamRef::readings(name).last().ok_or("give team an external ID of 1 to 255 characters")?,
            [by_id, by_external_id] if by_id != by_external_id => {
                return Err(format!("\"{name}\" names two teams; write the one you mean with ext:"));
            }
            [team, ..] => (*team).into(),
        };
        if team.is_operator() {
            return Err(
                "this team is Outhook's own, and hears about all others; use another external ID".into()
            );
        }
        if let Some(name) = &row.team_name {
            parse_name(name).map_err(|fault| format!("team_name: {fault}"))?;
        }
        let may_match =
            row.new.format.is_none() && matches!(team, TeamRef::Id(_)) && origin == Origin::OwnTable;
        let (destination, unfit_as_new) = match self.unplaced_destination(row.new.clone(), format.clone()) {
            Err(Error::Invalid(fault)) if may_match && fault.field == "secret" => {
                let rest =
                    self.unplaced_destination(NewDestination { secret: None, ..row.new.clone() }, format);
                let whole = rest.map(|rest| Destination { secret: row.new.secret.clone(), ..rest });
                (whole, Some(Error::Invalid(fault).to_string()))
            }
            checked => (checked, None),
        };
        let destination = destination.map_err(|error| error.to_string())?;
        Ok(Draft {
            unfit_as_new,
            row,
            team,
            destination: Destination { was_spend_webhook: origin == Origin::SpendWebhooks, ..destination },
        })
    }

    /// Its team is set once that is locked. A secret that is imported may have any length.
    fn unplaced_destination(&self, mut new: NewDestination, (name, own): FoundFormat) -> Result<Destination> {
        let url = new.url.as_ref().map_or("", |url| url.expose());
        let target = Target::parse(Kind::Webhook, url, self.settings.allow_http)?;
        let blank = Destination::new(TeamId::new(self.now()), &new.name, target, self.now());
        let mut destination = Destination { secret: new.secret.take(), has_imported_secret: true, ..blank };
        destination.set_format(name, own);
        self.apply(new.into_change(), &mut destination).map(|()| destination)
    }

    /// The check of registration, made once for each host.
    async fn guarded_hosts(&self, drafts: &[Draft<'_>]) -> HashMap<Option<url::Origin>, String> {
        let hosts: HashMap<_, _> =
            drafts.iter().map(|draft| (draft.destination.target.origin(), &draft.destination)).collect();
        let deadline = Instant::now() + LOOKUP_TIME;
        let refusal = async |(key, new): (_, &Destination)| {
            if new.target.expose().and_then(Url::domain).is_some() && Instant::now() >= deadline {
                return None;
            }
            let verdict = timeout_at(deadline, self.sender.vet(new)).await;
            Some((key, verdict.ok()?.err()?.to_string()))
        };
        let refusals: Vec<_> =
            stream::iter(hosts).map(refusal).buffer_unordered(LOOKUPS_AT_ONCE).collect().await;
        refusals.into_iter().flatten().collect()
    }
}
