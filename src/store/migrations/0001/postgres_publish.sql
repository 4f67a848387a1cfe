-- Publishing. These functions keep their plans for as long as a connection lives, and a plan made while a
-- table was small would scan it for ever. So each turns off every method but walking an index.

-- The default compression is slow enough to cap the rate of large events. A server may be built without LZ4.
DO $$ BEGIN
    ALTER TABLE outhook.events ALTER data SET COMPRESSION lz4;
EXCEPTION WHEN feature_not_supported THEN
    NULL;
END $$;

CREATE FUNCTION outhook.now() RETURNS bigint LANGUAGE sql VOLATILE
RETURN floor(date_part('epoch', clock_timestamp()) * 1000)::bigint;

-- The last 14 characters of an ID.
CREATE FUNCTION outhook.random_digits() RETURNS text LANGUAGE sql VOLATILE
RETURN translate(left(encode(uuid_send(gen_random_uuid()), 'base64'), 14), '+/', 'Xy');

CREATE FUNCTION outhook.new_id(millis bigint) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    id text := outhook.random_digits();
BEGIN
    FOR place IN 1..8 LOOP
        id := substr('0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz', (millis % 62)::int + 1, 1) || id;
        millis := millis / 62;
    END LOOP;
    RETURN id;
END $$;

-- Gives events their deliveries. A delivery's ID has its event's time.
CREATE FUNCTION outhook.fan_out(
    event_ids text[], team_ids text[], types text[], sizes bigint[], created bigint, due bigint
) RETURNS void LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off
SET jit = off SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    WITH planned AS MATERIALIZED (
        SELECT left(event.id, 8) || outhook.random_digits() AS id, event.id AS event_id, event.team_id,
            destination.id AS destination_id, event.bytes
        FROM unnest(event_ids, team_ids, types, sizes) AS event (id, team_id, type, bytes),
            LATERAL (SELECT id, event_types FROM outhook.destinations WHERE team_id = event.team_id OFFSET 0) AS destination
        WHERE destination.event_types IS NULL OR EXISTS (
            SELECT FROM json_array_elements_text(destination.event_types::json) AS pattern
            WHERE pattern = event.type OR right(pattern, 1) = '*' AND starts_with(event.type, left(pattern, -1))
        )
    ), delivered AS (
        INSERT INTO outhook.deliveries (id, event_id, team_id, destination_id)
        SELECT id, event_id, team_id, destination_id FROM planned
    )
    INSERT INTO outhook.queue (id, event_id, team_id, destination_id, bytes, due_at, started_at)
    SELECT id, event_id, team_id, destination_id, bytes, due, created FROM planned;
END $$;

-- Outhook's own way in. Events with the same number in `requests` are stored together or not at all.
-- Returns for each event its ID, the first one's if it is a duplicate, or NULL if its team is unknown.
-- The lock timeout turns a wait for an application's uncommitted dedupe key into an error.
CREATE FUNCTION outhook.accept(
    requests bigint[], teams text[], ids text[], types text[], keys text[], occurred bigint[],
    messages text[], payloads text[], created bigint
) RETURNS SETOF text LANGUAGE plpgsql
SET lock_timeout = '20ms' SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    team_ids text[] := ARRAY(
        SELECT CASE
            WHEN starts_with(team, 'ext:') THEN (SELECT id FROM outhook.teams WHERE external_id = substr(team, 5))
            ELSE (SELECT id FROM outhook.teams WHERE id = team AND deleted_at IS NULL)
        END FROM unnest(teams) AS team
    );
    refused bigint[] := ARRAY(SELECT request FROM unnest(requests, team_ids) AS e (request, team_id) WHERE team_id IS NULL);
    stored record;
