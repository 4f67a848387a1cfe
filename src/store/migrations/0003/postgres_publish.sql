-- Publishing. Functions are replaced in place, which keeps their owner and grants.
--
-- A body is parsed under its caller's `standard_conforming_strings`, so a backslash appears only in E'' strings.

-- Each destination's `event_types`, less those that one of its prefixes covers. `*` sorts before every character of a
-- type, so only the last pattern that does not sort after a type can match it: one probe, however long the list.
CREATE TABLE outhook.wanted_types (
    destination_id TEXT COLLATE "C" NOT NULL,
    pattern TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (destination_id, pattern)
);

CREATE FUNCTION outhook.uncovered(event_types text) RETURNS SETOF text LANGUAGE sql IMMUTABLE AS $$
    SELECT pattern FROM (
        SELECT pattern, max(replace(pattern, '*', '~') COLLATE "C") OVER (
            ORDER BY pattern COLLATE "C" ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
        ) AS covered_until FROM json_array_elements_text(event_types::json) AS pattern
    ) AS sorted WHERE pattern COLLATE "C" > coalesce(covered_until, '')
$$;

CREATE FUNCTION outhook.want_types() RETURNS trigger LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
    IF NEW.event_types IS DISTINCT FROM OLD.event_types THEN
        DELETE FROM outhook.wanted_types WHERE destination_id = OLD.id;
        INSERT INTO outhook.wanted_types SELECT NEW.id, outhook.uncovered(NEW.event_types);
    END IF;
    RETURN NULL;
END $$;

CREATE TRIGGER want_types AFTER INSERT OR UPDATE OF event_types OR DELETE ON outhook.destinations
FOR EACH ROW EXECUTE FUNCTION outhook.want_types();

INSERT INTO outhook.wanted_types
SELECT id, pattern FROM outhook.destinations, outhook.uncovered(event_types) AS pattern WHERE event_types IS NOT NULL;

REVOKE ALL ON FUNCTION outhook.uncovered, outhook.want_types FROM PUBLIC;

-- One row: the destinations that want an event, those that do if their filter matches, and the versions of both in
-- that order. It is planned into its callers.
-- A channel's name has no character that JSON escapes, so the lists are split as text, which needs no subplan.
DROP FUNCTION outhook.recipients;
CREATE FUNCTION outhook.recipients(team text, event_type text, event_channels text)
RETURNS TABLE (ids text, candidates text, versions text) LANGUAGE sql STABLE AS $$
    SELECT
        coalesce(string_agg(id, ' ') FILTER (WHERE filter_id IS NULL), ''),
        string_agg(id || ':' || filter_id, ' '),
        concat_ws(
            ' ', string_agg(version::text, ' ') FILTER (WHERE filter_id IS NULL),
            string_agg(version::text, ' ') FILTER (WHERE filter_id IS NOT NULL)
        )
    FROM outhook.destinations WHERE team_id = team AND disabled_through IS NULL AND (event_types IS NULL OR (
        SELECT pattern = event_type COLLATE "C" OR right(pattern, 1) = '*' AND starts_with(event_type, left(pattern, -1))
        FROM outhook.wanted_types WHERE destination_id = id AND pattern <= event_type COLLATE "C"
        ORDER BY pattern DESC LIMIT 1
    )) AND (
        channels IS NULL
        OR string_to_array(btrim(channels, '["]'), '","') && string_to_array(btrim(event_channels, '["]'), '","')
    )
$$;

