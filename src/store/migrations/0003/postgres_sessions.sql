-- The hash of the mark that one browser's frames share, so that the next person there can end their sessions.
ALTER TABLE outhook.sessions ADD COLUMN browser BYTEA;
CREATE INDEX outhook_sessions_by_browser ON outhook.sessions (browser) WHERE browser IS NOT NULL;
