-- Publishing. `outhook.fault_in` stays for calls that began before this migration, and the next one may drop it.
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

-- The same for an event's labels.
CREATE FUNCTION outhook.fault_in_labels(channels text[], tags text[], ordering_key text) RETURNS text
LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    RETURN CASE
        WHEN cardinality(channels) NOT BETWEEN 1 AND 10 OR array_ndims(channels) != 1 OR EXISTS (
            SELECT FROM unnest(channels) AS channel
            WHERE channel IS NULL OR length(channel) > 128 OR channel COLLATE "C" !~ '^[A-Za-z0-9_.:+-]+$'
        ) THEN 'give channels 1 to 10 names, each 1 to 128 of A-Z, a-z, 0-9 and _.:+-'
        WHEN cardinality(tags) NOT BETWEEN 1 AND 10 OR array_ndims(tags) != 1 OR EXISTS (
            SELECT FROM unnest(tags) AS tag WHERE tag IS NULL OR length(tag) NOT BETWEEN 1 AND 128
        ) THEN 'give tags 1 to 10 texts of 1 to 128 characters'
        WHEN length(ordering_key) NOT BETWEEN 1 AND 255 THEN 'give ordering_key 1 to 255 characters'
    END;
END $$;

-- A function cannot gain arguments. Dropping this one would fail calls that have just looked it up, and any view or
-- function of the application's that is bound to it. So it gives up its name, and passes such calls on.
ALTER FUNCTION outhook.publish RENAME TO publish_unlabelled;

-- `anycompatible` takes text, json, jsonb and a bare literal alike. All such arguments of a function share one type,
-- so only `data` can be one, and an overload would break `GRANT EXECUTE ON FUNCTION outhook.publish`.
CREATE FUNCTION outhook.publish(
    team text, event_type text, data anycompatible,
    dedupe_key text DEFAULT NULL, occurred_at timestamptz DEFAULT NULL, message jsonb DEFAULT NULL,
    channels text[] DEFAULT NULL, tags text[] DEFAULT NULL, ordering_key text DEFAULT NULL,
    traceparent text DEFAULT NULL
) RETURNS text LANGUAGE plpgsql
SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off AS $$
#variable_conflict use_column
DECLARE
    created bigint := outhook.now();
    payload text;
    channel_list text;
    tag_list text;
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
    IF channels IS NOT NULL OR tags IS NOT NULL OR ordering_key IS NOT NULL THEN
        fault := coalesce(fault, outhook.fault_in_labels(channels, tags, ordering_key));
        channel_list := array_to_json(channels);
        tag_list := array_to_json(tags);
    END IF;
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
        INSERT INTO outhook.events (
            id, team_id, type, dedupe_key, created_at, occurred_at, from_sql, message, data, channels, tags, ordering_key,
            traceparent
        ) VALUES (
            event_id, owner_id, event_type, publish.dedupe_key, created,
            floor(extract(epoch FROM publish.occurred_at) * 1000), TRUE, publish.message::text, payload,
            channel_list, tag_list, publish.ordering_key, left(publish.traceparent, 55)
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

-- It runs with its caller's rights, so that a grant or a revocation on `outhook.publish` is all that counts.
CREATE OR REPLACE FUNCTION outhook.publish_unlabelled(
    team text, event_type text, data anycompatible,
    dedupe_key text DEFAULT NULL, occurred_at timestamptz DEFAULT NULL, message jsonb DEFAULT NULL
) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RETURN outhook.publish(team, event_type, data, dedupe_key, occurred_at, message);
END $$;

REVOKE ALL ON FUNCTION outhook.publish, outhook.nests_too_deeply, outhook.fault_in_message, outhook.fault_in_labels
FROM PUBLIC;

-- The new function takes over the old one's owner and grants.
DO $$
DECLARE
    old pg_proc := (SELECT pg_proc FROM pg_proc WHERE oid = 'outhook.publish_unlabelled'::regproc);
    given record;
BEGIN
    EXECUTE format('ALTER FUNCTION outhook.publish OWNER TO %s', old.proowner::regrole);
    FOR given IN SELECT * FROM aclexplode(old.proacl) WHERE grantee != old.proowner LOOP
        EXECUTE format(
            'GRANT EXECUTE ON FUNCTION outhook.publish TO %s %s',
            CASE given.grantee WHEN 0 THEN 'PUBLIC' ELSE given.grantee::regrole::text END,
            CASE WHEN given.is_grantable THEN 'WITH GRANT OPTION' END
        );
    END LOOP;
END $$;

-- Replaced in place, which keeps its grants. An event from before this migration has no ticket, so its position is
-- its creation time, counted back from the year 10000.
CREATE OR REPLACE VIEW outhook.published AS
SELECT
    event.id, event.team_id, team.external_id AS team_external_id, event.type AS event_type, event.data,
    event.dedupe_key, event.message,
    to_timestamp(event.occurred_at / 1000.0) AS occurred_at, to_timestamp(event.created_at / 1000.0) AS created_at,
    nullif(ARRAY(SELECT json_array_elements_text(event.channels::json)), '{}') AS channels,
    nullif(ARRAY(SELECT json_array_elements_text(event.tags::json)), '{}') AS tags,
    event.ordering_key, coalesce(event.ticket, event.created_at - 253402300800000) AS position
FROM outhook.events AS event JOIN outhook.teams AS team ON team.id = event.team_id;
