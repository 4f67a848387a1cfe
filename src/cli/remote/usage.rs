//! `outhook usage`
use super::client::{Api, Refused, Route};
use crate::cli::terminal::{clean, print_json};
use crate::import::file::{self, Columns};
use crate::model::id::TeamRef;
use crate::model::money::{Amount, Currency};
use crate::model::time::Time;
use crate::model::usage::{Category, MAX_USAGE_RECORDS};
use anstream::{eprintln, println};
use anyhow::{Context, Result, anyhow, bail, ensure};
use hyper::Method;
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::{Value, json};
use std::path::PathBuf;

const COLUMNS: Columns<7> = Columns {
    names: ["team_id", "id", "category", "amount_minor", "occurred_at", "revision", "currency"],
    aliases: &[("team", "team_id")],
    required: 4,
    exact: None,
    identifiers: &["team_id", "id"],
    any_json: &[],
};
/// Below the server's limit on a body, with room for a longer spelling of each team.
const MAX_REPORT_BYTES: usize = 240 << 10;

#[derive(clap::Subcommand)]
pub enum Action {
    /// Send a billing system's export; safe to run again
    Report {
        /// CSV or JSON with team_id, id, category and amount_minor, and optionally occurred_at, revision and currency
        file: PathBuf,
    },
}

struct Record {
    row: usize,
    /// What the team's name may mean, the likeliest last.
    teams: Vec<TeamRef>,
    fields: Value,
}

#[derive(Default)]
struct Tally {
    accepted: u64,
    duplicates: u64,
    bad: Vec<(usize, String)>,
}

pub async fn run(Action::Report { file }: Action, api: Api) -> Result<()> {
    let table = file::load(&file).and_then(|bytes| COLUMNS.read(&bytes));
    let file::Table { rows, ignored, has_semicolons, .. } =
        table.with_context(|| format!("cannot report {}", file.display()))?;
    // Otherwise all its usage would count as today's, and could pause teams.
    if rows.iter().flat_map(|row| &row.values).all(|[_, _, _, _, time, ..]| time.trim().is_empty())
        && let Some(column) = ignored.iter().find(|name| names_a_time(name))
    {
        bail!(
            "no row has occurred_at; give the column {column} that name, or remove it to report all as of now"
        );
    }
    if !ignored.is_empty() {
        eprintln!("Ignoring the columns {}", clean(Vec::from_iter(ignored).join(", ")));
    }
    let points_may_group = has_semicolons
        || rows.iter().flat_map(|row| &row.values).any(|[_, _, _, amount, ..]| amount.contains(','));
    let style = ProgressStyle::with_template("{bar:40} {human_pos}/{human_len} rows")?;
    let bar = ProgressBar::new(rows.len() as u64).with_style(style);
    let (mut tally, mut report, mut bytes) = (Tally::default(), Vec::new(), 0);
    for file::Row { number, values } in bar.wrap_iter(rows.into_iter()) {
        match values
            .and_then(|values| record(number, &values, points_may_group).map_err(|error| error.to_string()))
        {
            Ok(record) => {
                let size = record.to_json().to_string().len() + 1;
                if report.len() == MAX_USAGE_RECORDS || bytes + size > MAX_REPORT_BYTES {
                    tally.send(&api, std::mem::take(&mut report)).await?;
                    bytes = 0;
                }
                bytes += size;
                report.push(record);
            }
            Err(cause) => tally.bad.push((number, cause)),
        }
    }
    tally.send(&api, report).await?;
    bar.finish_and_clear();

    let Tally { accepted, duplicates, mut bad } = tally;
    bad.sort();
    for (number, cause) in &bad {
        eprintln!("row {number}: {}", clean(cause));
    }
    if api.json {
        print_json(&json!({"accepted": accepted, "duplicates": duplicates, "bad": bad.len()}).to_string());
    } else {
        println!("{accepted} accepted, {duplicates} already there, {} bad", bad.len());
    }
    ensure!(bad.is_empty(), "mend the rows above and run this again; no row counts twice");
    Ok(())
}

