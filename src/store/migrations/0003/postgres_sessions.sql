-- The hash of the mark that one browser's frames share, so that the next person there can end their sessions.
ALTER TABLE outhook.sessions ADD COLUMN browser BYTEA;
CREATE INDEX outhook_sessions_by_browser ON outhook.sessions (browser) WHERE browser IS NOT NULL;

-- Only staff's links and sessions have these, and they have no account.
ALTER TABLE outhook.sessions ADD COLUMN id TEXT COLLATE "C";
ALTER TABLE outhook.sessions ADD COLUMN staff_email TEXT;
ALTER TABLE outhook.sessions ADD COLUMN staff_role TEXT;
ALTER TABLE outhook.sessions ADD COLUMN created_at BIGINT;
CREATE INDEX outhook_sessions_of_staff ON outhook.sessions (id) WHERE id IS NOT NULL;

-- Of a key, and to the hour.
ALTER TABLE outhook.tokens ADD COLUMN last_used_at BIGINT;
