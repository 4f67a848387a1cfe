-- The operator's own formats. A definition never changes under its ID.
CREATE TABLE outhook.formats (
    id TEXT COLLATE "C" PRIMARY KEY,
    -- NULL once it is deleted. The row of one that was used stays, for an attempt that was still in flight.
    name TEXT COLLATE "C" UNIQUE,
    title TEXT,
    definition TEXT NOT NULL,
    uses_team_external_id BOOLEAN NOT NULL,
    is_used BOOLEAN NOT NULL
);

ALTER TABLE outhook.destinations ADD COLUMN format_id TEXT COLLATE "C";
CREATE INDEX outhook_destinations_by_format ON outhook.destinations (format_id) WHERE format_id IS NOT NULL;

-- Formats that destinations no longer have, for as long as an attempt may name one.
CREATE TABLE outhook.past_formats (
    format_id TEXT COLLATE "C" NOT NULL,
    destination_id TEXT COLLATE "C" NOT NULL,
    team_id TEXT COLLATE "C" NOT NULL,
    -- Only events with a lower ID can have been sent in it.
    events_before TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (format_id, destination_id)
);
CREATE INDEX outhook_past_formats_by_age ON outhook.past_formats (events_before);

-- A format may hold a team's external ID, so the leader has to read that team's destinations again: all of them,
-- since any may be changing to such a format just now.
CREATE FUNCTION outhook.outdate_destinations() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE outhook.destinations SET version = version + 1
    WHERE id = ANY (ARRAY(SELECT id FROM outhook.destinations WHERE team_id = NEW.id ORDER BY id FOR UPDATE));
    RETURN NULL;
END
$$;
REVOKE ALL ON FUNCTION outhook.outdate_destinations FROM PUBLIC;
CREATE TRIGGER outhook_outdate_destinations AFTER UPDATE OF external_id ON outhook.teams FOR EACH ROW
    WHEN (NEW.external_id IS DISTINCT FROM OLD.external_id AND NEW.deleted_at IS NULL)
    EXECUTE FUNCTION outhook.outdate_destinations();
