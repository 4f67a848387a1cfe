-- Tables. These run before the publishing functions.

-- Under a publication for all tables, PostgreSQL refuses to update a table that has neither a key nor this.
ALTER TABLE outhook.installation REPLICA IDENTITY FULL;

-- The budget that a change of currency cleared, until the team saves another.
ALTER TABLE outhook.billing ADD COLUMN cleared_budget_minor BIGINT, ADD COLUMN cleared_budget_currency TEXT;
