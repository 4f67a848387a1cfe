-- Publishing. `outhook.publish` is replaced in place, which keeps its grants. `outhook.fault_in` stays for calls
-- that began before this migration, and the next one may drop it.
--
-- A body is parsed under its caller's `standard_conforming_strings`, so a backslash appears only in E'' strings.

CREATE FUNCTION outhook.nests_too_deeply(valid_json text) RETURNS boolean LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    -- With these two escapes gone, every quote opens or closes a string.
    plain text := replace(replace(valid_json, E'\\\\', ''), E'\\"', '');
    brackets text := translate(regexp_replace(plain, '(?:"[^"]*"|[^][{}"])+', '', 'g'), '{}', '[]');
BEGIN
    -- Each round takes away the innermost level.
    FOR level IN 1..128 LOOP
        brackets := replace(brackets, '[]', '');
        EXIT WHEN brackets = '';
    END LOOP;
    RETURN brackets != '';
END $$;

-- Says what to change in a message, or NULL when it keeps the rules.
CREATE FUNCTION outhook.fault_in_message(message jsonb) RETURNS text LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    RETURN CASE
        WHEN octet_length(message::text) > 262144 THEN 'keep message within 256 KiB'
        WHEN jsonb_typeof(message -> 'title') IS DISTINCT FROM 'string' OR jsonb_typeof(message -> 'text') IS DISTINCT FROM 'string'
            THEN 'give message a title and a text'
        WHEN message - '{title,text,url,fields}'::text[] != '{}' OR jsonb_typeof(message -> 'fields') != 'array'
            THEN 'give message a title and a text, and at most a url and a list of fields'
        WHEN EXISTS (
            SELECT FROM jsonb_array_elements(message -> 'fields') AS field
            WHERE field != jsonb_build_object('name', coalesce(field ->> 'name', ''), 'value', coalesce(field ->> 'value', ''))
        ) THEN 'give each of message.fields a name and a value'
        WHEN message ->> 'url' !~ '^https?://.' THEN 'start message.url with http:// or https://'
    END;
END $$;

REVOKE ALL ON FUNCTION outhook.nests_too_deeply, outhook.fault_in_message FROM PUBLIC;

-- `anycompatible` takes text, json, jsonb and a bare literal alike. All such arguments of a function share one type,
-- so only `data` can be one, and an overload would break `GRANT EXECUTE ON FUNCTION outhook.publish`.
CREATE OR REPLACE FUNCTION outhook.publish(
    team text, event_type text, data anycompatible,
    dedupe_key text DEFAULT NULL, occurred_at timestamptz DEFAULT NULL, message jsonb DEFAULT NULL
) RETURNS text LANGUAGE plpgsql
SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off AS $$
#variable_conflict use_column
DECLARE
    created bigint := outhook.now();
    payload text;
    fault text;
    owner_id text;
    event_id text;
BEGIN
    -- A type of the caller's own could bring its own cast, which would run here with our rights.
    IF pg_typeof(data) != ALL ('{text,varchar,json,jsonb}'::regtype[]) THEN
        RAISE invalid_parameter_value USING MESSAGE = 'outhook: give data as text, json or jsonb';
    END IF;
    payload := data::text;

    -- The depth is counted last, when the text is known to be JSON.
    -- This block writes nothing, so it takes no transaction ID however often a transaction publishes.
    BEGIN
        fault := CASE
            WHEN team IN ('ext:outhook', '0000000000000000000000') THEN 'choose another team; only Outhook publishes to ext:outhook'
            WHEN event_type IS NULL OR length(event_type) > 255 OR event_type COLLATE "C" !~ '^[A-Za-z0-9_-]+(?:[.][A-Za-z0-9_-]+)*$'
                THEN 'write event_type as dotted words of A-Z, a-z, 0-9, _ and -, in at most 255 characters'
            WHEN starts_with(event_type, 'outhook.') THEN 'choose an event_type outside outhook.*, which is reserved'
            WHEN octet_length(payload) > 1048576 THEN 'keep data within 1 MiB'
            WHEN dedupe_key = '' OR length(dedupe_key) > 255 THEN 'give dedupe_key 1 to 255 characters'
            WHEN occurred_at NOT BETWEEN '0001-01-01T00:00:00Z' AND '9999-12-30T00:00:00Z' THEN 'give occurred_at a year from 1 to 9999'
            WHEN payload::json IS NULL THEN 'give data as JSON text'
            WHEN octet_length(payload) > 256 AND octet_length(payload) - octet_length(replace(replace(payload, '[', ''), '{', '')) > 128
                AND outhook.nests_too_deeply(payload) THEN 'nest data at most 128 levels deep'
            WHEN message IS NOT NULL THEN outhook.fault_in_message(message)
        END;
    EXCEPTION
        WHEN invalid_text_representation THEN fault := 'give data as JSON text';
        WHEN statement_too_complex THEN fault := 'nest data at most 128 levels deep';
    END;
    IF fault IS NOT NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = 'outhook: ' || fault;
    END IF;

    LOOP
        IF starts_with(team, 'ext:') THEN
            SELECT id INTO owner_id FROM outhook.teams WHERE external_id = substr(team, 5);
        ELSE
            SELECT id INTO owner_id FROM outhook.teams WHERE id = team AND deleted_at IS NULL;
        END IF;
        EXIT WHEN FOUND;
        IF (starts_with(team, 'ext:') AND length(team) BETWEEN 5 AND 259) IS NOT TRUE THEN
            RAISE invalid_parameter_value
            USING MESSAGE = 'outhook: unknown team; give a team ID, or ext: and 1 to 255 characters';
        END IF;
        INSERT INTO outhook.teams (id, name, external_id, created_at)
        VALUES (outhook.new_id(created), substr(team, 5), substr(team, 5), created) ON CONFLICT (external_id) DO NOTHING;
    END LOOP;

    -- Goes round again only if retention deletes the first event between the two statements.
    LOOP
        event_id := outhook.new_id(created);
        INSERT INTO outhook.events (id, team_id, type, dedupe_key, created_at, occurred_at, from_sql, message, data)
        VALUES (
            event_id, owner_id, event_type, publish.dedupe_key, created,
            floor(extract(epoch FROM publish.occurred_at) * 1000), TRUE, publish.message::text, payload
        )
        ON CONFLICT (team_id, dedupe_key) WHERE dedupe_key IS NOT NULL DO NOTHING;
        EXIT WHEN FOUND;
        SELECT id INTO event_id FROM outhook.events WHERE team_id = owner_id AND dedupe_key = publish.dedupe_key;
        IF FOUND THEN
            RETURN event_id;
        END IF;
    END LOOP;

    IF current_setting('session_replication_role') = 'replica' THEN
        -- This session fires no triggers.
        PERFORM outhook.fan_out(event_id);
    END IF;
    RETURN event_id;
END $$;
