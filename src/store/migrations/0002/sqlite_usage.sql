-- Usage records are deleted once they are old.

-- When the record was reported or occurred, whichever is later. 0 stands for `outhook_installation.usage_dated_at`.
ALTER TABLE outhook_usage ADD COLUMN kept_from BIGINT NOT NULL DEFAULT 0;
CREATE INDEX outhook_usage_by_age ON outhook_usage (kept_from);

-- The time of this migration.
ALTER TABLE outhook_installation ADD COLUMN usage_dated_at BIGINT NOT NULL DEFAULT 0;
UPDATE outhook_installation SET usage_dated_at = strftime('%s', 'now') * 1000;
