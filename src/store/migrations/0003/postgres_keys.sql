-- Each secret key that something was encrypted under, or that was retired. The keys themselves are never stored.
CREATE TABLE outhook.secret_keys (
    fingerprint TEXT COLLATE "C" PRIMARY KEY,
    -- Stored rows may be under it, so no process starts without it.
    is_needed BOOLEAN NOT NULL,
    -- Nothing more may be encrypted under it.
    is_retired BOOLEAN NOT NULL
);

-- Payloads under a key for each team. A row whose `encrypted` columns are set looks erased in its others.
ALTER TABLE outhook.teams ADD COLUMN payload_key BYTEA;
ALTER TABLE outhook.teams ADD COLUMN payload_key_id BIGINT;
ALTER TABLE outhook.events ADD COLUMN encrypted BYTEA;
-- It cannot be compressed.
ALTER TABLE outhook.events ALTER encrypted SET STORAGE EXTERNAL;
ALTER TABLE outhook.attempts ADD COLUMN encrypted_error BYTEA;
ALTER TABLE outhook.attempts ADD COLUMN encrypted_response BYTEA;
ALTER TABLE outhook.transformed_requests ADD COLUMN encrypted_url BYTEA;
ALTER TABLE outhook.transformed_requests ADD COLUMN encrypted_body BYTEA;

-- The setting that a server noted last, from when stored rows are to follow it, and how many tables have yet to.
ALTER TABLE outhook.installation ADD COLUMN encrypts_payloads BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE outhook.installation ADD COLUMN switch_at BIGINT NOT NULL DEFAULT 0;
ALTER TABLE outhook.installation ADD COLUMN tables_to_switch BIGINT NOT NULL DEFAULT 0;

CREATE OR REPLACE VIEW outhook.published AS
SELECT
    event.id, event.team_id, team.external_id AS team_external_id, event.type AS event_type,
    CASE WHEN event.encrypted IS NULL THEN event.data END AS data, event.dedupe_key, event.message,
    to_timestamp(event.occurred_at / 1000.0) AS occurred_at, to_timestamp(event.created_at / 1000.0) AS created_at,
    nullif(ARRAY(SELECT json_array_elements_text(event.channels::json)), '{}') AS channels,
    nullif(ARRAY(SELECT json_array_elements_text(event.tags::json)), '{}') AS tags,
    event.ordering_key, coalesce(event.ticket, event.created_at - 253402300800000) AS position
FROM outhook.events AS event JOIN outhook.teams AS team ON team.id = event.team_id;