-- Outhook's own way in. Events with the same number in `requests` are stored together or not at all.
-- A row with no more than the event's ID says that its team is unknown, or has another key than the event is under,
-- or that the event was checked under other schemas than the present ones.
-- The lock timeout turns a wait for an application's uncommitted dedupe key into an error.
DROP FUNCTION outhook.accept;
CREATE FUNCTION outhook.accept(
    requests bigint[], teams text[], ids text[], types text[], keys text[], occurred bigint[],
    messages text[], payloads text[], channel_lists text[], tag_lists text[], ordering_keys text[],
    traceparents text[], content_types text[], request_keys text[], created bigint, key_ids bigint[], encrypted_payloads bytea[],
    checked_under bigint[]
) RETURNS TABLE (
    given_id text, repeats text, owner text, number bigint, recipient_ids text, candidate_list text, recipient_versions text
)
LANGUAGE plpgsql
SET lock_timeout = '20ms' SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    team_ids text[] := ARRAY(
        SELECT CASE
            WHEN checked != (SELECT schemas_version FROM outhook.installation) THEN NULL
            WHEN starts_with(team, 'ext:') THEN (
                SELECT id FROM outhook.teams WHERE external_id = substr(team, 5) AND (key_id IS NULL OR payload_key_id = key_id)
            )
            ELSE (SELECT id FROM outhook.teams WHERE id = team AND deleted_at IS NULL AND (key_id IS NULL OR payload_key_id = key_id))
        END FROM unnest(teams, key_ids, checked_under) AS given (team, key_id, checked)
    );
    refused bigint[] := '{}';
    stored bigint;
    repeated bigint;
BEGIN
    IF array_position(team_ids, NULL) IS NOT NULL THEN
        refused := ARRAY(SELECT request FROM unnest(requests, team_ids) AS e (request, team_id) WHERE team_id IS NULL);
    END IF;

    RETURN QUERY WITH inserted AS (
        INSERT INTO outhook.events (
            id, team_id, type, dedupe_key, created_at, occurred_at, message, data, channels, tags, ordering_key, traceparent,
            content_type, request_key, encrypted
        )
        SELECT
            id, team_id, type, key, created, occurred_at, message, data, channels, tags, ordering_key, traceparent,
            content_type, request_key, encrypted
        FROM unnest(
            requests, ids, team_ids, types, keys, occurred, messages, payloads, channel_lists, tag_lists, ordering_keys,
            traceparents, content_types, request_keys, encrypted_payloads
        ) AS event (
            request, id, team_id, type, key, occurred_at, message, data, channels, tags, ordering_key, traceparent,
            content_type, request_key, encrypted
        )
        WHERE request <> ALL (refused)
        ON CONFLICT (team_id, dedupe_key) WHERE dedupe_key IS NOT NULL DO NOTHING
        RETURNING id, team_id, type, channels, ticket,
            coalesce(octet_length(encrypted) - 32, octet_length(data) + coalesce(octet_length(message), 0)) AS bytes
    ), routed AS (
        SELECT event.*, found.ids AS recipients, found.candidates, found.versions
        FROM inserted AS event, outhook.recipients(event.team_id, event.type, event.channels) AS found
    ), entered AS (
        INSERT INTO outhook.inbox (team_key, ticket, team_id, event_id, bytes, accepted_at, recipients, candidates)
        SELECT substr(team_id, 9), ticket, team_id, id, bytes, created, recipients, candidates FROM routed
    )
    SELECT id::text, NULL, team_id::text, ticket, recipients, candidates, versions FROM routed;

    GET DIAGNOSTICS stored = ROW_COUNT;
    IF stored < cardinality(ids) THEN
        RETURN QUERY SELECT event.id, first.id::text, NULL, NULL::bigint, NULL, NULL, NULL
        FROM unnest(requests, ids, team_ids, keys) AS event (request, id, team_id, key), LATERAL (
            SELECT id FROM outhook.events WHERE team_id = event.team_id AND dedupe_key = event.key OFFSET 0
        ) AS first
        WHERE request <> ALL (refused) AND first.id != event.id;

        -- The event that held a key was erased just now. Nothing is stored, and the caller tries again.
        GET DIAGNOSTICS repeated = ROW_COUNT;
        IF stored + repeated < (SELECT count(*) FROM unnest(requests) AS request WHERE request <> ALL (refused)) THEN
            RAISE lock_not_available;
        END IF;

        RETURN QUERY SELECT event.id, NULL, NULL, NULL::bigint, NULL, NULL, NULL
        FROM unnest(ids, team_ids) AS event (id, team_id) WHERE event.team_id IS NULL;
    END IF;
