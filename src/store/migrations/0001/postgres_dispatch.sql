-- Leadership and the queue.

-- Processes that have been heard from lately. Times here are on the database's clock.
CREATE TABLE outhook.nodes (
    name TEXT COLLATE "C" PRIMARY KEY,
    expires_at BIGINT NOT NULL
);

-- A row is never deleted, so that a partition's term only ever grows.
CREATE TABLE outhook.leases (
    partition BIGINT PRIMARY KEY,
    node TEXT COLLATE "C" NOT NULL,
    term BIGINT NOT NULL,
    expires_at BIGINT NOT NULL
);

REVOKE ALL ON ALL FUNCTIONS IN SCHEMA outhook FROM PUBLIC;
