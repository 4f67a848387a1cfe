-- One round of the election for one process; see `Candidate::stand`. Its leases end when its node row does, and most
-- rounds write nothing. It waits for no other process's lock, since that one may have gone silent: what is locked is
-- left for a later round.
CREATE OR REPLACE FUNCTION outhook.stand_for_election(
    me text, lease bigint, wanted_partitions bigint, held_partitions bigint[], held_terms bigint[], wants_more boolean
) RETURNS TABLE (partition bigint, partitions bigint, term bigint, remaining bigint, is_surplus boolean)
LANGUAGE plpgsql SET jit = off AS $$
#variable_conflict use_column
DECLARE
    may_take boolean := wants_more AND pg_try_advisory_xact_lock(8040804080408041);
    now bigint := outhook.now();
    until bigint;
    total bigint;
    nodes bigint;
    mine bigint;
    others_lack bigint;
    free bigint[];
    share bigint;
BEGIN
    UPDATE outhook.leases SET expires_at = 0 WHERE node = me AND expires_at > now
        AND (partition, term) NOT IN (SELECT * FROM unnest(held_partitions, held_terms));

    SELECT expires_at INTO until FROM outhook.nodes WHERE name = me;
    IF coalesce(until, 0) NOT BETWEEN now + lease * 4 / 5 AND now + lease THEN
        until := now + lease;
        DELETE FROM outhook.nodes
        WHERE name IN (SELECT name FROM outhook.nodes WHERE expires_at <= now FOR UPDATE SKIP LOCKED);
        INSERT INTO outhook.nodes VALUES (me, until) ON CONFLICT (name) DO UPDATE SET expires_at = until;
        UPDATE outhook.leases SET expires_at = until WHERE node = me AND expires_at > now;
    END IF;

    UPDATE outhook.installation SET partitions = wanted_partitions
    WHERE partitions != wanted_partitions AND may_take AND NOT EXISTS (SELECT FROM outhook.leases WHERE expires_at > now);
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

    IF may_take AND mine < share THEN
        -- A lease stays locked while its last holder is writing.
        INSERT INTO outhook.leases AS old
        SELECT number, me, 1, until FROM unnest(free) AS number
        WHERE NOT EXISTS (SELECT FROM outhook.leases WHERE partition = number)
            OR EXISTS (SELECT FROM outhook.leases WHERE partition = number AND expires_at <= now FOR UPDATE SKIP LOCKED)
        LIMIT share - mine
        ON CONFLICT (partition) DO UPDATE SET node = me, term = old.term + 1, expires_at = until;
    END IF;
    RETURN QUERY SELECT partition, total, term, expires_at - now, row_number() OVER (ORDER BY partition) > share
    FROM outhook.leases WHERE node = me AND expires_at > now;
END $$;
