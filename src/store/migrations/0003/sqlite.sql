-- Tables. Applications open this schema with their own SQLite, so nothing here may be newer than 3.40.

-- The format that the stored rows are in. What needs the key or walks a large table is in upgrade.rs, which raises it.
-- That step also empties the columns `transformation` and `disabled_transformation`, for good.
ALTER TABLE outhook_installation ADD COLUMN rows_format BIGINT NOT NULL DEFAULT 2;

-- The upgrade moves `body` here.
ALTER TABLE outhook_transformed_requests ADD COLUMN sealed_body BLOB;

-- 'svix_api' or 'import' while it is disabled as in Svix, where no message waits for it.
ALTER TABLE outhook_destinations ADD COLUMN disabled_through TEXT;
-- Its secret is the one that an import gave it, so a later import may replace it.
ALTER TABLE outhook_destinations ADD COLUMN has_imported_secret BOOLEAN NOT NULL DEFAULT FALSE;

-- In place of REQUEST_TIMEOUT, as it was given, such as '5s'.
ALTER TABLE outhook_destinations ADD COLUMN timeout TEXT;

-- Something other than a notice has failed; and the destination's own team has had its notice of that.
ALTER TABLE outhook_troubles ADD COLUMN concerns_team BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE outhook_troubles ADD COLUMN team_was_told BOOLEAN NOT NULL DEFAULT FALSE;

-- A failed attempt's headers, as JSON. At most one of the two is set.
ALTER TABLE outhook_attempts ADD COLUMN headers TEXT;
ALTER TABLE outhook_attempts ADD COLUMN encrypted_headers BLOB;

-- The test that the next pull gets, as JSON.
ALTER TABLE outhook_destinations ADD COLUMN waiting_test TEXT;

-- Only a copy that was never edited is known to be as the import left it.
UPDATE outhook_destinations
SET has_imported_secret = TRUE, disabled_through = CASE WHEN disabled AND disabled_reason IS NULL THEN 'import' END
WHERE updated_at = created_at AND id IN (SELECT id FROM outhook_former_ids);

-- Events that format 1 stored have no tickets, and first_format.rs gives them theirs.
UPDATE outhook_installation SET rows_format = 1 WHERE EXISTS (SELECT 1 FROM outhook_early_blocks WHERE starts_at > 0);
DROP TABLE outhook_early_blocks;
