-- What was erased, deleted or cancelled stays so.

-- What teams were called that were deleted lately. A SQL publish does not make them again.
CREATE TABLE outhook_deleted_external_ids (
    external_id TEXT PRIMARY KEY,
    deleted_at BIGINT NOT NULL
) WITHOUT ROWID;
CREATE INDEX outhook_deleted_external_ids_by_age ON outhook_deleted_external_ids (deleted_at);
INSERT INTO outhook_deleted_external_ids
SELECT former, max(created_at) FROM (
    SELECT json_extract(changes, '$.external_id.from') AS former, created_at FROM outhook_audit
    WHERE team_id IS NULL AND action = 'team.deleted'
) WHERE former IS NOT NULL AND NOT EXISTS (SELECT 1 FROM outhook_teams WHERE external_id = former) GROUP BY former;

-- The operator cancelled it in bulk, so its event is replayed to no destination.
ALTER TABLE outhook_deliveries ADD COLUMN is_withdrawn BOOLEAN NOT NULL DEFAULT FALSE;
-- `team` if a member or a script cancelled it. A team recovers only those.
ALTER TABLE outhook_cancelled_deliveries ADD COLUMN cancelled_by TEXT NOT NULL DEFAULT 'operator';

-- The attempt that `error` is of. Only that has what a script said, which may quote the event.
ALTER TABLE outhook_latest_attempts ADD COLUMN delivery_id TEXT;
ALTER TABLE outhook_latest_attempts ADD COLUMN attempt_id TEXT;
UPDATE outhook_latest_attempts SET error = CASE error_code
    WHEN 'transformation_threw' THEN 'the transformation failed' ELSE 'the transformation''s result is not allowed'
END WHERE error_code IN ('transformation_threw', 'transformation_forbidden');

CREATE INDEX outhook_tokens_by_expiry ON outhook_tokens (expires_at) WHERE expires_at IS NOT NULL;

-- The operator's overrides of the installation's settings.
ALTER TABLE outhook_teams ADD COLUMN retain_for TEXT;
ALTER TABLE outhook_teams ADD COLUMN max_destinations BIGINT;
CREATE INDEX outhook_teams_with_own_retention ON outhook_teams (id) WHERE retain_for IS NOT NULL;
