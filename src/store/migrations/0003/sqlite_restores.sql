-- Each time that the database was held after a restore. Time held does not count towards expiry, so a row stays.
CREATE TABLE outhook_holds (
    began_at BIGINT PRIMARY KEY,
    ends_at BIGINT NOT NULL,
    data_as_of BIGINT
) WITHOUT ROWID;

-- Set only in a copy that `outhook backup` made, until Outhook first opens it.
ALTER TABLE outhook_installation ADD COLUMN backed_up_at BIGINT;
