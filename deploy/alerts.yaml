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

      - alert: OuthookDeliveriesLate
        expr: max(outhook_oldest_due_seconds) > 60
        for: 5m
        annotations:
          summary: "A delivery that is free to go has waited {{ $value | humanizeDuration }}"

      - alert: OuthookNothingSucceeds
        expr: >
          sum(rate(outhook_attempts_succeeded_total[10m])) == 0
          and sum(rate(outhook_attempts_failed_total[10m])) > 1
        for: 5m
        annotations:
          summary: Every attempt fails, which points to our own network or DNS

      - alert: OuthookSpendChecksLate
        expr: time() - max(outhook_last_spend_check_timestamp_seconds) > 900
        for: 5m
        annotations:
          summary: Budgets have not been checked for 15 minutes
