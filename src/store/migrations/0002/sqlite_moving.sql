-- For platforms that move from another service. The tables stay empty, and the columns NULL, for all others.

-- What an imported team or destination was called there. For a team, `id` is `team_id`.
CREATE TABLE outhook_former_ids (
    team_id TEXT NOT NULL,
    id TEXT NOT NULL,
    former_id TEXT NOT NULL UNIQUE,
    PRIMARY KEY (team_id, id)
) WITHOUT ROWID;

-- The first reply to a request with an idempotency key, encrypted; NULL while that request runs.
CREATE TABLE outhook_replies (
    request_key TEXT PRIMARY KEY,
    team_id TEXT,
    sealed BLOB,
    expires_at BIGINT NOT NULL
);
CREATE INDEX outhook_replies_by_expiry ON outhook_replies (expires_at);

-- The idempotency key of a publish that also had a dedupe key.
ALTER TABLE outhook_events ADD COLUMN request_key TEXT;
-- Set when `data` is a JSON string that holds a body of this type.
ALTER TABLE outhook_events ADD COLUMN content_type TEXT;
