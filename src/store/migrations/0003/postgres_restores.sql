-- Each time that the database was held after a restore. Time held does not count towards expiry, so a row stays.
CREATE TABLE outhook.holds (
    began_at BIGINT PRIMARY KEY,
    ends_at BIGINT NOT NULL,
    data_as_of BIGINT
);

-- One row that names its own table and transaction, which no dump brings back; see `store/restores.rs`.
-- It has no key, so that pg_repack leaves it alone.
CREATE TABLE outhook.origin (noted TEXT NOT NULL);
ALTER TABLE outhook.origin REPLICA IDENTITY FULL;
