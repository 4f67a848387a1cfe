//! Wording trouble with a team's destination, for the operator and for that team alike.
use crate::model::alert::{self, Report};
use crate::model::console;
use crate::model::event::{Field, Message, NewEvent};
use crate::model::id::{DestinationId, TeamId};
use crate::store::tenancy::alerts::AlertDetails;
use serde::Serialize;
use url::Url;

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

pub fn event(details: &AlertDetails, report: &Report, public_url: &Url) -> NewEvent {
    let (event_type, title, text) = match report {
        Report::Failed { deliveries } => (
            "outhook.delivery.failed",
            "Deliveries failed",
            format!(
                "Deliveries given up since the last report: {deliveries}. Recover them once the receiver works."
            ),
        ),
        Report::Failing { since } => {
            (alert::FAILING, "A destination is failing", format!("Every attempt has failed since {since}."))
        }
        Report::Recovered {} => {
            (alert::RECOVERED, "A destination has recovered", "It is taking deliveries again.".into())
        }
        Report::Disabled { reason } => (
            alert::DISABLED,
            "A destination was disabled",
            format!("Its deliveries wait until someone enables it. The cause: {reason}."),
        ),
    };
    let &AlertDetails { team_id, destination_id: webhook_id, .. } = details;
    let fields = [
        ("Team", Some(&details.team_name)),
        ("Destination", Some(&details.destination_name)),
        ("URL", details.masked_url.as_ref()),
        ("Last error", details.last_error.as_ref()),
    ];
    let field =
        |(name, value): (&str, Option<&String>)| Some(Field { name: name.into(), value: value?.clone() });
    let message = Message {
        title: title.into(),
        text,
        url: Some(console::url(public_url, format_args!("teams/{team_id}/webhooks/{webhook_id}"))),
        fields: fields.into_iter().filter_map(field).collect(),
    };
    let data = Data {
        team_id,
        external_id: details.external_id.as_deref(),
        webhook_id,
        webhook_external_id: details.destination_external_id.as_deref(),
        webhook_name: &details.destination_name,
        webhook_url: details.masked_url.as_deref(),
        last_error: details.last_error.as_deref(),
        report,
    };
    NewEvent::built_in(event_type, &data, message)
}
