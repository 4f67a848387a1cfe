-- The operator's own formats. A definition never changes under its ID.
CREATE TABLE outhook_formats (
    id TEXT PRIMARY KEY,
    -- NULL once it is deleted. The row of one that was used stays, for an attempt that was still in flight.
    name TEXT UNIQUE,
    title TEXT,
    definition TEXT NOT NULL,
    uses_team_external_id BOOLEAN NOT NULL,
    is_used BOOLEAN NOT NULL
);

ALTER TABLE outhook_destinations ADD COLUMN format_id TEXT;
CREATE INDEX outhook_destinations_by_format ON outhook_destinations (format_id) WHERE format_id IS NOT NULL;

-- Formats that destinations no longer have, for as long as an attempt may name one.
CREATE TABLE outhook_past_formats (
    format_id TEXT NOT NULL,
    destination_id TEXT NOT NULL,
    team_id TEXT NOT NULL,
    -- Only events with a lower ID can have been sent in it.
    events_before TEXT NOT NULL,
    PRIMARY KEY (format_id, destination_id)
) WITHOUT ROWID;
CREATE INDEX outhook_past_formats_by_age ON outhook_past_formats (events_before);

-- A format may hold a team's external ID, so the leader has to read that team's destinations again.
CREATE TRIGGER outhook_outdate_destinations AFTER UPDATE OF external_id ON outhook_teams
WHEN NEW.external_id IS NOT OLD.external_id AND NEW.deleted_at IS NULL
BEGIN
    UPDATE outhook_destinations SET version = version + 1 WHERE team_id = NEW.id;
END;
