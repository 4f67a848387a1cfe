-- Leadership and the queue.

-- Processes that have been heard from lately. Times here are on the database's clock.
CREATE TABLE outhook.nodes (
    name TEXT COLLATE "C" PRIMARY KEY,
    expires_at BIGINT NOT NULL
);

-- A row is never deleted, so that a partition's term only ever grows.
CREATE TABLE outhook.leases (
    partition BIGINT PRIMARY KEY,
    node TEXT COLLATE "C" NOT NULL,
    term BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    -- As a key, so that a lock can hold up a new term without holding up a renewal.
    UNIQUE (partition, term)
);

-- One round of the election for one process; see `Candidate::stand`. Its leases end when its node row does,
-- and most rounds write nothing.
CREATE FUNCTION outhook.stand(
    me text, lease bigint, wanted_partitions bigint, held_partitions bigint[], held_terms bigint[], wants_more boolean
) RETURNS TABLE (partition bigint, partitions bigint, term bigint, remaining bigint, is_surplus boolean)
LANGUAGE plpgsql SET jit = off AS $$
#variable_conflict use_column
DECLARE
    now bigint;
    until bigint;
    total bigint;
    nodes bigint;
    mine bigint;
    others_lack bigint;
    free bigint[];
    share bigint;
BEGIN
    PERFORM pg_advisory_xact_lock(8040804080408041);
    now := outhook.now();
    UPDATE outhook.leases SET expires_at = 0 WHERE node = me AND expires_at > now
        AND (partition, term) NOT IN (SELECT * FROM unnest(held_partitions, held_terms));

    SELECT expires_at INTO until FROM outhook.nodes WHERE name = me;
    IF coalesce(until, 0) NOT BETWEEN now + lease * 4 / 5 AND now + lease THEN
        until := now + lease;
        DELETE FROM outhook.nodes WHERE expires_at <= now OR name = me;
        INSERT INTO outhook.nodes VALUES (me, until);
        UPDATE outhook.leases SET expires_at = until WHERE node = me AND expires_at > now;
    END IF;

    UPDATE outhook.installation SET partitions = wanted_partitions
    WHERE partitions != wanted_partitions AND wants_more AND NOT EXISTS (SELECT FROM outhook.leases WHERE expires_at > now);
    SELECT partitions INTO total FROM outhook.installation;

    SELECT count(*) INTO nodes FROM outhook.nodes WHERE expires_at > now;
    SELECT sum(leading_now) FILTER (WHERE name = me), sum(greatest(total / nodes - leading_now, 0)) FILTER (WHERE name != me)
    INTO mine, others_lack
    FROM outhook.nodes AS live,
        LATERAL (SELECT count(*) AS leading_now FROM outhook.leases WHERE node = live.name AND expires_at > now) AS held
    WHERE live.expires_at > now;
    free := ARRAY(
        SELECT generate_series(0, total - 1) EXCEPT SELECT partition FROM outhook.leases WHERE expires_at > now ORDER BY 1
    );
    -- Everyone is due the even share rounded down. What that leaves over goes to whoever comes first, one each.
    share := least((total + nodes - 1) / nodes, greatest(total / nodes, mine + cardinality(free) - coalesce(others_lack, 0)));

    IF wants_more AND mine < share THEN
        INSERT INTO outhook.leases AS old SELECT unnest(free[1:share - mine]), me, 1, until
        ON CONFLICT (partition) DO UPDATE SET node = me, term = old.term + 1, expires_at = until;
    END IF;
    RETURN QUERY SELECT partition, total, term, expires_at - now, row_number() OVER (ORDER BY partition) > share
    FROM outhook.leases WHERE node = me AND expires_at > now;
END $$;

-- Every row of the queue is deleted within moments, so it is vacuumed by count and at full speed.
ALTER TABLE outhook.queue SET (
    autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 20000, autovacuum_vacuum_cost_delay = 0,
    vacuum_truncate = off
);

CREATE FUNCTION outhook.partition_of(team_id text, partitions bigint) RETURNS bigint LANGUAGE sql IMMUTABLE
RETURN abs(hashtext(team_id)::bigint) % partitions;

-- The queue's size swings faster than its statistics, so these functions too keep to their indexes.

CREATE FUNCTION outhook.due(after_time bigint, after_id text, now bigint, most bigint, part bigint, parts bigint)
RETURNS TABLE (id text, team_id text, destination_id text, bytes bigint, due_at bigint) LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN QUERY SELECT q.id, q.team_id, q.destination_id, q.bytes, q.due_at FROM outhook.queue AS q
    WHERE NOT q.parked AND (q.due_at, q.id) > (after_time, after_id) AND q.due_at <= now
        AND outhook.partition_of(q.team_id, parts) = part
    ORDER BY q.due_at, q.id LIMIT most;
END $$;

CREATE FUNCTION outhook.parked(destination text, after_time bigint, after_id text, most bigint)
RETURNS TABLE (id text, team_id text, destination_id text, bytes bigint, started_at bigint) LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN QUERY SELECT q.id, q.team_id, q.destination_id, q.bytes, q.started_at FROM outhook.queue AS q
    WHERE q.parked AND q.destination_id = destination AND (q.started_at, q.id) > (after_time, after_id)
    ORDER BY q.started_at, q.id LIMIT most;
