# Example alerts, for a Prometheus job named `signoff`. docs/operations.md describes each metric.
# Scrape with a token from `signoff token create prometheus --role monitor`, which can read nothing else.
groups:
  - name: signoff
    rules:
      - alert: SignoffDown
        expr: up{job="signoff"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is down, cannot read its database, or refuses the scraper's token."

      - alert: SignoffCannotWrite
        expr: signoff_database_writable == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot write to its database. Check the disk."

      - alert: SignoffWorkerStuck
        expr: signoff_worker_stalled_seconds > 15
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The {{ $labels.worker }} worker of {{ $labels.instance }} gets nothing done. Its log says why."

      - alert: SignoffReloadFailed
        expr: signoff_last_reload_failed == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} could not load the new rules, and still uses the old ones. Its log says why."

      - alert: SignoffOutboxUnreadable
        expr: max by (job) (signoff_outbox_unreadable) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Some messages are skipped, because they are damaged or a newer version wrote them. Finish the upgrade.

      - alert: SignoffPressesNotStored
        expr: sum by (job) (increase(signoff_refused_presses_total{reason="not_stored"}[10m])) > 0
        labels: {severity: critical}
        annotations:
          summary: People pressed, and the database was too slow or failed. They were told to press again.

      - alert: SignoffCardsDelayed
        expr: max by (job) (signoff_outbox_oldest_age_seconds{kind="chat"}) > 300
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A message for Slack has waited over five minutes. Run `signoff doctor`.

      - alert: SignoffWebhooksDelayed
        expr: max by (job) (signoff_outbox_oldest_age_seconds{kind="webhook"}) > 900
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A webhook has waited over 15 minutes. Run `signoff webhooks list`.

      - alert: SignoffStreamStalled
        expr: max by (job, stream) (signoff_stream_oldest_age_seconds) > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "An event has waited over five minutes for the stream {{ $labels.stream }}. Run `signoff doctor`."

      - alert: SignoffSlackErrors
        expr: sum by (job, method, error) (rate(signoff_slack_errors_total{error!="ratelimited"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.method }} keeps failing with {{ $labels.error }}."

      - alert: SignoffTelegramErrors
        expr: sum by (job, method, error) (rate(signoff_telegram_errors_total{error!="rate_limited"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Telegram's {{ $labels.method }} keeps failing with {{ $labels.error }}. While getUpdates fails, presses are lost."

      - alert: SignoffDiscordErrors
        expr: sum by (job, method, error) (rate(signoff_discord_errors_total{error!="ratelimited"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Discord's {{ $labels.method }} keeps failing with {{ $labels.error }}. Run `signoff doctor`."

      - alert: SignoffMatrixErrors
        expr: sum by (job, method, error) (rate(signoff_matrix_errors_total{error!="M_LIMIT_EXCEEDED"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Matrix's {{ $labels.method }} keeps failing with {{ $labels.error }}. While sync fails, no reaction is read."

      - alert: SignoffStrangersPressing
        expr: sum by (job) (increase(signoff_refused_presses_total{reason=~"not_reviewer|self_approval"}[15m])) > 10
        labels: {severity: warning}
        annotations:
          summary: Many presses come from people who may not review. The history names them.

      - alert: SignoffRequestUnanswered
        expr: max by (job) (signoff_pending_oldest_age_seconds) > 8 * 3600
        labels: {severity: info}
        annotations:
          summary: A request has waited over eight hours for its reviewers.