/// `points_may_group` says that the file seems to come from where a point marks thousands.
fn record(row: usize, values: &[String; 7], points_may_group: bool) -> Result<Record> {
    let [team, id, category, amount, time, revision, currency] = values.each_ref().map(|value| value.trim());
    let mut teams: Vec<_> = TeamRef::readings(team).collect();
    teams.reverse();
    ensure!(!teams.is_empty(), "give team_id an ID or an external ID");
    ensure!((1..=255).contains(&id.chars().count()), "give id 1 to 255 characters");
    let category: Category = category.to_lowercase().replace([' ', '-'], "_").parse().map_err(|_| {
        anyhow!("set category to traffic, compute, platform_fee, flat_rate_cdn or operator_credit")
    })?;
    let may_be_thousands = amount.split_once('.').is_some_and(|(_, places)| places.len() == 3);
    ensure!(
        !(points_may_group && may_be_thousands),
        "amount_minor: the point in {amount} may mark thousands; save all amounts with no grouping, \
         and with four places if it is a decimal point"
    );
    let amount: Amount = amount.parse().map_err(|error| anyhow!("amount_minor: {error}"))?;
    let time = given(time).map(|time| {
        // Periods are made of whole UTC days, so a date is enough.
        time.parse::<Time>().or_else(|_| format!("{time}T00:00:00Z").parse())
    });
    // Data frames write a column of whole numbers as fractions once it has a gap.
    let revision = given(revision).map(|text| text.strip_suffix(".0").unwrap_or(text).parse::<i64>());
    let currency = given(currency).map(str::parse::<Currency>);
    let fields = json!({
        "id": id,
        "category": category,
        "amount_minor": amount.to_string(),
        "occurred_at": time.transpose().map_err(|error| anyhow!("occurred_at: {error}, or as a date, 2026-03-01"))?,
        "revision": revision.transpose().map_err(|_| anyhow!("write revision as a whole number"))?,
        "currency": currency.transpose().map_err(|error| anyhow!("currency: {error}"))?,
    });
    Ok(Record { row, teams, fields })
}

fn names_a_time(column: &str) -> bool {
    let column = column.to_lowercase();
    column.split(['_', ' ', '-']).any(|word| matches!(word, "date" | "day" | "time" | "timestamp" | "at"))
}

fn given(value: &str) -> Option<&str> {
    Some(value).filter(|value| !value.is_empty())
}

impl Record {
    fn to_json(&self) -> Value {
        let mut fields = self.fields.clone();
        fields["team_id"] = json!(self.teams.last());
        fields
    }
}

impl Tally {
    /// A record that has the whole report refused is left out, and the rest are sent again.
    async fn send(&mut self, api: &Api, mut records: Vec<Record>) -> Result<()> {
        while !records.is_empty() {
            let report = json!({"records": Vec::from_iter(records.iter().map(Record::to_json))});
            let error = match api.send(Method::POST, &Route::top("usage"), report).await {
                Ok(reply) => return self.count(&reply.value, &records),
                Err(error) => error,
            };
            let reply = error.downcast_ref::<Refused>().map_or(&Value::Null, |refused| &refused.reply);
            if reply["refused"].is_array() {
                return self.count(reply, &records);
            }
            let field = reply["error"]["field"].as_str().and_then(|field| field.strip_prefix("records["));
            let at_fault = field.and_then(|field| field.split_once(']')?.0.parse::<usize>().ok());
            let Some(index) = at_fault.filter(|index| *index < records.len()) else {
                return Err(error.context("the report stopped; it is safe to run again"));
            };
            if reply["error"]["code"] == "not_found" {
                self.rule_out(records[index].teams.last().cloned(), &mut records);
            } else {
                let message = reply["error"]["message"].as_str().unwrap_or_default();
                self.bad.push((records.remove(index).row, message.into()));
            }
        }
        Ok(())
    }

    fn rule_out(&mut self, unknown: Option<TeamRef>, records: &mut Vec<Record>) {
        records.retain_mut(|record| {
            record.teams.retain(|team| Some(team) != unknown.as_ref());
            self.bad.extend(
                record.teams.is_empty().then(|| (record.row, "no such team; create it first".into())),
            );
            !record.teams.is_empty()
        });
    }

    fn count(&mut self, reply: &Value, records: &[Record]) -> Result<()> {
        let unexpected = "the reply is not Outhook's; check OUTHOOK_URL";
        self.accepted += reply["accepted"].as_u64().context(unexpected)?;
        self.duplicates += reply["duplicates"].as_u64().context(unexpected)?;
        for refused in reply["refused"].as_array().into_iter().flatten() {
            let record = refused["index"].as_u64().and_then(|index| records.get(index as usize));
            let message = refused["message"].as_str().unwrap_or_default();
            self.bad.push((record.context(unexpected)?.row, message.into()));
        }
        Ok(())
    }
}
