# Prometheus alert rules for a scrape job named outhook. docs/troubleshooting.md has a section for each.
groups:
  - name: outhook
    rules:
      - alert: OuthookDown
        # /metrics reads the database, so this also fires when that is away.
        # With no pod to scrape there is no `up`, and pods that keep being replaced each have their own.
        expr: up{job="outhook"} == 0 or absent(up{job="outhook"} == 1)
        for: 2m
        annotations:
          summary: "{{ or $labels.instance `Outhook` }} or its database does not answer"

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

      - alert: OuthookHeld
        expr: max(outhook_held_data_age_seconds) or max(outhook_held) == 1
        annotations:
          summary: >
            The database was restored, and nothing is sent until `outhook resume`.
            {{ if gt $value 1.0 }}Its data is {{ $value | humanizeDuration }} old{{ end }}

      - alert: OuthookStillSuspended
        expr: max(outhook_suspended) == 1 and max(outhook_held) == 0
        for: 6h
        annotations:
          summary: Sending has been suspended for all teams for 6 hours, and their deliveries will expire

      - alert: OuthookExpiringWhileSuspended
        expr: sum(increase(outhook_expired_while_suspended_total[1h])) > 0
        annotations:
          summary: Deliveries expire because sending is suspended

      - alert: OuthookOperatorReceiverDown
        # The wait also covers a consumer that has stopped pulling.
        expr: >
          (max(outhook_operator_failing_destinations) > 0 or max(outhook_operator_oldest_pending_seconds) > 60)
          and max(outhook_held) == 0
        for: 5m
        annotations:
          summary: Events for ext:outhook do not arrive, so no team is paused or resumed

      - alert: OuthookSpendChecksLate
        expr: time() - max(outhook_last_spend_check_timestamp_seconds) > 900
        for: 5m
        annotations:
          summary: Budgets have not been checked for 15 minutes
