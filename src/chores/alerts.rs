//! Telling the operator's team of trouble with other teams' destinations.
use crate::model::event::{Field, Message, NewEvent};
use crate::model::id::{DestinationId, TeamId};
use crate::model::time::Time;
use crate::model::trouble::Report;
use crate::store::tenancy::troubles::Subject;
use crate::store::{Result, Store};
use serde::Serialize;
use std::time::Duration;
use url::Url;

const BATCH: usize = 100;

#[derive(Serialize)]
struct Data<'a> {
    team_id: TeamId,
    external_id: Option<&'a str>,
    webhook_id: DestinationId,
    webhook_external_id: Option<&'a str>,
    webhook_name: &'a str,
    webhook_url: Option<&'a str>,
    last_error: Option<&'a str>,
    #[serde(flatten)]
    report: &'a Report,
}

/// Returns whether more may be waiting.
pub async fn run_once(store: &Store, public_url: &Url, failing_after: Duration, now: Time) -> Result<bool> {
    let reviewed = store.review_troubles(BATCH, now, |subject, case| {
        let (report, next) = case.review(failing_after, now);
        (report.map(|report| event(subject, &report, public_url)), next)
    });
    Ok(reviewed.await? == BATCH)
}

fn event(subject: &Subject, report: &Report, public_url: &Url) -> NewEvent {
    let (event_type, title, text) = match report {
        Report::Failed { deliveries } => (
            "outhook.delivery.failed",
            "Deliveries failed",
            format!(
                "Deliveries given up since the last report: {deliveries}. Recover them once the receiver works."
            ),
        ),
        Report::Failing { since } => (
            "outhook.destination.failing",
            "A destination is failing",
            format!("Every attempt has failed since {since}."),
        ),
        Report::Recovered {} => (
            "outhook.destination.recovered",
            "A destination has recovered",
            "It is taking deliveries again.".into(),
        ),
        Report::Disabled { reason } => (
            "outhook.destination.disabled",
            "A destination was disabled",
            format!("Its deliveries wait until someone enables it. The cause: {reason}."),
        ),
    };
    let &Subject { team_id, destination_id: webhook_id, .. } = subject;
    let fields = [
        ("Team", Some(&subject.team_name)),
        ("Destination", Some(&subject.destination_name)),
        ("URL", subject.masked_url.as_ref()),
        ("Last error", subject.last_error.as_ref()),
    ];
    let field =
        |(name, value): (&str, Option<&String>)| Some(Field { name: name.into(), value: value?.clone() });
    let message = Message {
        title: title.into(),
        text,
        url: Some(format!(
            "{}/console/teams/{team_id}/webhooks/{webhook_id}",
            public_url.as_str().trim_end_matches('/')
        )),
        fields: fields.into_iter().filter_map(field).collect(),
    };
    let data = Data {
        team_id,
        external_id: subject.external_id.as_deref(),
        webhook_id,
        webhook_external_id: subject.destination_external_id.as_deref(),
        webhook_name: &subject.destination_name,
        webhook_url: subject.masked_url.as_deref(),
        last_error: subject.last_error.as_deref(),
        report,
    };
    NewEvent::built_in(event_type, &data, message)
}
