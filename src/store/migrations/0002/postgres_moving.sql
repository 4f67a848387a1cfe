-- For platforms that move from another service. The tables stay empty, and the columns NULL, for all others.

-- What an imported team or destination was called there. For a team, `id` is `team_id`.
CREATE TABLE outhook.former_ids (
    team_id TEXT COLLATE "C" NOT NULL,
    id TEXT COLLATE "C" NOT NULL,
    former_id TEXT COLLATE "C" NOT NULL UNIQUE,
    PRIMARY KEY (team_id, id)
);

-- The first reply to a request with an idempotency key, encrypted; NULL while that request runs.
CREATE TABLE outhook.replies (
    request_key TEXT COLLATE "C" PRIMARY KEY,
    team_id TEXT COLLATE "C",
    sealed BYTEA,
    expires_at BIGINT NOT NULL
);
CREATE INDEX outhook_replies_by_expiry ON outhook.replies (expires_at);

ALTER TABLE outhook.events
    -- The idempotency key of a publish that also had a dedupe key.
    ADD COLUMN request_key TEXT,
    -- Set when `data` is a JSON string that holds a body of this type.
    ADD COLUMN content_type TEXT;
