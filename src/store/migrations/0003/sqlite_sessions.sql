-- The hash of the mark that one browser's frames share, so that the next person there can end their sessions.
ALTER TABLE outhook_sessions ADD COLUMN browser BLOB;
CREATE INDEX outhook_sessions_by_browser ON outhook_sessions (browser) WHERE browser IS NOT NULL;

-- Only staff's links and sessions have these, and they have no account.
ALTER TABLE outhook_sessions ADD COLUMN id TEXT;
ALTER TABLE outhook_sessions ADD COLUMN staff_email TEXT;
ALTER TABLE outhook_sessions ADD COLUMN staff_role TEXT;
ALTER TABLE outhook_sessions ADD COLUMN created_at BIGINT;
CREATE INDEX outhook_sessions_of_staff ON outhook_sessions (id) WHERE id IS NOT NULL;

-- Of a key, and to the hour.
ALTER TABLE outhook_tokens ADD COLUMN last_used_at BIGINT;
