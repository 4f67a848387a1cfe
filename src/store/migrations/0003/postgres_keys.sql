-- Each secret key that something was encrypted under, or that was retired. The keys themselves are never stored.
CREATE TABLE outhook.secret_keys (
    fingerprint TEXT COLLATE "C" PRIMARY KEY,
    -- Stored rows may be under it, so no process starts without it.
    is_needed BOOLEAN NOT NULL,
    -- Nothing more may be encrypted under it.
    is_retired BOOLEAN NOT NULL
);
