-- Ordered destinations. Other rows of the queue have no key, and so no place in this index.
ALTER TABLE outhook.queue ADD COLUMN order_key BIGINT, ADD COLUMN ticket BIGINT;
CREATE INDEX outhook_queue_by_key ON outhook.queue (destination_id, order_key, due_at, ticket) WHERE order_key IS NOT NULL;

-- `ordered` was switched, and the backlog does not all show it yet.
ALTER TABLE outhook.destinations ADD COLUMN is_reordering BOOLEAN NOT NULL DEFAULT FALSE;
CREATE INDEX outhook_destinations_reordering ON outhook.destinations (id) WHERE is_reordering;

-- The first few deliveries of each key.
CREATE FUNCTION outhook.queued_by_key(destinations text[], keys bigint[], counts bigint[])
RETURNS SETOF outhook.queue LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN QUERY SELECT found.* FROM unnest(destinations, keys, counts) AS given (destination, key, most), LATERAL (
        SELECT * FROM outhook.queue WHERE destination_id = destination AND order_key = key ORDER BY due_at, ticket LIMIT most
    ) AS found;
END $$;
REVOKE ALL ON FUNCTION outhook.queued_by_key FROM PUBLIC;
