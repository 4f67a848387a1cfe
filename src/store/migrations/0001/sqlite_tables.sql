-- Times are Unix milliseconds. There are no foreign keys: a SQLite publisher's connection does not
-- enforce them, and on PostgreSQL they would lock parent rows in the application's transactions.

CREATE TABLE outhook_migrations (
    version BIGINT PRIMARY KEY,
    -- A release whose newest migration is at least this one can still run here.
    compatible_from BIGINT NOT NULL
);

CREATE TABLE outhook_installation (
    -- A known text, sealed with the secret key, by which a wrong key is noticed at start.
    key_check BLOB,
    partitions BIGINT NOT NULL
);
INSERT INTO outhook_installation (partitions) VALUES (1);

CREATE TABLE outhook_teams (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    external_id TEXT UNIQUE,
    created_at BIGINT NOT NULL,
    -- A deleted team gives up its external ID at once, and stays until its data is erased.
    deleted_at BIGINT
) WITHOUT ROWID;
CREATE INDEX outhook_teams_deleted ON outhook_teams (deleted_at) WHERE deleted_at IS NOT NULL;
INSERT INTO outhook_teams (id, name, external_id, created_at) VALUES ('0000000000000000000000', 'Outhook', 'outhook', 0);

CREATE TABLE outhook_accounts (
    id TEXT PRIMARY KEY,
    email TEXT NOT NULL UNIQUE,
    verified BOOLEAN NOT NULL,
    created_at BIGINT NOT NULL
) WITHOUT ROWID;

CREATE TABLE outhook_members (
    -- Orders a team's members by when they joined.
    id TEXT NOT NULL,
    team_id TEXT NOT NULL,
    account_id TEXT NOT NULL,
    role TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    PRIMARY KEY (team_id, account_id)
) WITHOUT ROWID;
CREATE INDEX outhook_members_by_team ON outhook_members (team_id, id);
CREATE INDEX outhook_members_by_account ON outhook_members (account_id, team_id);

-- Keys have a scope; access tokens have an account.
CREATE TABLE outhook_tokens (
    id TEXT PRIMARY KEY,
    hash BLOB NOT NULL UNIQUE,
    name TEXT NOT NULL,
    scope TEXT,
    account_id TEXT,
    created_at BIGINT NOT NULL,
    expires_at BIGINT
) WITHOUT ROWID;
CREATE INDEX outhook_tokens_by_account ON outhook_tokens (account_id, id);

-- Console links, and the sessions that come from a link or from a pasted token.
CREATE TABLE outhook_sessions (
    hash BLOB PRIMARY KEY,
    is_link BOOLEAN NOT NULL,
    account_id TEXT,
    team_id TEXT,
    token_hash BLOB,
    return_url TEXT,
    -- What the next page says once, encrypted.
    notice BLOB,
    expires_at BIGINT NOT NULL
) WITHOUT ROWID;
CREATE INDEX outhook_sessions_by_expiry ON outhook_sessions (expires_at);

CREATE TABLE outhook_event_types (
    name TEXT PRIMARY KEY,
    description TEXT NOT NULL,
    example TEXT NOT NULL,
    json_schema TEXT
);

CREATE TABLE outhook_destinations (
    id TEXT PRIMARY KEY,
    team_id TEXT NOT NULL,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    -- The URL, signing secrets and headers, encrypted together.
    sealed BLOB NOT NULL,
    created_at BIGINT NOT NULL,
    external_id TEXT,
    -- A JSON array of names and prefixes; NULL takes every type.
    event_types TEXT,
    format TEXT,
    retry TEXT,
    rate_limit BIGINT,
    disabled BOOLEAN NOT NULL,
    disabled_reason TEXT,
    held_until BIGINT,
    failing_since BIGINT
) WITHOUT ROWID;
CREATE INDEX outhook_destinations_by_team ON outhook_destinations (team_id, id);
CREATE UNIQUE INDEX outhook_destinations_by_external_id ON outhook_destinations (team_id, external_id)
    WHERE external_id IS NOT NULL;
CREATE INDEX outhook_destinations_failing ON outhook_destinations (failing_since) WHERE failing_since IS NOT NULL;

-- Deleted destinations that may still have pending deliveries.
CREATE TABLE outhook_deleted_destinations (
    id TEXT PRIMARY KEY,
    team_id TEXT NOT NULL
) WITHOUT ROWID;

-- Trouble that the operator is to hear of, coalesced to one row for each destination and kind.
CREATE TABLE outhook_troubles (
    destination_id TEXT NOT NULL,
    kind TEXT NOT NULL,
    team_id TEXT NOT NULL,
    -- Occurrences since the last report.
    unreported BIGINT NOT NULL,
    reported_at BIGINT,
    -- When to look at this row next; NULL while it waits for the destination to change.
    review_at BIGINT,
    PRIMARY KEY (destination_id, kind)
) WITHOUT ROWID;
CREATE INDEX outhook_troubles_by_review ON outhook_troubles (review_at) WHERE review_at IS NOT NULL;

