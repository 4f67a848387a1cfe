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

-- Only a copy that was never edited is known to be as the import left it.
UPDATE outhook_destinations
SET has_imported_secret = TRUE, disabled_through = CASE WHEN disabled AND disabled_reason IS NULL THEN 'import' END
WHERE updated_at = created_at AND id IN (SELECT id FROM outhook_former_ids);

DROP TRIGGER outhook_accept;
CREATE TRIGGER outhook_accept INSTEAD OF INSERT ON outhook_accept
BEGIN
    INSERT INTO outhook_inbox (team_key, team_id, event_id, bytes, accepted_at, recipients, from_sql, traceparent)
    SELECT
        substr(NEW.team_id, 9), NEW.team_id, NEW.id,
        length(CAST(NEW.data AS BLOB)) + coalesce(length(CAST(NEW.message AS BLOB)), 0),
        NEW.created_at, coalesce(group_concat(destination.id, ' '), ''), TRUE, NEW.traceparent
    FROM outhook_destinations AS destination
    WHERE destination.team_id = NEW.team_id AND destination.disabled_through IS NULL AND (
        destination.event_types IS NULL
        OR EXISTS (SELECT 1 FROM json_each(destination.event_types) WHERE NEW.type GLOB value)
    ) AND (
        destination.channels IS NULL OR EXISTS (
            SELECT 1 FROM json_each(destination.channels) AS wanted, json_each(NEW.channels) AS given
            WHERE wanted.value = given.value
        )
    );

    INSERT INTO outhook_events (
        id, team_id, type, dedupe_key, created_at, occurred_at, from_sql, message, data,
        ticket, channels, tags, ordering_key, traceparent
    ) VALUES (
        NEW.id, NEW.team_id, NEW.type, NEW.dedupe_key, NEW.created_at, NEW.occurred_at, TRUE, NEW.message, NEW.data,
        last_insert_rowid(), NEW.channels, NEW.tags, NEW.ordering_key, NEW.traceparent
    );
END;

-- Events that format 1 stored have no tickets, and first_format.rs gives them theirs.
UPDATE outhook_installation SET rows_format = 1 WHERE EXISTS (SELECT 1 FROM outhook_early_blocks WHERE starts_at > 0);
DROP TABLE outhook_early_blocks;