BEGIN
    WITH inserted AS (
        INSERT INTO outhook.events (id, team_id, type, dedupe_key, created_at, occurred_at, message, data)
        SELECT id, team_id, type, key, created, occurred_at, message, data
        FROM unnest(requests, ids, team_ids, types, keys, occurred, messages, payloads)
            AS event (request, id, team_id, type, key, occurred_at, message, data)
        WHERE request <> ALL (refused)
        ON CONFLICT (team_id, dedupe_key) WHERE dedupe_key IS NOT NULL DO NOTHING
        RETURNING id, team_id, type, octet_length(data) + coalesce(octet_length(message), 0)::bigint AS bytes
    )
    SELECT array_agg(id) AS ids, array_agg(team_id) AS team_ids, array_agg(type) AS types, array_agg(bytes) AS sizes
    INTO stored FROM inserted;
    PERFORM outhook.fan_out(stored.ids, stored.team_ids, stored.types, stored.sizes, created, created);

    RETURN QUERY SELECT CASE
        WHEN event.team_id IS NULL THEN NULL
        WHEN event.key IS NULL OR event.request = ANY (refused) THEN event.id
        ELSE (SELECT id FROM outhook.events WHERE team_id = event.team_id AND dedupe_key = event.key)
    END FROM unnest(requests, ids, team_ids, keys) AS event (request, id, team_id, key);
END $$;

-- An application's transaction may stay open for long, and its recipients are those registered at its commit.
CREATE FUNCTION outhook.fan_out_at_commit() RETURNS trigger LANGUAGE plpgsql
SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM outhook.fan_out(
        ARRAY[NEW.id], ARRAY[NEW.team_id], ARRAY[NEW.type],
        ARRAY[octet_length(NEW.data) + coalesce(octet_length(NEW.message), 0)::bigint], NEW.created_at, outhook.now()
    );
    RETURN NULL;
END $$;
CREATE CONSTRAINT TRIGGER fan_out AFTER INSERT ON outhook.events DEFERRABLE INITIALLY DEFERRED
    FOR EACH ROW WHEN (NEW.from_sql) EXECUTE FUNCTION outhook.fan_out_at_commit();

-- Says what to change in an event, or NULL when it keeps the rules.
CREATE FUNCTION outhook.fault_in(event_type text, data text, dedupe_key text, occurred_at timestamptz, message jsonb)
RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    IF event_type IS NULL OR length(event_type) > 255 OR event_type COLLATE "C" !~ '^[A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)*$' THEN
        RETURN 'write event_type as dotted words of A-Z, a-z, 0-9, _ and -, in at most 255 characters';
    ELSIF starts_with(event_type, 'outhook.') THEN
        RETURN 'choose an event_type outside outhook.*, which is reserved';
    ELSIF octet_length(data) > 1048576 THEN
        RETURN 'keep data within 1 MiB';
    ELSIF length(dedupe_key) NOT BETWEEN 1 AND 255 THEN
        RETURN 'give dedupe_key 1 to 255 characters';
    ELSIF occurred_at NOT BETWEEN '0001-01-01T00:00:00Z' AND '9999-12-30T00:00:00Z' THEN
        RETURN 'give occurred_at a year from 1 to 9999';
    END IF;

    IF octet_length(data) - octet_length(replace(replace(data, '[', ''), '{', '')) > 128 THEN
        IF EXISTS (
            SELECT FROM (
                SELECT sum(CASE WHEN bracket IN ('[', '{') THEN 1 ELSE -1 END) OVER (ORDER BY place) AS depth
                FROM string_to_table(regexp_replace(data, '"(?:[^"\\]|\\.)*"|[^][{}"]+', '', 'g'), NULL)
                    WITH ORDINALITY AS brackets (bracket, place)
            ) AS depths WHERE depth > 128
        ) THEN
            RETURN 'nest data at most 128 levels deep';
        END IF;
    END IF;
    BEGIN
        IF data::json IS NULL THEN
            RETURN 'give data as JSON text';
        END IF;
    EXCEPTION WHEN invalid_text_representation THEN
        RETURN 'give data as JSON text';
    END;

    IF message IS NULL THEN
        RETURN NULL;
    ELSIF octet_length(message::text) > 262144 THEN
        RETURN 'keep message within 256 KiB';
    ELSIF jsonb_typeof(message -> 'title') IS DISTINCT FROM 'string' OR jsonb_typeof(message -> 'text') IS DISTINCT FROM 'string' THEN
        RETURN 'give message a title and a text';
    ELSIF message - '{title,text,url,fields}'::text[] != '{}' OR jsonb_typeof(message -> 'fields') != 'array' THEN
        RETURN 'give message a title and a text, and at most a url and a list of fields';
    ELSIF EXISTS (
        SELECT FROM jsonb_array_elements(message -> 'fields') AS field
        WHERE field != jsonb_build_object('name', coalesce(field ->> 'name', ''), 'value', coalesce(field ->> 'value', ''))
    ) THEN
        RETURN 'give each of message.fields a name and a value';
    ELSIF message ->> 'url' !~ '^https?://.' THEN
        RETURN 'start message.url with http:// or https://';
    END IF;
    RETURN NULL;
