-- Both are NULL in the first release's attempts.
ALTER TABLE outhook.attempts ADD COLUMN error_code TEXT, ADD COLUMN url_number BIGINT;

-- How often its URL has changed.
ALTER TABLE outhook.destinations ADD COLUMN url_number BIGINT NOT NULL DEFAULT 0;

-- URLs that destinations no longer have, for as long as an attempt may name one.
CREATE TABLE outhook.past_urls (
    destination_id TEXT COLLATE "C" NOT NULL,
    number BIGINT NOT NULL,
    team_id TEXT COLLATE "C" NOT NULL,
    -- Only events with a lower ID can have been sent there.
    events_before TEXT COLLATE "C" NOT NULL,
    sealed_url BYTEA NOT NULL,
    PRIMARY KEY (destination_id, number)
);
CREATE INDEX outhook_past_urls_by_age ON outhook.past_urls (events_before);
CREATE INDEX outhook_past_urls_by_team ON outhook.past_urls (team_id, events_before);

ALTER TABLE outhook.destinations ADD COLUMN transformation TEXT, ADD COLUMN disabled_transformation TEXT;

-- NULL unless a script changed the request.
ALTER TABLE outhook.attempts ADD COLUMN request_digest BIGINT;

-- The URL and the body are NULL where the script left them alone.
CREATE TABLE outhook.transformed_requests (
    delivery_id TEXT COLLATE "C" NOT NULL,
    request_digest BIGINT NOT NULL,
    method TEXT NOT NULL,
    sealed_url BYTEA,
    body BYTEA,
    PRIMARY KEY (delivery_id, request_digest)
);
