//! Text with `${placeholders}`, cut into pieces once. What fills a placeholder is never searched for more.
use crate::model::invalid::{Invalid, check_text, ensure};
use strum::{EnumString, IntoStaticStr, VariantArray};

const MAX_LENGTH: usize = 4096;
const MAX_PLACEHOLDERS: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Placeholder {
    Id,
    DeliveryId,
    Type,
    TeamId,
    TeamExternalId,
    DedupeKey,
    CreatedAt,
    CreatedUnix,
    OccurredAt,
    Test,
    Data,
    Timestamp,
    TimestampMs,
    Url,
    Body,
    Digest,
    Signatures,
}

/// Which of a definition's templates it is.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Place {
    Body,
    Signed,
    Signature,
    Header,
}

impl Placeholder {
    fn may_stand_in(self, place: Place) -> bool {
        match self {
            Self::Data => place == Place::Body,
            Self::Body => place == Place::Signed,
            Self::Digest => place == Place::Signature,
            Self::Signatures => place == Place::Header,
            Self::Timestamp | Self::TimestampMs | Self::Url => matches!(place, Place::Signed | Place::Header),
            _ => place != Place::Signature,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Piece {
    Text(String),
    Value(Placeholder),
    /// `,"test":true` in a test, and otherwise nothing. Only the built-in envelopes have it.
    TestMark,
}

#[derive(Clone, Debug)]
pub struct Template {
    pub pieces: Vec<Piece>,
    /// Enough for it with values of ordinary length, besides `data`.
    pub usual_bytes: usize,
}

impl Template {
    pub(super) fn parse(field: &str, text: &str, place: Place) -> Result<Self, Invalid> {
        check_text(field, text, MAX_LENGTH)?;
        let (mut pieces, mut rest, mut count) = (Vec::new(), text, 0);
        while let Some((before, after)) = rest.split_once("${") {
            let unclosed =
                || Invalid::new(field, "placeholder-unknown", format!("close each ${{ in {field} with }}"));
            let (name, after) = after.split_once('}').ok_or_else(unclosed)?;
            pieces.extend([Piece::Text(before.into()), Piece::Value(placeholder(field, name, place)?)]);
            (rest, count) = (after, count + 1);
        }
        let fix = format_args!("give {field} at most {MAX_PLACEHOLDERS} placeholders");
        ensure(count <= MAX_PLACEHOLDERS, field, "too-many", fix)?;
        pieces.push(Piece::Text(rest.into()));
        pieces.retain(|piece| !matches!(piece, Piece::Text(text) if text.is_empty()));
        Ok(Self { pieces, usual_bytes: text.len() + 32 * count })
    }

    pub fn count(&self, placeholder: Placeholder) -> usize {
        self.pieces.iter().filter(|piece| **piece == Piece::Value(placeholder)).count()
    }

    pub fn has(&self, placeholder: Placeholder) -> bool {
        self.count(placeholder) > 0
    }
}

fn placeholder(field: &str, name: &str, place: Place) -> Result<Placeholder, Invalid> {
    let (reason, fault) = match name.parse::<Placeholder>() {
        Ok(placeholder) if placeholder.may_stand_in(place) => return Ok(placeholder),
        Ok(_) => ("placeholder-misplaced", "cannot stand in"),
        Err(_) => ("placeholder-unknown", "is unknown in"),
    };
    let allowed = Placeholder::VARIANTS.iter().filter(|other| other.may_stand_in(place));
    let allowed = Vec::from_iter(allowed.map(<&str>::from)).join(", ");
    Err(Invalid::new(field, reason, format!("${{{name:.40}}} {fault} {field}, which takes {allowed}")))
}
