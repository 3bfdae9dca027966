# Prometheus rules for pixrelay. None needs TelePost, so send them somewhere that does not either.
# Replicas report the same values, hence `max`. See docs/reference/metrics.md.
groups:
  - name: pixrelay
    rules:
      # `for` and not a threshold, because each new fire restarts the gauge.
      - alert: PixrelaySlotMissed
        expr: max by (job, schedule) (pixrelay_schedule_overdue_seconds{missing="slot"}) > 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "Schedule {{ $labels.schedule }} was due and has no slot"
          description: "Check the outside clock, if there is one, then run `pixrelay doctor`."

      - alert: PixrelayMissRecorded
        expr: time() - max by (job, schedule) (pixrelay_last_miss_timestamp_seconds > 0) < 3600
        labels: {severity: warning}
        annotations:
          summary: "Schedule {{ $labels.schedule }} skipped an occurrence"
          description: "No scheduler ran, or it had no target. `pixrelay run` makes up for it."

      - alert: PixrelaySlotUnfinished
        expr: max by (job, schedule) (pixrelay_schedule_overdue_seconds{missing="outcome"}) > 0
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: "The latest slot of {{ $labels.schedule }} has no outcome"
          description: "`pixrelay slots` and `pixrelay deliveries` show what it waits for."

      - alert: PixrelayScheduleStopped
        expr: >-
          max by (job, schedule) (pixrelay_schedule_stopped{limit="max_consecutive_failures"}) > 0
        labels: {severity: critical}
        annotations:
          summary: "Schedule {{ $labels.schedule }} stopped after repeated failures"
          description: "Mend what `pixrelay errors` shows, then run `pixrelay schedules resume`."

      - alert: PixrelayDeadLetter
        expr: max by (job, route) (pixrelay_dead_letters) > 0
        labels: {severity: warning}
        annotations:
          summary: "Route {{ $labels.route }} has a dead letter"
          description: "`pixrelay deliveries` gives the cause. Retry or discard it."

      - alert: PixrelayRoutePaused
        expr: max by (route) (pixrelay_route_paused) > 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "Route {{ $labels.route }} is paused"
          description: "`pixrelay doctor` gives the cause. Deliveries wait for up to 72 hours."

      - alert: PixrelayProjectionLag
        expr: max by (job) (pixrelay_projection_lag_events) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The tables are behind the event log"
          description: "Slots still run. The scheduler's log says what holds the projection up."

      - alert: PixrelayPostgresDown
        expr: pixrelay_postgres_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The scheduler cannot use PostgreSQL"
          description: "Slots still run, but the alerts on dead letters, misses and lag are blind."

      - alert: PixrelayNatsDown
        expr: pixrelay_nats_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "A service cannot use NATS"
          description: "Nothing runs until it is back. Unfinished work then resumes."

      - alert: PixrelayConsumerStopped
        expr: pixrelay_consumer_up == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Consumer {{ $labels.consumer }} has stopped"
          description: "It does not heal. GET /ready gives the cause, and a restart loses nothing."

      - alert: PixrelayUnreadableEvent
        expr: max by (job) (pixrelay_unreadable_events) > 0
        labels: {severity: warning}
        annotations:
          summary: "The log holds an event that this version cannot read"
          description: "Upgrade to the pixrelay that wrote it, which projects it by itself."

      - alert: PixrelayAppendFailing
        expr: pixrelay_append_failing > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "NATS did not take the latest append of {{ $labels.instance }}"
          description: "Free space on its disk, then restart nats-server."

      - alert: PixrelayReloadRefused
        expr: pixrelay_config_reload_refused > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refused a changed config, and runs on the old one"
          description: "`pixrelay doctor` gives the cause. Correct the file, or restart the service."

      - alert: PixrelayBudgetExhausted
        expr: max by (job) (pixrelay_pixiv_budget_exhausted) > 0
        labels: {severity: warning}
        annotations:
          summary: "The daily budget of Pixiv requests is used up, so slots wait"
          description: "They go on at midnight in Japan. `pixrelay requests` shows what waits."

      - alert: PixrelayConfigsDiffer
        expr: count by (job) (group by (job, digest) (pixrelay_config_info)) > 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The services run on different configs"
          description: "`pixrelay doctor` shows each one's. Give them one file, or finish the rollout."

      # A nightly backup may be half a day late. 0 means that there has been none.
      - alert: PixrelayBackupStale
        expr: time() - max by (job) (pixrelay_last_backup_timestamp_seconds > 0) > 36 * 3600
        labels: {severity: warning}
        annotations:
          summary: "The event log was last backed up {{ $value | humanizeDuration }} ago"
          description: "The output of the backup's unit or Job gives the cause."

      - alert: PixrelayBackupMissing
        expr: max by (job) (pixrelay_last_backup_timestamp_seconds) == 0
        for: 36h
        labels: {severity: warning}
        annotations:
          summary: "The event log has never been backed up"
          description: "Run `pixrelay backup DIR --keep 14` every night."

      - alert: PixrelayServiceAbsent
        expr: >-
          absent(pixrelay_build_info{component="scheduler"})
          or absent(pixrelay_build_info{component="delivery"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No {{ $labels.component }} service answers a scrape"
          description: "Start it, or give Prometheus the token in PIXRELAY_READ_TOKEN."
