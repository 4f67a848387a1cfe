-- Applications open this schema with their own SQLite, so nothing here may be newer than 3.40.

-- A procedure, as SQLite spells one: stores an event with its deliveries, whose IDs have the event's time.
CREATE VIEW outhook_accept (id, team_id, type, dedupe_key, created_at, occurred_at, message, data) AS
SELECT NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL WHERE FALSE;

CREATE TRIGGER outhook_accept INSTEAD OF INSERT ON outhook_accept
BEGIN
    INSERT INTO outhook_events (id, team_id, type, dedupe_key, created_at, occurred_at, from_sql, message, data)
    VALUES (NEW.id, NEW.team_id, NEW.type, NEW.dedupe_key, NEW.created_at, NEW.occurred_at, TRUE, NEW.message, NEW.data);

    INSERT INTO outhook_deliveries (id, event_id, team_id, destination_id)
    SELECT
        substr(NEW.id, 1, 8) || (
            SELECT group_concat(substr(
                '0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz', (random() & 16777215) % 62 + 1, 1
            ), '')
            FROM json_each('[0,0,0,0,0,0,0,0,0,0,0,0,0,0]')
            -- Without a reference to the outer row that the planner has to keep, all rows get the same digits.
            WHERE destination.id != ''
        ),
        NEW.id, NEW.team_id, destination.id
    FROM outhook_destinations AS destination
    WHERE destination.team_id = NEW.team_id AND (
        destination.event_types IS NULL
        OR EXISTS (SELECT 1 FROM json_each(destination.event_types) WHERE NEW.type GLOB value)
    );

    INSERT INTO outhook_queue (id, event_id, team_id, destination_id, bytes, due_at, started_at)
    SELECT
        id, event_id, team_id, destination_id,
        length(CAST(NEW.data AS BLOB)) + coalesce(length(CAST(NEW.message AS BLOB)), 0),
        NEW.created_at, NEW.created_at
    FROM outhook_deliveries WHERE event_id = NEW.id;
END;

-- One row: the time, and a new ID for it.
CREATE VIEW outhook_new_id (now, id) AS
SELECT now, (
    SELECT group_concat(substr(
        '0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz',
        CASE value WHEN 0 THEN random() & 16777215 ELSE now / value END % 62 + 1, 1
    ), '')
    FROM json_each('[3521614606208,56800235584,916132832,14776336,238328,3844,62,1,0,0,0,0,0,0,0,0,0,0,0,0,0,0]')
)
FROM (SELECT CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER) AS now);

CREATE VIEW outhook_publish (team, event_type, data, dedupe_key, occurred_at, message) AS
SELECT NULL, NULL, NULL, NULL, NULL, NULL WHERE FALSE;

