-- Holding events to their types' schemas.
ALTER TABLE outhook_event_types ADD COLUMN enforce BOOLEAN NOT NULL DEFAULT FALSE;

-- The schema that each enforced type has, and those that it had for as long as an entry may name one.
CREATE TABLE outhook_enforced_schemas (
    id BIGINT PRIMARY KEY,
    event_type TEXT NOT NULL,
    replaced_at BIGINT,
    json_schema TEXT NOT NULL
);
CREATE UNIQUE INDEX outhook_present_schemas ON outhook_enforced_schemas (event_type) WHERE replaced_at IS NULL;
CREATE INDEX outhook_past_schemas ON outhook_enforced_schemas (replaced_at) WHERE replaced_at IS NOT NULL;
-- Drawn anew whenever the present ones change.
ALTER TABLE outhook_installation ADD COLUMN schemas_version BIGINT NOT NULL DEFAULT 0;

-- What an event that came by SQL has yet to be held against.
ALTER TABLE outhook_inbox ADD COLUMN schema_id BIGINT;
-- It did not match, so it is checked again whenever someone asks for it to be sent.
ALTER TABLE outhook_events ADD COLUMN mismatched BOOLEAN;

-- Why the latest of a destination's deliveries failed that did so for a schema, and when.
ALTER TABLE outhook_troubles ADD COLUMN mismatch TEXT;
ALTER TABLE outhook_troubles ADD COLUMN mismatched_at BIGINT;
CREATE INDEX outhook_troubles_by_mismatch ON outhook_troubles (mismatch, mismatched_at) WHERE mismatch IS NOT NULL;
