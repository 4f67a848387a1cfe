-- Filling and reading the inbox and the queue. These functions keep their plans for as long as a connection lives,
-- and a plan made while a table was small would scan it for ever. So each turns off the methods that would.

-- One row: the destinations that want an event, and their versions in the same order. It is planned into its callers.
-- A channel's name has no character that JSON escapes, so the lists are split as text, which needs no subplan.
CREATE FUNCTION outhook.recipients(team text, event_type text, event_channels text)
RETURNS TABLE (ids text, versions text) LANGUAGE sql STABLE AS $$
    SELECT coalesce(string_agg(id, ' '), ''), coalesce(string_agg(version::text, ' '), '')
    FROM outhook.destinations WHERE team_id = team AND (event_types IS NULL OR EXISTS (
        SELECT FROM json_array_elements_text(event_types::json) AS pattern
        WHERE pattern = event_type OR right(pattern, 1) = '*' AND starts_with(event_type, left(pattern, -1))
    )) AND (
        channels IS NULL
        OR string_to_array(btrim(channels, '["]'), '","') && string_to_array(btrim(event_channels, '["]'), '","')
    )
$$;

-- Outhook's own way in. Events with the same number in `requests` are stored together or not at all.
-- A row with no more than the event's ID says that its team is unknown.
-- The lock timeout turns a wait for an application's uncommitted dedupe key into an error.
CREATE FUNCTION outhook.accept(
    requests bigint[], teams text[], ids text[], types text[], keys text[], occurred bigint[],
    messages text[], payloads text[], channel_lists text[], tag_lists text[], ordering_keys text[],
    traceparents text[], content_types text[], request_keys text[], created bigint
) RETURNS TABLE (given_id text, repeats text, owner text, number bigint, recipient_ids text, recipient_versions text)
LANGUAGE plpgsql
SET lock_timeout = '20ms' SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    team_ids text[] := ARRAY(
        SELECT CASE
            WHEN starts_with(team, 'ext:') THEN (SELECT id FROM outhook.teams WHERE external_id = substr(team, 5))
            ELSE (SELECT id FROM outhook.teams WHERE id = team AND deleted_at IS NULL)
        END FROM unnest(teams) AS team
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
            content_type, request_key
        )
        SELECT
            id, team_id, type, key, created, occurred_at, message, data, channels, tags, ordering_key, traceparent,
            content_type, request_key
        FROM unnest(
            requests, ids, team_ids, types, keys, occurred, messages, payloads, channel_lists, tag_lists, ordering_keys,
            traceparents, content_types, request_keys
        ) AS event (
            request, id, team_id, type, key, occurred_at, message, data, channels, tags, ordering_key, traceparent,
            content_type, request_key
        )
        WHERE request <> ALL (refused)
        ON CONFLICT (team_id, dedupe_key) WHERE dedupe_key IS NOT NULL DO NOTHING
        RETURNING id, team_id, type, channels, ticket, octet_length(data) + coalesce(octet_length(message), 0) AS bytes
    ), routed AS (
        SELECT event.*, found.ids AS recipients, found.versions
        FROM inserted AS event, outhook.recipients(event.team_id, event.type, event.channels) AS found
    ), entered AS (
        INSERT INTO outhook.inbox (team_key, ticket, team_id, event_id, bytes, accepted_at, recipients)
        SELECT substr(team_id, 9), ticket, team_id, id, bytes, created, recipients FROM routed
    )
    SELECT id::text, NULL, team_id::text, ticket, recipients, versions FROM routed;

    GET DIAGNOSTICS stored = ROW_COUNT;
    IF stored < cardinality(ids) THEN
        RETURN QUERY SELECT event.id, first.id::text, NULL, NULL::bigint, NULL, NULL
        FROM unnest(requests, ids, team_ids, keys) AS event (request, id, team_id, key), LATERAL (
            SELECT id FROM outhook.events WHERE team_id = event.team_id AND dedupe_key = event.key OFFSET 0
        ) AS first
        WHERE request <> ALL (refused) AND first.id != event.id;

        -- The event that held a key was erased just now. Nothing is stored, and the caller tries again.
        GET DIAGNOSTICS repeated = ROW_COUNT;
        IF stored + repeated < (SELECT count(*) FROM unnest(requests) AS request WHERE request <> ALL (refused)) THEN
            RAISE lock_not_available;
        END IF;

        RETURN QUERY SELECT event.id, NULL, NULL, NULL::bigint, NULL, NULL
        FROM unnest(ids, team_ids) AS event (id, team_id) WHERE event.team_id IS NULL;
    END IF;
END $$;

-- An application's transaction may stay open for long, and its recipients are those registered at its commit.
CREATE OR REPLACE FUNCTION outhook.fan_out_at_commit() RETURNS trigger LANGUAGE plpgsql
SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off AS $$
BEGIN
    INSERT INTO outhook.inbox (team_key, ticket, team_id, event_id, bytes, accepted_at, recipients, from_sql, traceparent)
    SELECT
        substr(NEW.team_id, 9), NEW.ticket, NEW.team_id, NEW.id,
        octet_length(NEW.data) + coalesce(octet_length(NEW.message), 0), outhook.now(), ids, TRUE, NEW.traceparent
    FROM outhook.recipients(NEW.team_id, NEW.type, NEW.channels);
    RETURN NULL;
END $$;

-- The same, for a session that fires no triggers.
CREATE FUNCTION outhook.fan_out(event text) RETURNS void LANGUAGE sql AS $$
    INSERT INTO outhook.inbox (team_key, ticket, team_id, event_id, bytes, accepted_at, recipients, from_sql, traceparent)
    SELECT
        substr(team_id, 9), ticket, team_id, id,
        octet_length(data) + coalesce(octet_length(message), 0), created_at, ids, TRUE, traceparent
    FROM outhook.events, outhook.recipients(team_id, type, channels) WHERE id = event
$$;

-- The teams between two keys that have entries, at one probe for each, and the lowest tickets of each.
CREATE FUNCTION outhook.list_inbox(after_key text, before_key text, most_teams bigint, most_tickets bigint)
RETURNS TABLE (team text, tickets text) LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    FOR place IN 1..most_teams LOOP
        SELECT team_key INTO team FROM outhook.inbox WHERE team_key > after_key AND team_key < before_key
        ORDER BY team_key LIMIT 1;
        EXIT WHEN NOT FOUND;
        tickets := array_to_string(ARRAY(
            SELECT ticket FROM outhook.inbox WHERE team_key = team ORDER BY ticket LIMIT most_tickets
        ), ' ');
        after_key := team;
        RETURN NEXT;
    END LOOP;
END $$;

-- A stretch of each lane's deliveries.
CREATE FUNCTION outhook.queued(lanes text[], from_times bigint[], from_ids text[], counts bigint[])
RETURNS SETOF outhook.queue LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN QUERY SELECT found.*
    FROM unnest(lanes, from_times, from_ids, counts) AS stretch (lane, from_time, from_id, most), LATERAL (
        SELECT * FROM outhook.queue WHERE substr(team_id, 9, 2) || destination_id = lane AND (due_at, id) >= (from_time, from_id)
        ORDER BY due_at, id LIMIT most
    ) AS found;
END $$;

REVOKE ALL ON FUNCTION outhook.recipients, outhook.accept, outhook.fan_out, outhook.list_inbox, outhook.queued FROM PUBLIC;