END $$;

-- An application's transaction may stay open for long, and its recipients are those registered at its commit.
CREATE OR REPLACE FUNCTION outhook.fan_out_at_commit() RETURNS trigger LANGUAGE plpgsql
SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off AS $$
BEGIN
    INSERT INTO outhook.inbox (team_key, ticket, team_id, event_id, bytes, accepted_at, recipients, candidates, from_sql, traceparent, schema_id)
    SELECT
        substr(NEW.team_id, 9), NEW.ticket, NEW.team_id, NEW.id,
        octet_length(NEW.data) + coalesce(octet_length(NEW.message), 0), outhook.now(), ids, candidates, TRUE, NEW.traceparent,
        (SELECT id FROM outhook.enforced_schemas WHERE event_type = NEW.type AND replaced_at IS NULL)
    FROM outhook.recipients(NEW.team_id, NEW.type, NEW.channels);
    RETURN NULL;
END $$;

-- The same, for a session that fires no triggers.
CREATE OR REPLACE FUNCTION outhook.fan_out(event text) RETURNS void LANGUAGE sql AS $$
    INSERT INTO outhook.inbox (team_key, ticket, team_id, event_id, bytes, accepted_at, recipients, candidates, from_sql, traceparent, schema_id)
    SELECT
        substr(team_id, 9), ticket, team_id, id,
        octet_length(data) + coalesce(octet_length(message), 0), created_at, ids, candidates, TRUE, traceparent,
        (SELECT id FROM outhook.enforced_schemas WHERE event_type = events.type AND replaced_at IS NULL)
    FROM outhook.events, outhook.recipients(team_id, type, channels) WHERE id = event
$$;

REVOKE ALL ON FUNCTION outhook.recipients, outhook.accept FROM PUBLIC;

CREATE OR REPLACE FUNCTION outhook.fault_in_message(message jsonb) RETURNS text LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    RETURN CASE
        WHEN jsonb_typeof(message -> 'title') IS DISTINCT FROM 'string' OR jsonb_typeof(message -> 'text') IS DISTINCT FROM 'string'
            THEN 'give message a title and a text'
        WHEN message - '{title,text,url,fields}'::text[] != '{}' OR jsonb_typeof(message -> 'fields') != 'array'
            THEN 'give message a title and a text, and at most a url and a list of fields'
        WHEN EXISTS (
            SELECT FROM jsonb_array_elements(message -> 'fields') AS field
            WHERE field != jsonb_build_object('name', coalesce(field ->> 'name', ''), 'value', coalesce(field ->> 'value', ''))
        ) THEN 'give each of message.fields a name and a value'
        WHEN message ->> 'url' !~ '^https?://.' THEN 'start message.url with http:// or https://'
        WHEN octet_length(message::text) <= 262144 THEN NULL
        -- Measured as over HTTP: with no empty member, and less the space that jsonb puts after each colon and comma.
        WHEN octet_length((message - '{url,fields}'::text[])::text) - 3
            + coalesce(length(',"url":') + octet_length(nullif(message -> 'url', 'null')::text), 0)
            + coalesce(
                length(',"fields":') + octet_length(nullif(message -> 'fields', '[]')::text)
                    - (4 * jsonb_array_length(message -> 'fields') - 1), 0
            ) > 262144 THEN 'keep message within 256 KiB'
    END;
END $$;

CREATE OR REPLACE FUNCTION outhook.publish(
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
        -- A deleted team is not made again. Its event is as good as erased, so the ID names nothing.
        IF EXISTS (SELECT FROM outhook.deleted_external_ids WHERE external_id = substr(team, 5)) THEN
            RETURN outhook.new_id(created);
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