END $$;

-- `anycompatible` takes text, json, jsonb and a bare literal alike, so there is one function to grant.
CREATE FUNCTION outhook.publish(
    team text, event_type text, data anycompatible,
    dedupe_key text DEFAULT NULL, occurred_at timestamptz DEFAULT NULL, message jsonb DEFAULT NULL
) RETURNS text LANGUAGE plpgsql
SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET jit = off AS $$
#variable_conflict use_column
DECLARE
    created bigint := outhook.now();
    external text := CASE WHEN starts_with(team, 'ext:') THEN substr(team, 5) END;
    fault text;
    owner_id text;
    event_id text;
BEGIN
    IF team IN ('ext:outhook', '0000000000000000000000') THEN
        fault := 'choose another team; only Outhook publishes to ext:outhook';
    ELSIF pg_typeof(data) != ALL ('{text,varchar,json,jsonb}'::regtype[]) THEN
        -- A type of the caller's own could bring its own cast, which would run here with our rights.
        fault := 'give data as text, json or jsonb';
    ELSE
        fault := outhook.fault_in(event_type, data::text, dedupe_key, occurred_at, message);
    END IF;
    IF fault IS NOT NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = 'outhook: ' || fault;
    END IF;

    IF length(external) BETWEEN 1 AND 255 THEN
        LOOP
            SELECT id INTO owner_id FROM outhook.teams WHERE external_id = external;
            EXIT WHEN FOUND;
            INSERT INTO outhook.teams (id, name, external_id, created_at)
            VALUES (outhook.new_id(created), external, external, created) ON CONFLICT (external_id) DO NOTHING;
        END LOOP;
    ELSE
        SELECT id INTO owner_id FROM outhook.teams WHERE id = team AND deleted_at IS NULL;
        IF NOT FOUND THEN
            RAISE invalid_parameter_value
            USING MESSAGE = 'outhook: unknown team; give a team ID, or ext: and 1 to 255 characters';
        END IF;
    END IF;

    -- Goes round again only if retention deletes the first event between the two statements.
    WHILE event_id IS NULL LOOP
        INSERT INTO outhook.events (id, team_id, type, dedupe_key, created_at, occurred_at, from_sql, message, data)
        VALUES (
            outhook.new_id(created), owner_id, event_type, publish.dedupe_key, created,
            floor(extract(epoch FROM publish.occurred_at) * 1000), TRUE, publish.message::text, publish.data::text
        )
        ON CONFLICT (team_id, dedupe_key) WHERE dedupe_key IS NOT NULL DO NOTHING
        RETURNING id INTO event_id;
        IF NOT FOUND THEN
            SELECT id INTO event_id FROM outhook.events WHERE team_id = owner_id AND dedupe_key = publish.dedupe_key;
        ELSIF current_setting('session_replication_role') = 'replica' THEN
            -- This session fires no triggers.
            PERFORM outhook.fan_out(
                ARRAY[event_id], ARRAY[owner_id], ARRAY[event_type], ARRAY[octet_length(data::text)::bigint], created, created
            );
        END IF;
    END LOOP;
    RETURN event_id;
END $$;

CREATE VIEW outhook.published AS
SELECT
    event.id, event.team_id, team.external_id AS team_external_id, event.type AS event_type, event.data,
    event.dedupe_key, event.message,
    to_timestamp(event.occurred_at / 1000.0) AS occurred_at, to_timestamp(event.created_at / 1000.0) AS created_at
FROM outhook.events AS event JOIN outhook.teams AS team ON team.id = event.team_id;
