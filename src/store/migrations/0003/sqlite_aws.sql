-- The bus or stream, and the region for a host that names none.
ALTER TABLE outhook_destinations ADD COLUMN target_name TEXT;
ALTER TABLE outhook_destinations ADD COLUMN region TEXT;