CREATE TABLE outhook_events (
    id TEXT PRIMARY KEY,
    team_id TEXT NOT NULL,
    type TEXT NOT NULL,
    dedupe_key TEXT,
    created_at BIGINT NOT NULL,
    occurred_at BIGINT,
    -- Published inside an application's transaction.
    from_sql BOOLEAN NOT NULL DEFAULT FALSE,
    message TEXT,
    data TEXT NOT NULL
);
-- The condition, here and below, is always true. It keeps the index from statements that name no team: when its
-- statistics say that a table is empty, PostgreSQL would as soon read all of this index as look an ID up by key.
CREATE INDEX outhook_events_by_team ON outhook_events (team_id, id, type);
CREATE UNIQUE INDEX outhook_events_by_dedupe_key ON outhook_events (team_id, dedupe_key) WHERE dedupe_key IS NOT NULL;

-- A delivery is pending while it has a row in the queue, else failed if it has `failed_at`, else delivered.
-- Success never rewrites this row, so the large table gathers no dead versions.
CREATE TABLE outhook_deliveries (
    id TEXT PRIMARY KEY,
    event_id TEXT NOT NULL,
    team_id TEXT NOT NULL,
    destination_id TEXT NOT NULL,
    failed_at BIGINT,
    -- Why it failed, unless its last attempt says it all.
    failure TEXT
) WITHOUT ROWID;
CREATE INDEX outhook_deliveries_by_event ON outhook_deliveries (event_id);
CREATE INDEX outhook_deliveries_by_team ON outhook_deliveries (team_id, id, destination_id);
CREATE INDEX outhook_deliveries_failed ON outhook_deliveries (team_id, id, destination_id, failed_at)
    WHERE failed_at IS NOT NULL;

CREATE TABLE outhook_queue (
    -- The delivery's.
    id TEXT PRIMARY KEY,
    event_id TEXT NOT NULL,
    team_id TEXT NOT NULL,
    destination_id TEXT NOT NULL,
    -- The size of the event's data and message, so that memory is reserved before they are read.
    bytes BIGINT NOT NULL,
    due_at BIGINT NOT NULL,
    -- The event's creation, or the manual retry, from which expiry counts.
    started_at BIGINT NOT NULL,
    tries BIGINT NOT NULL DEFAULT 0,
    -- Changes with every write, so that a stale or repeated outcome changes nothing.
    generation BIGINT NOT NULL DEFAULT 0,
    -- Due, but its destination cannot take it: out of the shared index and in its destination's own.
    parked BOOLEAN NOT NULL DEFAULT FALSE
) WITHOUT ROWID;
CREATE INDEX outhook_queue_due ON outhook_queue (due_at, id) WHERE NOT parked;
CREATE INDEX outhook_queue_parked ON outhook_queue (destination_id, started_at, id) WHERE parked;
CREATE INDEX outhook_queue_by_team ON outhook_queue (team_id, id, destination_id);

CREATE TABLE outhook_attempts (
    delivery_id TEXT NOT NULL,
    id TEXT NOT NULL,
    started_at BIGINT NOT NULL,
    duration_ms BIGINT NOT NULL,
    status BIGINT,
    error TEXT,
    shape TEXT NOT NULL,
    signed_with TEXT NOT NULL,
    response TEXT,
    PRIMARY KEY (delivery_id, id)
) WITHOUT ROWID;

CREATE TABLE outhook_billing (
    team_id TEXT PRIMARY KEY,
    billed BOOLEAN NOT NULL DEFAULT FALSE,
    currency TEXT NOT NULL DEFAULT 'USD',
    monthly_credit_minor BIGINT NOT NULL DEFAULT 0,
    period_start_day BIGINT NOT NULL DEFAULT 1,
    has_plan BOOLEAN NOT NULL DEFAULT FALSE,
    budget_minor BIGINT,
    pause_on_budget BOOLEAN NOT NULL DEFAULT FALSE,
    paused BOOLEAN NOT NULL DEFAULT FALSE,
    pause_sequence BIGINT NOT NULL DEFAULT 0,
    -- The first unchecked change, else the start of the next period: nothing else can alter the check's result.
    check_at BIGINT
) WITHOUT ROWID;
CREATE INDEX outhook_billing_by_check ON outhook_billing (check_at, team_id) WHERE check_at IS NOT NULL;
CREATE INDEX outhook_billing_paused ON outhook_billing (team_id) WHERE paused;

CREATE TABLE outhook_usage (
    team_id TEXT NOT NULL,
    id TEXT NOT NULL,
    category TEXT NOT NULL,
    amount_minor TEXT NOT NULL,
    occurred_at BIGINT NOT NULL,
    PRIMARY KEY (team_id, id)
) WITHOUT ROWID;

-- Metered usage summed by UTC day, as two integers so that both engines add it exactly.
CREATE TABLE outhook_usage_days (
    team_id TEXT NOT NULL,
    day BIGINT NOT NULL,
    whole BIGINT NOT NULL,
    millionths BIGINT NOT NULL,
    PRIMARY KEY (team_id, day)
) WITHOUT ROWID;

CREATE TABLE outhook_spend_alerts (
    team_id TEXT NOT NULL,
    period_start BIGINT NOT NULL,
    budget_minor BIGINT NOT NULL,
    threshold BIGINT NOT NULL,
    PRIMARY KEY (team_id, period_start, budget_minor, threshold)
) WITHOUT ROWID;
