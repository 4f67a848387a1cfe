-- An event type needs no example, and can be archived.
ALTER TABLE outhook.event_types ALTER example DROP NOT NULL, ADD COLUMN archived BOOLEAN NOT NULL DEFAULT FALSE;
