-- Tables. Applications open this schema with their own SQLite, so nothing here may be newer than 3.40.

-- The format that the stored rows are in. What needs the key or walks a large table is in upgrade.rs, which raises it.
-- That step also empties the columns `transformation` and `disabled_transformation`, for good.
ALTER TABLE outhook_installation ADD COLUMN rows_format BIGINT NOT NULL DEFAULT 2;

-- The upgrade moves `body` here.
ALTER TABLE outhook_transformed_requests ADD COLUMN sealed_body BLOB;
