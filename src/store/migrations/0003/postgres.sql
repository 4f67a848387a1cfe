-- Tables. These run before the publishing functions.

-- First, and in a publish's own order, so that one waits before it holds any lock that this migration needs.
LOCK TABLE outhook.teams, outhook.events;

-- The format that the stored rows are in. What needs the key or walks a large table is in upgrade.rs, which raises it.
-- That step also empties the columns `transformation` and `disabled_transformation`, for good.
ALTER TABLE outhook.installation ADD COLUMN rows_format BIGINT NOT NULL DEFAULT 2;

-- The upgrade moves `body` here.
ALTER TABLE outhook.transformed_requests ADD COLUMN sealed_body BYTEA;
