-- Publishing. An application may turn `trusted_schema` off, and SQLite 3.40 then refuses every scalar JSON function
-- in a trigger, `json_valid` included. So JSON is read with `json_each` alone.

-- A procedure, as SQLite spells one: raises an error unless `json` is standard JSON, at most 128 levels deep.
CREATE VIEW outhook_check_json (argument, json) AS SELECT NULL, NULL WHERE FALSE;

CREATE TRIGGER outhook_check_json INSTEAD OF INSERT ON outhook_check_json
BEGIN
    -- From 3.42 `json_each` also takes JSON5, which receivers cannot read. This refuses all that JSON5 adds.
    SELECT CASE
        WHEN fault IS NULL THEN NULL
        WHEN NEW.argument = 'message' THEN RAISE(ABORT, 'outhook: give message as JSON text')
        WHEN NEW.argument = 'channels' THEN RAISE(ABORT, 'outhook: give channels as the text of a JSON array')
        WHEN NEW.argument = 'tags' THEN RAISE(ABORT, 'outhook: give tags as the text of a JSON array')
        WHEN fault = 'depth' THEN RAISE(ABORT, 'outhook: nest data at most 128 levels deep')
        ELSE RAISE(ABORT, 'outhook: give data as JSON text')
    END FROM (
        -- With these two escapes gone, every quote opens or closes a string.
        WITH plain (json) AS MATERIALIZED (SELECT replace(replace(NEW.json, '\\', '_'), '\"', '_')),
        -- The text cut at its quotes, so that even pieces lie outside strings. Tabs and line ends become \n.
        piece (is_string, content) AS (
            SELECT key % 2, value FROM plain, json_each('["' || replace(
                replace(replace(replace(replace(plain.json, '\', '_'), char(9), '\n'), char(10), '\n'), char(13), '\n'),
                '"', '","'
            ) || '"]')
        ),
        -- {"a": [true, 1.5]} becomes ({#:[0,1.5]}).
        outline (marks) AS MATERIALIZED (
            SELECT '(' || replace(replace(replace(replace(replace(
                group_concat(CASE WHEN NOT is_string THEN content WHEN instr(content, char(10)) THEN '?' ELSE '#' END, ''),
                ' ', ''), char(10), ''), 'true', '0'), 'false', '0'), 'null', '0') || ')'
            FROM piece
        )
        SELECT CASE
            WHEN typeof(NEW.json) IN ('null', 'blob') OR instr(NEW.json, char(0))
                OR json GLOB '*[' || char(1) || '-' || char(8, 11, 12, 14) || '-' || char(31) || ']*'
                OR json GLOB '*\[^/bfnrtu]*'
                THEN 'syntax'
            -- In turn: nothing at all, a stray character, a bare key, a trailing comma, and .5, 5. or +5.
            WHEN (
                SELECT marks = '()' OR marks GLOB '(*[^][{}#:,0-9eE.+-]*)' OR marks GLOB '*[^#]:*' OR marks GLOB '*,[]}]*'
                    OR marks GLOB '*[^0-9].*' OR marks GLOB '*.[^0-9]*' OR marks GLOB '*[^eE]+*'
                    OR length(replace(replace(marks, '[', ''), '{', '')) != length(replace(replace(marks, ']', ''), '}', ''))
                FROM outline
            ) THEN 'syntax'
            -- Cut at its opening brackets, each piece goes up by its closing ones and then one level down.
            WHEN EXISTS (
                SELECT 1 FROM (
                    SELECT sum(1 - length(value) + length(replace(replace(value, ']', ''), '}', ''))) OVER (ORDER BY key) AS depth
                    FROM outline, json_each('["' || replace(replace(marks, '{', '['), '[', '","') || '"]')
                    WHERE length(marks) - length(replace(replace(marks, '[', ''), '{', '')) > 128
                ) WHERE depth > 128
            ) THEN 'depth'
        END AS fault FROM plain LIMIT 1
    );

    -- Any other mistake is SQLite's own "malformed JSON".
    SELECT 1 FROM json_each(NEW.json) LIMIT 1;
END;

-- Another, for an event's labels. Its condition spares an event that has none.
CREATE VIEW outhook_check_labels (channels, tags, ordering_key) AS SELECT NULL, NULL, NULL WHERE FALSE;

CREATE TRIGGER outhook_check_labels INSTEAD OF INSERT ON outhook_check_labels
WHEN coalesce(NEW.channels, NEW.tags, NEW.ordering_key) IS NOT NULL
BEGIN
    INSERT INTO outhook_check_json SELECT 'channels', NEW.channels WHERE NEW.channels IS NOT NULL;
    INSERT INTO outhook_check_json SELECT 'tags', NEW.tags WHERE NEW.tags IS NOT NULL;

    -- 16 KiB holds the longest list with every character escaped, and so only bounds white space.
    SELECT CASE
        WHEN length(NEW.channels) > 16384 OR instr(NEW.channels, '\u0000') OR NEW.channels IS NOT NULL AND NOT (
            SELECT count(*) BETWEEN 1 AND 10 AND count(*) = total(
                typeof(key) = 'integer' AND type = 'text' AND length(value) BETWEEN 1 AND 128
                AND value NOT GLOB '*[^A-Za-z0-9_.:+-]*'
            ) FROM json_each(NEW.channels)
        ) THEN RAISE(ABORT, 'outhook: give channels 1 to 10 names, each 1 to 128 of A-Z, a-z, 0-9 and _.:+-')
        WHEN length(NEW.tags) > 16384 OR instr(replace(NEW.tags, '\\', ''), '\u0000') OR NEW.tags IS NOT NULL AND NOT (
            SELECT count(*) BETWEEN 1 AND 10 AND count(*) = total(
                typeof(key) = 'integer' AND type = 'text' AND length(value) BETWEEN 1 AND 128
            ) FROM json_each(NEW.tags)
        ) THEN RAISE(ABORT, 'outhook: give tags 1 to 10 texts of 1 to 128 characters, none of them NUL')
        WHEN typeof(NEW.ordering_key) = 'blob' OR instr(NEW.ordering_key, char(0))
            OR length(NEW.ordering_key) NOT BETWEEN 1 AND 255
            THEN RAISE(ABORT, 'outhook: give ordering_key 1 to 255 characters, none of them NUL')
    END;
END;

DROP VIEW outhook_publish;
CREATE VIEW outhook_publish (
    team, event_type, data, dedupe_key, occurred_at, message, channels, tags, ordering_key, traceparent
) AS SELECT NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL WHERE FALSE;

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
        WHEN typeof(NEW.dedupe_key) = 'blob' OR instr(NEW.dedupe_key, char(0))
            OR length(NEW.dedupe_key) NOT BETWEEN 1 AND 255
            THEN RAISE(ABORT, 'outhook: give dedupe_key 1 to 255 characters, none of them NUL')
        WHEN NEW.occurred_at IS NOT NULL AND (
            julianday(upper(NEW.occurred_at)) IS NULL
            OR upper(NEW.occurred_at) NOT GLOB '[0-9][0-9][0-9][0-9]-??-??[T ]??:??*[Z+-]*'
            OR date(substr(NEW.occurred_at, 1, 10), '+0 days') != substr(NEW.occurred_at, 1, 10)
        ) THEN RAISE(ABORT, 'outhook: write occurred_at in RFC 3339 with an offset, such as 2026-03-01T09:30:00Z')
        WHEN length(CAST(NEW.message AS BLOB)) > 262144 THEN RAISE(ABORT, 'outhook: keep message within 256 KiB')
    END;

    INSERT INTO outhook_check_json VALUES ('data', NEW.data);
    INSERT INTO outhook_check_json SELECT 'message', NEW.message WHERE NEW.message IS NOT NULL;
    INSERT INTO outhook_check_labels VALUES (NEW.channels, NEW.tags, NEW.ordering_key);

    SELECT CASE
        WHEN NEW.message IS NULL THEN NULL
        WHEN instr(replace(NEW.message, '\\', ''), '\u0000')
            THEN RAISE(ABORT, 'outhook: remove the NUL character from message')
        WHEN NOT (
            SELECT total(key = 'title') AND total(key = 'text') AND min(CASE
                WHEN key IN ('title', 'text') THEN type = 'text'
                WHEN key = 'fields' THEN type = 'array'
                ELSE key IS 'url'
            END) FROM json_each(NEW.message)
        ) OR EXISTS (
            SELECT 1 FROM json_each(NEW.message, '$.fields') AS field
            WHERE CASE WHEN field.type != 'object' THEN TRUE ELSE NOT (
                SELECT count(*) = 2 AND total(key = 'name' AND type = 'text') AND total(key = 'value' AND type = 'text')
                FROM json_each(field.value)
            ) END
        ) THEN RAISE(ABORT, 'outhook: give message a title and a text, and at most a url and fields of name and value')
        WHEN EXISTS (
            SELECT 1 FROM json_each(NEW.message)
            WHERE key = 'url' AND value NOT GLOB 'http://?*' AND value NOT GLOB 'https://?*'
        ) THEN RAISE(ABORT, 'outhook: start message.url with http:// or https://')
    END;

    INSERT INTO outhook_teams (id, name, external_id, created_at)
    SELECT id, substr(NEW.team, 5), substr(NEW.team, 5), now FROM outhook_new_id
    WHERE NEW.team GLOB 'ext:*' AND NOT EXISTS (SELECT 1 FROM outhook_teams WHERE external_id = substr(NEW.team, 5));

    INSERT INTO outhook_accept (
        id, team_id, type, dedupe_key, created_at, occurred_at, message, data, channels, tags, ordering_key, traceparent
    )
    SELECT
        fresh.id, team.id, NEW.event_type, NEW.dedupe_key, fresh.now,
        CAST(round((julianday(upper(NEW.occurred_at)) - 2440587.5) * 86400000) AS INTEGER),
        NEW.message, NEW.data, NEW.channels, NEW.tags, NEW.ordering_key, substr(CAST(NEW.traceparent AS TEXT), 1, 55)
    FROM outhook_new_id AS fresh, outhook_teams AS team
    WHERE team.id = CASE
            WHEN NEW.team GLOB 'ext:*' THEN (SELECT id FROM outhook_teams WHERE external_id = substr(NEW.team, 5))
            ELSE NEW.team
        END
        AND NOT EXISTS (
            SELECT 1 FROM outhook_events WHERE team_id = team.id AND dedupe_key = CAST(NEW.dedupe_key AS TEXT)
        );
END;

-- An event from before this migration has no ticket, so its position is its creation time, counted back from the
-- year 10000.
DROP VIEW outhook_published;
CREATE VIEW outhook_published AS
SELECT
    event.id, event.team_id, team.external_id AS team_external_id, event.type AS event_type, event.data,
    event.dedupe_key, event.message,
    strftime('%Y-%m-%dT%H:%M:%fZ', event.occurred_at / 1000.0, 'unixepoch') AS occurred_at,
    strftime('%Y-%m-%dT%H:%M:%fZ', event.created_at / 1000.0, 'unixepoch') AS created_at,
    event.channels, event.tags, event.ordering_key,
    coalesce(event.ticket, event.created_at - 253402300800000) AS position
FROM outhook_events AS event JOIN outhook_teams AS team ON team.id = event.team_id;
