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
    -- In place of REQUEST_TIMEOUT, as it was given, such as '5s'.
    ADD COLUMN timeout TEXT,
    -- Its secret is the one that an import gave it, so a later import may replace it.
    ADD COLUMN has_imported_secret BOOLEAN NOT NULL DEFAULT FALSE;

-- Something other than a notice has failed; and the destination's own team has had its notice of that.
ALTER TABLE outhook.troubles
    ADD COLUMN concerns_team BOOLEAN NOT NULL DEFAULT FALSE, ADD COLUMN team_was_told BOOLEAN NOT NULL DEFAULT FALSE;

-- A failed attempt's headers, as JSON. At most one of the two is set.
ALTER TABLE outhook.attempts ADD COLUMN headers TEXT, ADD COLUMN encrypted_headers BYTEA;

-- The test that the next pull gets, as JSON.
ALTER TABLE outhook.destinations ADD COLUMN waiting_test TEXT;

-- Only a copy that was never edited is known to be as the import left it.
UPDATE outhook.destinations
SET has_imported_secret = TRUE, disabled_through = CASE WHEN disabled AND disabled_reason IS NULL THEN 'import' END
WHERE updated_at = created_at AND id IN (SELECT id FROM outhook.former_ids);

-- Events that format 1 stored have no tickets, and first_format.rs gives them theirs.
UPDATE outhook.installation SET rows_format = 1 WHERE EXISTS (SELECT 1 FROM outhook.early_blocks WHERE starts_at > 0);
DROP TABLE outhook.early_blocks;

-- It stays only for a view or function of the application's that is bound to it.
DO $$ BEGIN
    DROP FUNCTION outhook.publish_unlabelled;
EXCEPTION WHEN dependent_objects_still_exist THEN NULL;
END $$;
