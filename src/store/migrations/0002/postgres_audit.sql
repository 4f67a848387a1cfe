-- The audit log.
CREATE TABLE outhook.audit (
    id TEXT COLLATE "C" PRIMARY KEY,
    -- NULL for what belongs to no team, or has to outlive it.
    team_id TEXT COLLATE "C",
    actor TEXT NOT NULL,
    actor_kind TEXT NOT NULL,
    action TEXT NOT NULL,
    target TEXT COLLATE "C",
    target_name TEXT,
    created_at BIGINT NOT NULL,
    -- About what the row takes.
    bytes BIGINT NOT NULL,
    -- JSON objects.
    details TEXT NOT NULL,
    changes TEXT NOT NULL
);
CREATE INDEX outhook_audit_by_team ON outhook.audit (team_id, id);
CREATE INDEX outhook_audit_by_target ON outhook.audit (target, id);
CREATE INDEX outhook_audit_by_accounts ON outhook.audit (team_id, id, actor, bytes) WHERE actor_kind = 'account';
