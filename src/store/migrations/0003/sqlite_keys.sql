-- Each secret key that something was encrypted under, or that was retired. The keys themselves are never stored.
CREATE TABLE outhook_secret_keys (
    fingerprint TEXT PRIMARY KEY,
    -- Stored rows may be under it, so no process starts without it.
    is_needed BOOLEAN NOT NULL,
    -- Nothing more may be encrypted under it.
    is_retired BOOLEAN NOT NULL
) WITHOUT ROWID;
