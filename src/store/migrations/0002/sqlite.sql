-- Tables. Applications open this schema with their own SQLite, so nothing here may be newer than 3.40.

-- The budget that a change of currency cleared, until the team saves another.
ALTER TABLE outhook_billing ADD COLUMN cleared_budget_minor BIGINT;
ALTER TABLE outhook_billing ADD COLUMN cleared_budget_currency TEXT;

-- What a leader has yet to file: an event with its recipients, or with no event a note that one was edited.
CREATE TABLE outhook_inbox (
    -- A plain rowid would start again whenever the table is empty.
    ticket INTEGER PRIMARY KEY AUTOINCREMENT,
    -- The random digits of the team's ID.
    team_key TEXT NOT NULL,
    team_id TEXT NOT NULL,
    event_id TEXT,
    bytes BIGINT NOT NULL DEFAULT 0,
    accepted_at BIGINT NOT NULL DEFAULT 0,
    -- IDs of destinations, with a space between each two.
    recipients TEXT NOT NULL,
    from_sql BOOLEAN NOT NULL DEFAULT FALSE,
    -- Only for an event from SQL.
    traceparent TEXT
);
CREATE INDEX outhook_inbox_by_team ON outhook_inbox (team_key);

ALTER TABLE outhook_events ADD COLUMN ticket BIGINT;
ALTER TABLE outhook_events ADD COLUMN ordering_key TEXT;
ALTER TABLE outhook_events ADD COLUMN traceparent TEXT;
-- JSON arrays.
ALTER TABLE outhook_events ADD COLUMN channels TEXT;
ALTER TABLE outhook_events ADD COLUMN tags TEXT;

-- As an index it cost each publish a page of its own. As a table it is written when events are filed, many to a page.
CREATE TABLE outhook_team_events (
    team_id TEXT NOT NULL,
    id TEXT NOT NULL,
    type TEXT NOT NULL,
    PRIMARY KEY (team_id, id)
) WITHOUT ROWID;
INSERT INTO outhook_team_events SELECT team_id, id, type FROM outhook_events ORDER BY team_id, id;
DROP INDEX outhook_events_by_team;

-- Rises with every write to the row.
ALTER TABLE outhook_destinations ADD COLUMN version BIGINT NOT NULL DEFAULT 0;
-- How it has been answering; NULL until its URL is tried.
ALTER TABLE outhook_destinations ADD COLUMN standing TEXT;
-- About when it was last tried, while it is failing or has a rate limit.
ALTER TABLE outhook_destinations ADD COLUMN tried_at BIGINT;
-- A JSON array of names; NULL takes every event.
ALTER TABLE outhook_destinations ADD COLUMN channels TEXT;
ALTER TABLE outhook_destinations ADD COLUMN ordered BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE outhook_destinations ADD COLUMN description TEXT;
-- A JSON object of texts.
ALTER TABLE outhook_destinations ADD COLUMN metadata TEXT;
ALTER TABLE outhook_destinations ADD COLUMN updated_at BIGINT NOT NULL DEFAULT 0;
UPDATE outhook_destinations SET updated_at = created_at;
-- Of the token that pulls from it.
ALTER TABLE outhook_destinations ADD COLUMN token_hash BLOB;
CREATE UNIQUE INDEX outhook_destinations_by_token ON outhook_destinations (token_hash) WHERE token_hash IS NOT NULL;

ALTER TABLE outhook_teams ADD COLUMN metadata TEXT;
-- NULL until the first change.
ALTER TABLE outhook_teams ADD COLUMN updated_at BIGINT;
-- A deleted team whose data is erased waits for a second pass. Version 1 showed that by an empty name.
ALTER TABLE outhook_teams ADD COLUMN is_emptied BOOLEAN NOT NULL DEFAULT FALSE;
UPDATE outhook_teams SET is_emptied = TRUE WHERE deleted_at IS NOT NULL AND name = '';

-- The column `parked` stays, unused: SQLite 3.40 cannot drop a last column whose comment has a comma.
DROP INDEX outhook_queue_due;
DROP INDEX outhook_queue_parked;
CREATE INDEX outhook_queue_by_lane ON outhook_queue ((substr(team_id, 9, 2) || destination_id), due_at, id);

-- A procedure, as SQLite spells one: stores an event with its entry.
DROP VIEW outhook_accept;
CREATE VIEW outhook_accept (
    id, team_id, type, dedupe_key, created_at, occurred_at, message, data, channels, tags, ordering_key, traceparent
) AS SELECT NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL WHERE FALSE;

CREATE TRIGGER outhook_accept INSTEAD OF INSERT ON outhook_accept
BEGIN
    INSERT INTO outhook_inbox (team_key, team_id, event_id, bytes, accepted_at, recipients, from_sql, traceparent)
    SELECT
        substr(NEW.team_id, 9), NEW.team_id, NEW.id,
        length(CAST(NEW.data AS BLOB)) + coalesce(length(CAST(NEW.message AS BLOB)), 0),
        NEW.created_at, coalesce(group_concat(destination.id, ' '), ''), TRUE, NEW.traceparent
    FROM outhook_destinations AS destination
    WHERE destination.team_id = NEW.team_id AND (
        destination.event_types IS NULL
        OR EXISTS (SELECT 1 FROM json_each(destination.event_types) WHERE NEW.type GLOB value)
    ) AND (
        destination.channels IS NULL OR EXISTS (
            SELECT 1 FROM json_each(destination.channels) AS wanted, json_each(NEW.channels) AS given
            WHERE wanted.value = given.value
        )
    );

    INSERT INTO outhook_events (
        id, team_id, type, dedupe_key, created_at, occurred_at, from_sql, message, data,
        ticket, channels, tags, ordering_key, traceparent
    ) VALUES (
        NEW.id, NEW.team_id, NEW.type, NEW.dedupe_key, NEW.created_at, NEW.occurred_at, TRUE, NEW.message, NEW.data,
        last_insert_rowid(), NEW.channels, NEW.tags, NEW.ordering_key, NEW.traceparent
    );
END;
