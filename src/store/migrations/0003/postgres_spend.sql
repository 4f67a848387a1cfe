-- Stored periods, plans that wait, and revised usage. This runs before publishing is locked, as it takes a while.

-- The next check tells the operator whether the team is paused, even if that has not changed.
ALTER TABLE outhook.billing ADD COLUMN must_restate BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE outhook.billing ADD COLUMN budget_by_operator BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE outhook.billing ADD COLUMN had_budget BOOLEAN NOT NULL DEFAULT FALSE;
-- The plan that waits. All of these are null if none does.
ALTER TABLE outhook.billing ADD COLUMN next_starts_at BIGINT;
ALTER TABLE outhook.billing ADD COLUMN next_billed BOOLEAN;
ALTER TABLE outhook.billing ADD COLUMN next_currency TEXT;
ALTER TABLE outhook.billing ADD COLUMN next_monthly_credit_minor BIGINT;
ALTER TABLE outhook.billing ADD COLUMN next_period_start_day BIGINT;

UPDATE outhook.billing SET had_budget = TRUE WHERE coalesce(budget_minor, cleared_budget_minor) IS NOT NULL;
UPDATE outhook.billing AS own SET budget_by_operator = TRUE
WHERE NOT has_plan AND had_budget AND 'account' <> (
    SELECT actor_kind FROM outhook.audit WHERE team_id = own.team_id AND action = 'budget.updated' ORDER BY id DESC LIMIT 1
);

-- Flags are 0 or 1, so that many rows can be written as arrays of numbers.
CREATE TABLE outhook.billing_periods (
    team_id TEXT COLLATE "C" NOT NULL,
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
);

-- Each day with usage gets the period that its team's plan draws around it. The bound is the year 9000.
WITH used AS NOT MATERIALIZED (
    SELECT team_id, currency, period_start_day AS start_day, day
    FROM outhook.usage_days JOIN outhook.billing USING (team_id) WHERE day BETWEEN 0 AND 221845392000000
), starts AS MATERIALIZED (
    SELECT start_day, day,
        extract(epoch FROM least(month + make_interval(months => -1, days => start_day::int - 1),
            month + make_interval(months => 0, days => -1)))::bigint * 1000 AS earlier,
        extract(epoch FROM least(month + make_interval(months => 0, days => start_day::int - 1),
            month + make_interval(months => 1, days => -1)))::bigint * 1000 AS within_month,
        extract(epoch FROM least(month + make_interval(months => 1, days => start_day::int - 1),
            month + make_interval(months => 2, days => -1)))::bigint * 1000 AS later
    FROM (
        SELECT start_day, day, date_trunc('month', to_timestamp(day / 1000) AT TIME ZONE 'UTC') AS month
        FROM used GROUP BY start_day, day
    ) AS days
)
INSERT INTO outhook.billing_periods (team_id, starts_at, ends_at, currency, has_usage)
SELECT DISTINCT team_id, CASE WHEN within_month <= day THEN within_month ELSE earlier END,
    CASE WHEN within_month <= day THEN later ELSE within_month END, currency, 1
FROM used JOIN starts USING (start_day, day);

ALTER TABLE outhook.usage ADD COLUMN revision BIGINT NOT NULL DEFAULT 0;
-- Set when its period, whose usage summed to zero, took another currency. It then no longer counts.
ALTER TABLE outhook.usage ADD COLUMN former_currency TEXT;
UPDATE outhook.usage SET kept_from = greatest(occurred_at, (SELECT usage_dated_at FROM outhook.installation))
WHERE kept_from = 0;
CREATE INDEX outhook_usage_by_time ON outhook.usage (team_id, occurred_at, id);
ALTER TABLE outhook.installation DROP COLUMN usage_dated_at;
