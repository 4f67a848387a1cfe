//! Trouble that the operator is to hear of, kept as one row for each destination and kind.
use super::db::text_enums;
use crate::model::trouble::Trouble;

text_enums!(Trouble);

/// Takes the destination, the kind, the team, how many times it happened, and the time.
/// The operator's own team has no troubles, or they would breed.
pub(super) const NOTE: &str =
    "INSERT INTO outhook.troubles AS old (destination_id, kind, team_id, unreported, review_at)
    SELECT $1, $2, $3, $4, $5 WHERE $3 != '0000000000000000000000'
    ON CONFLICT (destination_id, kind) DO UPDATE
    SET unreported = old.unreported + excluded.unreported, review_at = excluded.review_at";
