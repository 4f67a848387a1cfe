//! What a format's placeholders stand for, and how each is written.
use crate::model::event::Event;
use crate::model::format::{Piece, Placeholder, Template};
use crate::model::id::{DeliveryId, Id};
use crate::model::time::Time;
use std::io::{self, Write};

/// Plain values, so that a request can be made or checked with no server.
#[derive(Clone, Copy)]
pub struct Values<'a> {
    pub id: &'a str,
    pub delivery_id: &'a str,
    pub event_type: &'a str,
    pub team_id: &'a str,
    pub team_external_id: Option<&'a str>,
    /// Without one, `id` stands in.
    pub dedupe_key: Option<&'a str>,
    pub created_at: Time,
    pub occurred_at: Time,
    pub test: bool,
    /// This and the rest are the attempt's, and no part of a body.
    pub now: Time,
    pub url: &'a str,
    /// What `v2a` signs as the endpoint's ID.
    pub destination_id: &'a str,
}

impl<'a> Values<'a> {
    /// Those that a body may hold.
    pub(in crate::send) fn of(
        event: &'a Event,
        delivery: &'a DeliveryId,
        team_external_id: Option<&'a str>,
    ) -> Self {
        Self {
            id: event.id.as_str(),
            delivery_id: delivery.as_str(),
            event_type: &event.event_type,
            team_id: event.team_id.as_str(),
            team_external_id,
            dedupe_key: event.own_id(),
            created_at: event.created_at,
            occurred_at: event.occurred_at.unwrap_or(event.created_at),
            test: event.is_test,
            now: Time::EPOCH,
            url: "",
            destination_id: "",
        }
    }

    /// `content` is for the template's own placeholder: `data`, `body`, `digest` or `signatures`.
    pub fn fill(&self, template: &Template, content: &[u8], as_json: bool, out: &mut impl Write) {
        let write = |piece: &Piece| match piece {
            Piece::Text(text) => out.write_all(text.as_bytes()),
            Piece::TestMark => out.write_all(if self.test { br#","test":true"# } else { b"" }),
            Piece::Value(placeholder) => self.write(*placeholder, content, as_json, out),
        };
        template.pieces.iter().try_for_each(write).expect("memory takes any bytes");
    }

    fn write(
        &self,
        placeholder: Placeholder,
        content: &[u8],
        as_json: bool,
        out: &mut impl Write,
    ) -> io::Result<()> {
        use Placeholder::*;
        let quote = if as_json { "\"" } else { "" };
        let text = match placeholder {
            Data | Body | Digest | Signatures => return out.write_all(content),
            CreatedAt => return write!(out, "{quote}{}{quote}", self.created_at),
            OccurredAt => return write!(out, "{quote}{}{quote}", self.occurred_at),
            CreatedUnix => return write!(out, "{}", self.created_at.seconds()),
            Timestamp => return write!(out, "{}", self.now.seconds()),
            TimestampMs => return write!(out, "{}", self.now.millis()),
            Test => return write!(out, "{}", self.test),
            Id => Some(self.id),
            DeliveryId => Some(self.delivery_id),
            Type => Some(self.event_type),
            TeamId => Some(self.team_id),
            TeamExternalId => self.team_external_id,
            DedupeKey => self.dedupe_key.or(Some(self.id)),
            Url => Some(self.url),
        };
        if as_json {
            Ok(serde_json::to_writer(out, &text)?)
        } else {
            out.write_all(text.unwrap_or("").as_bytes())
        }
    }
}
