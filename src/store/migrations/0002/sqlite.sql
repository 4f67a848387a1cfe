-- Tables. Applications open this schema with their own SQLite, so nothing here may be newer than 3.40.

-- The budget that a change of currency cleared, until the team saves another.
ALTER TABLE outhook_billing ADD COLUMN cleared_budget_minor BIGINT;
ALTER TABLE outhook_billing ADD COLUMN cleared_budget_currency TEXT;
