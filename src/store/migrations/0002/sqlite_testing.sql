-- For an application's tests.

ALTER TABLE outhook_installation ADD COLUMN is_for_tests BOOLEAN NOT NULL DEFAULT FALSE;

-- A procedure, as SQLite spells one: deletes every event, with its deliveries.
-- It refuses once Outhook has opened the database, which leaves a key check there.
CREATE VIEW outhook_clear_published (unused) AS SELECT NULL WHERE FALSE;

CREATE TRIGGER outhook_clear_published INSTEAD OF INSERT ON outhook_clear_published
BEGIN
    SELECT RAISE(ABORT, 'outhook: Outhook has run on this database; if it is only for tests, run: outhook migrate --for-tests')
    FROM outhook_installation WHERE key_check IS NOT NULL AND NOT is_for_tests;
    DELETE FROM outhook_events;
    DELETE FROM outhook_team_events;
    DELETE FROM outhook_inbox WHERE event_id IS NOT NULL;
    DELETE FROM outhook_deliveries;
    DELETE FROM outhook_queue;
    DELETE FROM outhook_attempts;
    DELETE FROM outhook_cancelled_deliveries;
    DELETE FROM outhook_transformed_requests;
    DELETE FROM outhook_summaries;
END;