END $$;

-- Adding 0 keeps the planner off the index of due times.
CREATE FUNCTION outhook.park(ids text[], now bigint) RETURNS void LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    UPDATE outhook.queue SET parked = TRUE WHERE id = ANY (ids) AND due_at + 0 <= now;
END $$;

CREATE FUNCTION outhook.pending(ids text[], now bigint) RETURNS TABLE (
    id text, generation bigint, tries bigint, started_at bigint,
    event_id text, event_team_id text, type text, event_created_at bigint, occurred_at bigint, data text, message text,
    from_sql boolean,
    found_id text, destination_id text, team_id text, kind text, name text, sealed bytea, created_at bigint,
    external_id text, event_types text, format text, retry text, rate_limit bigint, disabled boolean,
    disabled_reason text, held_until bigint, failing_since bigint
) LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    -- OFFSET 0 keeps each lookup a lookup by key.
    RETURN QUERY SELECT
        q.id, q.generation, q.tries, q.started_at,
        e.id, e.team_id, e.type, e.created_at, e.occurred_at, e.data, e.message, e.from_sql,
        d.id, d.id, d.team_id, d.kind, d.name, d.sealed, d.created_at, d.external_id, d.event_types, d.format, d.retry,
        d.rate_limit, d.disabled, d.disabled_reason, d.held_until, d.failing_since
    FROM unnest(ids) AS wanted (id)
    CROSS JOIN LATERAL (SELECT * FROM outhook.queue WHERE queue.id = wanted.id OFFSET 0) AS q
    CROSS JOIN LATERAL (SELECT * FROM outhook.events WHERE events.id = q.event_id OFFSET 0) AS e
    LEFT JOIN LATERAL (SELECT * FROM outhook.destinations WHERE destinations.id = q.destination_id OFFSET 0) AS d ON TRUE
    WHERE q.due_at <= now;
END $$;

-- Writes outcomes, unless the term is over. One with neither `retry_at` nor `failed_at` was delivered.
CREATE FUNCTION outhook.record(
    part bigint, term_number bigint, ids text[], generations bigint[], retry_ats bigint[], failed_ats bigint[],
    failures text[], attempt_ids text[], starts bigint[], durations bigint[], statuses bigint[], errors text[],
    shapes text[], signers text[], responses text[]
) RETURNS boolean LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    outcome record;
    delivered bigint;
    still_queued bigint := 0;
BEGIN
    -- The lock makes a successor wait for this commit.
    PERFORM FROM outhook.leases WHERE partition = part AND term = term_number AND expires_at > outhook.now() FOR KEY SHARE;
    IF NOT FOUND THEN
        RETURN FALSE;
    END IF;

    -- Failures go one by one; the successes, which are most, go together.
    FOR outcome IN
        SELECT o.* FROM unnest(ids, generations, retry_ats, failed_ats, failures) AS o (id, generation, retry_at, failed_at, failure)
        WHERE o.retry_at IS NOT NULL OR o.failed_at IS NOT NULL
    LOOP
        IF outcome.retry_at IS NOT NULL THEN
            UPDATE outhook.queue SET due_at = outcome.retry_at, tries = tries + 1, generation = generation + 1, parked = FALSE
            WHERE id = outcome.id AND generation = outcome.generation;
            CONTINUE WHEN NOT FOUND;
        ELSE
            DELETE FROM outhook.queue WHERE id = outcome.id AND generation = outcome.generation;
            CONTINUE WHEN NOT FOUND;
            UPDATE outhook.deliveries SET failed_at = outcome.failed_at, failure = outcome.failure WHERE id = outcome.id;
        END IF;
        still_queued := still_queued + 1;
    END LOOP;

    DELETE FROM outhook.queue
    WHERE id = ANY (ARRAY(
        SELECT id FROM unnest(ids, retry_ats, failed_ats) AS o (id, retry_at, failed_at) WHERE retry_at IS NULL AND failed_at IS NULL
    )) AND generation = generations[array_position(ids, id)];
    GET DIAGNOSTICS delivered = ROW_COUNT;
    IF delivered + still_queued < cardinality(ids) THEN
        -- With no queue row to lock, only this keeps an attempt from outliving a delivery that is being erased.
        PERFORM FROM outhook.deliveries WHERE id = ANY (ids) FOR KEY SHARE;
        -- A chore may have given up on one while its request was in flight.
        UPDATE outhook.deliveries SET failed_at = NULL, failure = NULL
        WHERE id = ANY (ARRAY(SELECT id FROM unnest(ids, statuses) AS o (id, status) WHERE status BETWEEN 200 AND 299))
            AND coalesce(failed_at, 0) != 0;
    END IF;

    INSERT INTO outhook.attempts (delivery_id, id, started_at, duration_ms, status, error, shape, signed_with, response)
    SELECT * FROM unnest(ids, attempt_ids, starts, durations, statuses, errors, shapes, signers, responses) AS a (delivery_id, id)
    WHERE a.id IS NOT NULL AND (SELECT TRUE FROM outhook.deliveries WHERE id = a.delivery_id)
    ON CONFLICT DO NOTHING;
    RETURN TRUE;
END $$;

REVOKE ALL ON ALL FUNCTIONS IN SCHEMA outhook FROM PUBLIC;
