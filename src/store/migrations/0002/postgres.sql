-- Tables. These run before the publishing functions.

-- First, and in a publish's own order, so that one waits before it holds any lock that this migration needs.
LOCK TABLE outhook.teams, outhook.events;

-- Under a publication for all tables, PostgreSQL refuses to update a table that has neither a key nor this.
ALTER TABLE outhook.installation REPLICA IDENTITY FULL;

-- The budget that a change of currency cleared, until the team saves another.
ALTER TABLE outhook.billing ADD COLUMN cleared_budget_minor BIGINT, ADD COLUMN cleared_budget_currency TEXT;

-- Takes no lock, so transactions may commit their tickets in any order.
CREATE SEQUENCE outhook.tickets;

-- What a leader has yet to file: an event with its recipients, or with no event a note that one was edited.
-- Every row is deleted within moments, so it is vacuumed by count and at full speed.
CREATE TABLE outhook.inbox (
    -- The random digits of the team's ID.
    team_key TEXT COLLATE "C" NOT NULL,
    ticket BIGINT NOT NULL DEFAULT nextval('outhook.tickets'),
    team_id TEXT COLLATE "C" NOT NULL,
    event_id TEXT COLLATE "C",
    bytes BIGINT NOT NULL DEFAULT 0,
    accepted_at BIGINT NOT NULL DEFAULT 0,
    -- IDs of destinations, with a space between each two.
    recipients TEXT COLLATE "C" NOT NULL,
    from_sql BOOLEAN NOT NULL DEFAULT FALSE,
    -- Only for an event from SQL.
    traceparent TEXT,
    PRIMARY KEY (team_key, ticket)
) WITH (
    autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 2000, autovacuum_vacuum_cost_delay = 0,
    vacuum_truncate = off
);

-- In two steps, which leave the stored rows as they are.
ALTER TABLE outhook.events
    ADD COLUMN ticket BIGINT, ADD COLUMN ordering_key TEXT COLLATE "C", ADD COLUMN traceparent TEXT,
    -- JSON arrays, with no white space.
    ADD COLUMN channels TEXT, ADD COLUMN tags TEXT;
ALTER TABLE outhook.events ALTER ticket SET DEFAULT nextval('outhook.tickets');

-- A table on SQLite.
CREATE VIEW outhook.team_events AS SELECT team_id, id, type FROM outhook.events;

ALTER TABLE outhook.destinations
    -- Rises with every write to the row.
    ADD COLUMN version BIGINT NOT NULL DEFAULT 0,
    -- How it has been answering; NULL until its URL is tried.
    ADD COLUMN standing TEXT,
    -- About when it was last tried, while it is failing or has a rate limit.
    ADD COLUMN tried_at BIGINT,
    -- A JSON array of names; NULL takes every event.
    ADD COLUMN channels TEXT,
    ADD COLUMN ordered BOOLEAN NOT NULL DEFAULT FALSE,
    ADD COLUMN description TEXT,
    -- A JSON object of texts.
    ADD COLUMN metadata TEXT,
    ADD COLUMN updated_at BIGINT NOT NULL DEFAULT 0,
    -- Of the token that pulls from it.
    ADD COLUMN token_hash BYTEA;
UPDATE outhook.destinations SET updated_at = created_at;
CREATE UNIQUE INDEX outhook_destinations_by_token ON outhook.destinations (token_hash) WHERE token_hash IS NOT NULL;

-- `updated_at` is NULL until the first change.
ALTER TABLE outhook.teams ADD COLUMN metadata TEXT, ADD COLUMN updated_at BIGINT;
-- A deleted team whose data is erased waits for a second pass. Version 1 showed that by an empty name.
ALTER TABLE outhook.teams ADD COLUMN is_emptied BOOLEAN NOT NULL DEFAULT FALSE;
UPDATE outhook.teams SET is_emptied = TRUE WHERE deleted_at IS NOT NULL AND name = '';

DROP FUNCTION outhook.accept, outhook.fan_out, outhook.due, outhook.parked, outhook.park, outhook.pending,
    outhook.record, outhook.partition_of;
-- Both of the old orders go with this column.
ALTER TABLE outhook.queue DROP COLUMN parked;
-- The condition is always true. It keeps the index from statements that look a delivery up by its ID.
CREATE INDEX outhook_queue_by_lane ON outhook.queue ((substr(team_id, 9, 2) || destination_id), due_at, id)
    WHERE destination_id IS NOT NULL;
