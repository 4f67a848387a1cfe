-- Publishing. As before, JSON is read with `json_each` alone, for applications that turn `trusted_schema` off.

-- Each destination's `event_types`, less those that one of its prefixes covers. `*` sorts before every character of a
-- type, so only the last pattern that does not sort after a type can match it: one probe, however long the list.
CREATE TABLE outhook_wanted_types (
    destination_id TEXT NOT NULL,
    pattern TEXT NOT NULL,
    PRIMARY KEY (destination_id, pattern)
) WITHOUT ROWID;

-- A procedure, which replaces one destination's patterns.
CREATE VIEW outhook_want_types (id, event_types) AS SELECT NULL, NULL WHERE FALSE;
CREATE TRIGGER outhook_want_types INSTEAD OF INSERT ON outhook_want_types
BEGIN
    DELETE FROM outhook_wanted_types WHERE destination_id = NEW.id;
    INSERT INTO outhook_wanted_types SELECT NEW.id, value FROM (
        SELECT value, max(replace(value, '*', '~')) OVER (
            ORDER BY value ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
        ) AS covered_until FROM json_each(NEW.event_types)
    ) WHERE value > coalesce(covered_until, '');
END;

CREATE TRIGGER outhook_types_added AFTER INSERT ON outhook_destinations WHEN NEW.event_types IS NOT NULL
BEGIN INSERT INTO outhook_want_types VALUES (NEW.id, NEW.event_types); END;
CREATE TRIGGER outhook_types_changed AFTER UPDATE OF event_types ON outhook_destinations
WHEN NEW.event_types IS NOT OLD.event_types
BEGIN INSERT INTO outhook_want_types VALUES (NEW.id, NEW.event_types); END;
CREATE TRIGGER outhook_types_removed AFTER DELETE ON outhook_destinations
BEGIN DELETE FROM outhook_wanted_types WHERE destination_id = OLD.id; END;

INSERT INTO outhook_want_types SELECT id, event_types FROM outhook_destinations WHERE event_types IS NOT NULL;

DROP TRIGGER outhook_accept;
CREATE TRIGGER outhook_accept INSTEAD OF INSERT ON outhook_accept
BEGIN
    INSERT INTO outhook_inbox (team_key, team_id, event_id, bytes, accepted_at, recipients, candidates, from_sql, traceparent, schema_id)
    SELECT
        substr(NEW.team_id, 9), NEW.team_id, NEW.id,
        length(CAST(NEW.data AS BLOB)) + coalesce(length(CAST(NEW.message AS BLOB)), 0),
        NEW.created_at, coalesce(group_concat(CASE WHEN destination.filter_id IS NULL THEN destination.id END, ' '), ''),
        group_concat(destination.id || ':' || destination.filter_id, ' '), TRUE, NEW.traceparent,
        (SELECT id FROM outhook_enforced_schemas WHERE event_type = NEW.type AND replaced_at IS NULL)
    FROM outhook_destinations AS destination
    WHERE destination.team_id = NEW.team_id AND destination.disabled_through IS NULL AND (
        destination.event_types IS NULL OR NEW.type GLOB (
            SELECT pattern FROM outhook_wanted_types WHERE destination_id = destination.id AND pattern <= NEW.type
            ORDER BY pattern DESC LIMIT 1
        )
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

DROP TRIGGER outhook_publish;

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
        -- As much as a request's body, and so only a bound on escapes and white space.
        WHEN length(CAST(NEW.message AS BLOB)) > 1327104 THEN RAISE(ABORT, 'outhook: keep message within 256 KiB')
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
        WHEN length(CAST(NEW.message AS BLOB)) <= 262144 THEN NULL
        -- Measured as over HTTP: with no white space or empty member, and only the escapes that JSON needs.
        WHEN (
            WITH parts (marks, texts) AS MATERIALIZED (
                SELECT total(CASE type
                    WHEN 'text' THEN length(key) + length('"":"",')
                    WHEN 'object' THEN length('{}')
                    WHEN 'array' THEN length('"fields":[]') * (value != '[]')
                END) - 1, group_concat(atom, '') FROM json_tree(NEW.message)
            )
            SELECT marks + length(CAST(texts AS BLOB)) + total(
                (length(texts) - length(replace(texts, char(value), ''))) * iif(value IN (8, 9, 10, 12, 13, 34, 92), 1, 5)
            ) FROM parts, json_each('[1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31,34,92]')
        ) > 262144 THEN RAISE(ABORT, 'outhook: keep message within 256 KiB')
    END;

    -- A deleted team is not made again. The next statement then finds no team, and stores nothing.
    INSERT INTO outhook_teams (id, name, external_id, created_at)
    SELECT id, substr(NEW.team, 5), substr(NEW.team, 5), now FROM outhook_new_id
    WHERE NEW.team GLOB 'ext:*' AND NOT EXISTS (SELECT 1 FROM outhook_teams WHERE external_id = substr(NEW.team, 5))
        AND NOT EXISTS (SELECT 1 FROM outhook_deleted_external_ids WHERE external_id = substr(NEW.team, 5));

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
