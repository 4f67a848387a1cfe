//! Wording trouble with a team's destination, for the operator and for that team alike.
use crate::model::alert::{self, AlertDetails, Report};
use crate::model::console;
use crate::model::event::{Field, Message, NewEvent};
use serde::Serialize;
use url::Url;

#[derive(Serialize)]
struct Data<'a> {
    #[serde(flatten)]
    details: &'a AlertDetails,
    #[serde(flatten)]
    report: &'a Report,
}

pub fn event(details: &AlertDetails, report: &Report, public_url: &Url) -> NewEvent {
    let (event_type, title, text) = match report {
        Report::Failed { deliveries } => (
            "outhook.delivery.failed",
            "Deliveries failed",
            format!(
                "Deliveries given up since the last report: {deliveries}. Recover them once the cause is mended."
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
    let &AlertDetails { team_id, webhook_id, .. } = details;
    let fields = [
        ("Team", Some(&details.team_name)),
        ("Destination", Some(&details.webhook_name)),
        ("URL", details.webhook_url.as_ref()),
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
    NewEvent::built_in(event_type, &Data { details, report }, message)
}
