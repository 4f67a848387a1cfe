-- Usage records are deleted once they are old. This runs before publishing is locked, as the index takes a while.

-- When the record was reported or occurred, whichever is later. 0 stands for `installation.usage_dated_at`.
ALTER TABLE outhook.usage ADD COLUMN kept_from BIGINT NOT NULL DEFAULT 0;
CREATE INDEX outhook_usage_by_age ON outhook.usage (kept_from);

-- The time of this migration.
ALTER TABLE outhook.installation ADD COLUMN usage_dated_at BIGINT NOT NULL DEFAULT extract(epoch FROM now()) * 1000;