-- The caller's OR IGNORE or OR REPLACE would override any conflict here, so every rule is checked first.
CREATE TRIGGER outhook_publish INSTEAD OF INSERT ON outhook_publish
BEGIN
    SELECT CASE
        WHEN NEW.team IN ('ext:outhook', '0000000000000000000000')
            THEN RAISE(ABORT, 'outhook: choose another team; only Outhook publishes to ext:outhook')
        WHEN typeof(NEW.team) != 'text' OR instr(NEW.team, char(0)) OR NOT (
            NEW.team GLOB 'ext:?*' AND length(NEW.team) <= 259
            OR EXISTS (SELECT 1 FROM outhook_teams WHERE id = NEW.team AND deleted_at IS NULL)
        ) THEN RAISE(ABORT, 'outhook: unknown team; give a team ID, or ext: and 1 to 255 characters')
        WHEN typeof(NEW.event_type) != 'text' OR instr(NEW.event_type, char(0)) OR length(NEW.event_type) > 255
            OR NEW.event_type GLOB '*[^A-Za-z0-9_.-]*' OR '.' || NEW.event_type || '.' GLOB '*..*'
            THEN RAISE(ABORT, 'outhook: write event_type as dotted words of A-Z, a-z, 0-9, _ and -, in at most 255 characters')
        WHEN NEW.event_type GLOB 'outhook.*'
            THEN RAISE(ABORT, 'outhook: choose an event_type outside outhook.*, which is reserved')
        WHEN length(CAST(NEW.data AS BLOB)) > 1048576 THEN RAISE(ABORT, 'outhook: keep data within 1 MiB')
        WHEN typeof(NEW.data) IN ('null', 'blob') OR instr(NEW.data, char(0)) OR NOT json_valid(NEW.data)
            THEN RAISE(ABORT, 'outhook: give data as JSON text')
        WHEN 2 * length(NEW.data) - length(replace(NEW.data, '[', '')) - length(replace(NEW.data, '{', '')) > 128
            AND EXISTS (
                WITH RECURSIVE nested (json, depth) AS (
                    SELECT NEW.data, 1
                    UNION ALL
                    SELECT item.value, depth + 1 FROM nested, json_each(nested.json) AS item
                    WHERE item.type IN ('array', 'object') AND depth <= 128
                )
                SELECT 1 FROM nested WHERE depth > 128
            ) THEN RAISE(ABORT, 'outhook: nest data at most 128 levels deep')
        WHEN typeof(NEW.dedupe_key) = 'blob' OR instr(NEW.dedupe_key, char(0))
            OR length(NEW.dedupe_key) NOT BETWEEN 1 AND 255
            THEN RAISE(ABORT, 'outhook: give dedupe_key 1 to 255 characters, none of them NUL')
        WHEN NEW.occurred_at IS NOT NULL AND (
            julianday(upper(NEW.occurred_at)) IS NULL
            OR upper(NEW.occurred_at) NOT GLOB '[0-9][0-9][0-9][0-9]-??-??[T ]??:??*[Z+-]*'
            OR date(substr(NEW.occurred_at, 1, 10), '+0 days') != substr(NEW.occurred_at, 1, 10)
        ) THEN RAISE(ABORT, 'outhook: write occurred_at in RFC 3339 with an offset, such as 2026-03-01T09:30:00Z')
        WHEN NEW.message IS NULL THEN NULL
        WHEN length(CAST(NEW.message AS BLOB)) > 262144 THEN RAISE(ABORT, 'outhook: keep message within 256 KiB')
        WHEN typeof(NEW.message) != 'text' OR instr(NEW.message, char(0)) OR NOT json_valid(NEW.message)
            THEN RAISE(ABORT, 'outhook: give message as JSON text')
        WHEN instr(replace(NEW.message, '\\', ''), '\u0000')
            THEN RAISE(ABORT, 'outhook: remove the NUL character from message')
        WHEN json_type(NEW.message, '$.title') IS NOT 'text' OR json_type(NEW.message, '$.text') IS NOT 'text'
            OR EXISTS (SELECT 1 FROM json_each(NEW.message) WHERE key NOT IN ('title', 'text', 'url', 'fields'))
            OR json_type(NEW.message, '$.fields') != 'array'
            OR EXISTS (
                SELECT 1 FROM json_each(NEW.message, '$.fields') AS field
                WHERE CASE WHEN field.type != 'object' THEN TRUE ELSE
                    json_type(field.value, '$.name') IS NOT 'text' OR json_type(field.value, '$.value') IS NOT 'text'
                    OR json_remove(field.value, '$.name', '$.value') != '{}'
                END
            ) THEN RAISE(ABORT, 'outhook: give message a title and a text, and at most a url and fields of name and value')
        WHEN json_extract(NEW.message, '$.url') NOT GLOB 'http://?*'
            AND json_extract(NEW.message, '$.url') NOT GLOB 'https://?*'
            THEN RAISE(ABORT, 'outhook: start message.url with http:// or https://')
    END;

    INSERT INTO outhook_teams (id, name, external_id, created_at)
    SELECT id, substr(NEW.team, 5), substr(NEW.team, 5), now FROM outhook_new_id
    WHERE NEW.team GLOB 'ext:*' AND NOT EXISTS (SELECT 1 FROM outhook_teams WHERE external_id = substr(NEW.team, 5));

    INSERT INTO outhook_accept
    SELECT
        fresh.id, team.id, NEW.event_type, NEW.dedupe_key, fresh.now,
        CAST(round((julianday(upper(NEW.occurred_at)) - 2440587.5) * 86400000) AS INTEGER),
        NEW.message, NEW.data
    FROM outhook_new_id AS fresh, outhook_teams AS team
    WHERE team.id = CASE
            WHEN NEW.team GLOB 'ext:*' THEN (SELECT id FROM outhook_teams WHERE external_id = substr(NEW.team, 5))
            ELSE NEW.team
        END
        AND NOT EXISTS (
            SELECT 1 FROM outhook_events WHERE team_id = team.id AND dedupe_key = CAST(NEW.dedupe_key AS TEXT)
        );
END;

CREATE VIEW outhook_published AS
SELECT
    event.id, event.team_id, team.external_id AS team_external_id, event.type AS event_type, event.data,
    event.dedupe_key, event.message,
    strftime('%Y-%m-%dT%H:%M:%fZ', event.occurred_at / 1000.0, 'unixepoch') AS occurred_at,
    strftime('%Y-%m-%dT%H:%M:%fZ', event.created_at / 1000.0, 'unixepoch') AS created_at
FROM outhook_events AS event JOIN outhook_teams AS team ON team.id = event.team_id;
