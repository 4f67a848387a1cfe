-- A delivery with a row here is cancelled. As a column of `deliveries` this would need an index over that large table,
-- and cancelling would rewrite its rows.
CREATE TABLE outhook.cancelled_deliveries (
    id TEXT COLLATE "C" PRIMARY KEY,
    team_id TEXT COLLATE "C" NOT NULL,
    destination_id TEXT COLLATE "C" NOT NULL
);
-- The condition is always true. It keeps the index from statements that look a delivery up by its ID.
CREATE INDEX outhook_cancelled_by_team ON outhook.cancelled_deliveries (team_id, id, destination_id) WHERE team_id IS NOT NULL;

-- A row stays after its end, since a delivery has been free to go only from then.
CREATE TABLE outhook.suspensions (
    -- A team's ID, or 'all'.
    scope TEXT COLLATE "C" PRIMARY KEY,
    created_at BIGINT NOT NULL,
    ends_at BIGINT NOT NULL
);
-- Rises with every change to them, so that a process reads them again only then.
ALTER TABLE outhook.installation ADD COLUMN suspensions_version BIGINT NOT NULL DEFAULT 0;

-- Where a team's history has a destination, type, channel or tag; see `store/history/summaries.rs`.
CREATE TABLE outhook.summaries (
    block BIGINT NOT NULL,
    team_id TEXT COLLATE "C" NOT NULL,
    subject TEXT COLLATE "C" NOT NULL,
    count BIGINT NOT NULL,
    first_at BIGINT NOT NULL,
    last_at BIGINT NOT NULL,
    -- A destination's latest success among the deliveries that never entered the queue, or 0.
    succeeded_at BIGINT NOT NULL,
    PRIMARY KEY (block, team_id, subject)
) WITH (fillfactor = 70);

-- Events from before this migration have no ticket. A chore cuts them into blocks by time, newest first, counting down
-- from the row made here.
CREATE TABLE outhook.early_blocks (
    starts_at BIGINT PRIMARY KEY,
    block BIGINT NOT NULL
);
INSERT INTO outhook.early_blocks VALUES (coalesce((SELECT created_at + 1 FROM outhook.events ORDER BY id DESC LIMIT 1), 0), 0);

-- A destination's latest error, and its latest success among the deliveries that were queued, or 0.
CREATE TABLE outhook.latest_attempts (
    destination_id TEXT COLLATE "C" PRIMARY KEY,
    succeeded_at BIGINT NOT NULL,
    error TEXT,
    error_code TEXT,
    status BIGINT
) WITH (fillfactor = 70);
