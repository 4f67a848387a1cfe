-- For an application's tests.

ALTER TABLE outhook.installation ADD COLUMN is_for_tests BOOLEAN NOT NULL DEFAULT FALSE;

-- Deletes every event, with its deliveries. Rights alone would not protect a production database, as the application
-- may own the schema. So it refuses once Outhook has opened the database, which leaves a key check there.
CREATE FUNCTION outhook.clear_published() RETURNS void LANGUAGE plpgsql
SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF EXISTS (SELECT FROM outhook.installation WHERE key_check IS NOT NULL AND NOT is_for_tests) THEN
        RAISE object_not_in_prerequisite_state USING MESSAGE =
            'outhook: Outhook has run on this database; if it is only for tests, run: outhook migrate --for-tests';
    END IF;
    -- What this transaction has published would otherwise reach the inbox at its commit.
    SET CONSTRAINTS outhook.fan_out IMMEDIATE;
    SET CONSTRAINTS outhook.fan_out DEFERRED;
    DELETE FROM outhook.events;
    DELETE FROM outhook.inbox WHERE event_id IS NOT NULL;
    DELETE FROM outhook.deliveries;
    DELETE FROM outhook.queue;
    DELETE FROM outhook.attempts;
    DELETE FROM outhook.cancelled_deliveries;
    DELETE FROM outhook.transformed_requests;
    DELETE FROM outhook.summaries;
END $$;
REVOKE ALL ON FUNCTION outhook.clear_published FROM PUBLIC;
