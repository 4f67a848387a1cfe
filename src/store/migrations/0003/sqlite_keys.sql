-- Each secret key that something was encrypted under, or that was retired. The keys themselves are never stored.
CREATE TABLE outhook_secret_keys (
    fingerprint TEXT PRIMARY KEY,
    -- Stored rows may be under it, so no process starts without it.
    is_needed BOOLEAN NOT NULL,
    -- Nothing more may be encrypted under it.
    is_retired BOOLEAN NOT NULL
) WITHOUT ROWID;

-- Payloads under a key for each team. A row whose `encrypted` columns are set looks erased in its others.
ALTER TABLE outhook_teams ADD COLUMN payload_key BLOB;
ALTER TABLE outhook_teams ADD COLUMN payload_key_id BIGINT;
ALTER TABLE outhook_events ADD COLUMN encrypted BLOB;
ALTER TABLE outhook_attempts ADD COLUMN encrypted_error BLOB;
ALTER TABLE outhook_attempts ADD COLUMN encrypted_response BLOB;
ALTER TABLE outhook_transformed_requests ADD COLUMN encrypted_url BLOB;
ALTER TABLE outhook_transformed_requests ADD COLUMN encrypted_body BLOB;

-- The setting that a server noted last, from when stored rows are to follow it, and how many tables have yet to.
ALTER TABLE outhook_installation ADD COLUMN encrypts_payloads BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE outhook_installation ADD COLUMN switch_at BIGINT NOT NULL DEFAULT 0;
ALTER TABLE outhook_installation ADD COLUMN tables_to_switch BIGINT NOT NULL DEFAULT 0;

DROP VIEW outhook_published;
CREATE VIEW outhook_published AS
SELECT
    event.id, event.team_id, team.external_id AS team_external_id, event.type AS event_type,
    CASE WHEN event.encrypted IS NULL THEN event.data END AS data, event.dedupe_key, event.message,
    strftime('%Y-%m-%dT%H:%M:%fZ', event.occurred_at / 1000.0, 'unixepoch') AS occurred_at,
    strftime('%Y-%m-%dT%H:%M:%fZ', event.created_at / 1000.0, 'unixepoch') AS created_at,
    event.channels, event.tags, event.ordering_key,
    coalesce(event.ticket, event.created_at - 253402300800000) AS position
FROM outhook_events AS event JOIN outhook_teams AS team ON team.id = event.team_id;
