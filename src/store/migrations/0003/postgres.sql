-- Tables. These run before the publishing functions.

-- First, and in a publish's own order, so that one waits before it holds any lock that this migration needs.
LOCK TABLE outhook.teams, outhook.events;

-- The format that the stored rows are in. What needs the key or walks a large table is in upgrade.rs, which raises it.
-- That step also empties the columns `transformation` and `disabled_transformation`, for good.
ALTER TABLE outhook.installation ADD COLUMN rows_format BIGINT NOT NULL DEFAULT 2;

-- The upgrade moves `body` here.
ALTER TABLE outhook.transformed_requests ADD COLUMN sealed_body BYTEA;

ALTER TABLE outhook.destinations
    -- 'svix_api' or 'import' while it is disabled as in Svix, where no message waits for it.
    ADD COLUMN disabled_through TEXT,
    -- Its secret is the one that an import gave it, so a later import may replace it.
    ADD COLUMN has_imported_secret BOOLEAN NOT NULL DEFAULT FALSE;

-- Only a copy that was never edited is known to be as the import left it.
UPDATE outhook.destinations
SET has_imported_secret = TRUE, disabled_through = CASE WHEN disabled AND disabled_reason IS NULL THEN 'import' END
WHERE updated_at = created_at AND id IN (SELECT id FROM outhook.former_ids);

-- One row: the destinations that want an event, and their versions in the same order. It is planned into its callers.
-- A channel's name has no character that JSON escapes, so the lists are split as text, which needs no subplan.
CREATE OR REPLACE FUNCTION outhook.recipients(team text, event_type text, event_channels text)
RETURNS TABLE (ids text, versions text) LANGUAGE sql STABLE AS $$
    SELECT coalesce(string_agg(id, ' '), ''), coalesce(string_agg(version::text, ' '), '')
    FROM outhook.destinations WHERE team_id = team AND disabled_through IS NULL AND (event_types IS NULL OR EXISTS (
        SELECT FROM json_array_elements_text(event_types::json) AS pattern
        WHERE pattern = event_type OR right(pattern, 1) = '*' AND starts_with(event_type, left(pattern, -1))
    )) AND (
        channels IS NULL
        OR string_to_array(btrim(channels, '["]'), '","') && string_to_array(btrim(event_channels, '["]'), '","')
    )
$$;

-- Events that format 1 stored have no tickets, and first_format.rs gives them theirs.
UPDATE outhook.installation SET rows_format = 1 WHERE EXISTS (SELECT 1 FROM outhook.early_blocks WHERE starts_at > 0);
DROP TABLE outhook.early_blocks;

-- It stays only for a view or function of the application's that is bound to it.
DO $$ BEGIN
    DROP FUNCTION outhook.publish_unlabelled;
EXCEPTION WHEN dependent_objects_still_exist THEN NULL;
END $$;
