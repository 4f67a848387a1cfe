-- The bus or stream, and the region for a host that names none.
ALTER TABLE outhook.destinations ADD COLUMN target_name TEXT;
ALTER TABLE outhook.destinations ADD COLUMN region TEXT;
