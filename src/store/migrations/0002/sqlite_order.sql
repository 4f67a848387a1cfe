-- Ordered destinations. Other rows of the queue have no key, and so no place in this index.
ALTER TABLE outhook_queue ADD COLUMN order_key BIGINT;
ALTER TABLE outhook_queue ADD COLUMN ticket BIGINT;
CREATE INDEX outhook_queue_by_key ON outhook_queue (destination_id, order_key, due_at, ticket) WHERE order_key IS NOT NULL;

-- `ordered` was switched, and the backlog does not all show it yet.
ALTER TABLE outhook_destinations ADD COLUMN is_reordering BOOLEAN NOT NULL DEFAULT FALSE;
CREATE INDEX outhook_destinations_reordering ON outhook_destinations (id) WHERE is_reordering;
