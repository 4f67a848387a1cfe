-- What was erased, deleted or cancelled stays so.

-- What teams were called that were deleted lately. A SQL publish does not make them again.
CREATE TABLE outhook.deleted_external_ids (
    external_id TEXT COLLATE "C" PRIMARY KEY,
    deleted_at BIGINT NOT NULL
);
CREATE INDEX outhook_deleted_external_ids_by_age ON outhook.deleted_external_ids (deleted_at);
INSERT INTO outhook.deleted_external_ids
SELECT former, max(created_at) FROM (
    SELECT changes::json -> 'external_id' ->> 'from' AS former, created_at FROM outhook.audit
    WHERE team_id IS NULL AND action = 'team.deleted' OFFSET 0
) AS deleted
WHERE former IS NOT NULL AND NOT EXISTS (SELECT FROM outhook.teams WHERE external_id = former COLLATE "C") GROUP BY former;

-- The operator cancelled it in bulk, so its event is replayed to no destination.
ALTER TABLE outhook.deliveries ADD COLUMN is_withdrawn BOOLEAN NOT NULL DEFAULT FALSE;
-- `team` if a member or a script cancelled it. A team recovers only those.
ALTER TABLE outhook.cancelled_deliveries ADD COLUMN cancelled_by TEXT NOT NULL DEFAULT 'operator';

-- The attempt that `error` is of. Only that has what a script said, which may quote the event.
ALTER TABLE outhook.latest_attempts ADD COLUMN delivery_id TEXT COLLATE "C", ADD COLUMN attempt_id TEXT COLLATE "C";
UPDATE outhook.latest_attempts SET error = CASE error_code
    WHEN 'transformation_threw' THEN 'the transformation failed' ELSE 'the transformation''s result is not allowed'
END WHERE error_code IN ('transformation_threw', 'transformation_forbidden');

CREATE INDEX outhook_tokens_by_expiry ON outhook.tokens (expires_at) WHERE expires_at IS NOT NULL;

-- The operator's overrides of the installation's settings.
ALTER TABLE outhook.teams ADD COLUMN retain_for TEXT, ADD COLUMN max_destinations BIGINT;
CREATE INDEX outhook_teams_with_own_retention ON outhook.teams (id) WHERE retain_for IS NOT NULL;
