-- Stored periods, plans that wait, and revised usage.

-- The next check tells the operator whether the team is paused, even if that has not changed.
ALTER TABLE outhook_billing ADD COLUMN must_restate BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE outhook_billing ADD COLUMN budget_by_operator BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE outhook_billing ADD COLUMN had_budget BOOLEAN NOT NULL DEFAULT FALSE;
-- The plan that waits. All of these are null if none does.
ALTER TABLE outhook_billing ADD COLUMN next_starts_at BIGINT;
ALTER TABLE outhook_billing ADD COLUMN next_billed BOOLEAN;
ALTER TABLE outhook_billing ADD COLUMN next_currency TEXT;
ALTER TABLE outhook_billing ADD COLUMN next_monthly_credit_minor BIGINT;
ALTER TABLE outhook_billing ADD COLUMN next_period_start_day BIGINT;

UPDATE outhook_billing SET had_budget = TRUE WHERE coalesce(budget_minor, cleared_budget_minor) IS NOT NULL;
UPDATE outhook_billing AS own SET budget_by_operator = TRUE
WHERE NOT has_plan AND had_budget AND 'account' <> (
    SELECT actor_kind FROM outhook_audit WHERE team_id = own.team_id AND action = 'budget.updated' ORDER BY id DESC LIMIT 1
);

-- Flags are 0 or 1, so that many rows can be written as arrays of numbers.
CREATE TABLE outhook_billing_periods (
    team_id TEXT NOT NULL,
    starts_at BIGINT NOT NULL,
    ends_at BIGINT NOT NULL,
    currency TEXT NOT NULL,
    has_usage BIGINT NOT NULL,
    is_unchecked BIGINT NOT NULL DEFAULT 0,
    -- The terms that it ended with. Null while they are still the team's present ones.
    billed BIGINT,
    credit_minor BIGINT,
    budget_minor BIGINT,
    PRIMARY KEY (team_id, starts_at)
) WITHOUT ROWID;

-- Each day with usage gets the period that its team's plan draws around it. The bound is the year 9000.
WITH used AS NOT MATERIALIZED (
    SELECT team_id, currency, period_start_day AS start_day, day
    FROM outhook_usage_days JOIN outhook_billing USING (team_id) WHERE day BETWEEN 0 AND 221845392000000
), starts AS MATERIALIZED (
    SELECT start_day, day,
        strftime('%s', min(date(month, '-1 months', (start_day - 1) || ' days'),
            date(month, '0 months', '-1 days'))) * 1000 AS earlier,
        strftime('%s', min(date(month, '0 months', (start_day - 1) || ' days'),
            date(month, '1 months', '-1 days'))) * 1000 AS within_month,
        strftime('%s', min(date(month, '1 months', (start_day - 1) || ' days'),
            date(month, '2 months', '-1 days'))) * 1000 AS later
    FROM (
        SELECT start_day, day, date(day / 1000, 'unixepoch', 'start of month') AS month
        FROM used GROUP BY start_day, day
    ) AS days
)
INSERT INTO outhook_billing_periods (team_id, starts_at, ends_at, currency, has_usage)
SELECT DISTINCT team_id, CASE WHEN within_month <= day THEN within_month ELSE earlier END,
    CASE WHEN within_month <= day THEN later ELSE within_month END, currency, 1
FROM used JOIN starts USING (start_day, day);

ALTER TABLE outhook_usage ADD COLUMN revision BIGINT NOT NULL DEFAULT 0;
-- Set when its period, whose usage summed to zero, took another currency. It then no longer counts.
ALTER TABLE outhook_usage ADD COLUMN former_currency TEXT;
UPDATE outhook_usage SET kept_from = max(occurred_at, (SELECT usage_dated_at FROM outhook_installation))
WHERE kept_from = 0;
CREATE INDEX outhook_usage_by_time ON outhook_usage (team_id, occurred_at, id);
-- `usage_dated_at` is now unused. Dropping a column would check and respell the application's own views and triggers.
