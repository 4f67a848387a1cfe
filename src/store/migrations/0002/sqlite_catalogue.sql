-- An event type needs no example, and can be archived. SQLite cannot drop a NOT NULL, so this small table is made anew.
CREATE TABLE outhook_old_event_types AS SELECT * FROM outhook_event_types;
DROP TABLE outhook_event_types;
CREATE TABLE outhook_event_types (
    name TEXT PRIMARY KEY,
    -- Ahead of the long texts so that a list need not read past them.
    archived BOOLEAN NOT NULL DEFAULT FALSE,
    description TEXT NOT NULL,
    example TEXT,
    json_schema TEXT
);
INSERT INTO outhook_event_types (name, description, example, json_schema) SELECT * FROM outhook_old_event_types;
DROP TABLE outhook_old_event_types;
