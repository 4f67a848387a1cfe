# Prometheus alert rules for a scrape job named outhook. docs/troubleshooting.md has a section for each.
groups:
  - name: outhook
    rules:
      - alert: OuthookDown
        # /metrics reads the database, so this also fires when that is away.
        expr: up{job="outhook"} == 0
        for: 2m
        annotations:
          summary: "{{ $labels.instance }} or its database does not answer"

      - alert: OuthookHasNoLeader
        # Replace 1 with OUTHOOK_PARTITIONS.
        expr: max(outhook_leaders) < 1
        for: 1m
        annotations:
          summary: Some teams' deliveries have no process to send them

      - alert: OuthookCannotWrite
        expr: outhook_database_writable == 0
        for: 1m
        annotations:
          summary: "{{ $labels.instance }} cannot write to its database"

      - alert: OuthookCannotRecord
        # A leader that cannot record gives up its lease and tries again, so the gauge comes and goes.
        expr: min_over_time(outhook_recording[1m]) == 0
        for: 2m
        annotations:
          summary: "{{ $labels.instance }} cannot record attempts, and so stops sending"

      - alert: OuthookProxyDown
        expr: outhook_proxy_up == 0
        for: 1m
        annotations:
          summary: "{{ $labels.instance }} cannot use its proxy, so deliveries wait"

      - alert: OuthookDeliveriesLate
        expr: max(outhook_oldest_due_seconds) > 60
        for: 5m
        annotations:
          summary: "A delivery that is free to go has waited {{ $value | humanizeDuration }}"

      - alert: OuthookNothingSucceeds
        # One delivery that keeps failing is enough while nothing else is sent. One failed attempt is not.
        expr: >
          sum(rate(outhook_attempts_succeeded_total[10m])) == 0
          and sum(rate(outhook_attempts_failed_total[10m])) > 0
        for: 10m
        annotations:
          summary: Every attempt fails, which may be our own network or DNS

      - alert: OuthookSpendChecksLate
        expr: time() - max(outhook_last_spend_check_timestamp_seconds) > 900
        for: 5m
        annotations:
          summary: Budgets have not been checked for 15 minutes
