# promtool test rules deploy/alerts.test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a restart, a short queue and a few errors wake no one
    interval: 1m
    input_series:
      - {series: 'up{job="signoff", instance="a"}', values: 1 1 0 1x30}
      - {series: 'signoff_database_writable{job="signoff", instance="a"}', values: 1 0 1x30}
      - {series: 'signoff_worker_stalled_seconds{job="signoff", instance="a", worker="outbox"}', values: 0 20 0x30}
      - {series: 'signoff_last_reload_failed{job="signoff", instance="a"}', values: 0 1 1 0x30}
      - {series: 'signoff_outbox_unreadable{job="signoff", instance="a"}', values: 0 3x10 0x20}
      - {series: 'signoff_outbox_oldest_age_seconds{job="signoff", kind="chat"}', values: 0+60x7 0x25}
      - {series: 'signoff_outbox_oldest_age_seconds{job="signoff", kind="webhook"}', values: 0+60x14 0x20}
      - {series: 'signoff_stream_oldest_age_seconds{job="signoff", stream="siem"}', values: 0+60x7 0x25}
      - {series: 'signoff_slack_errors_total{job="signoff", method="chat.update", error="http_5xx"}', values: 0 1 2x30}
      - {series: 'signoff_slack_errors_total{job="signoff", method="chat.update", error="ratelimited"}', values: 0+5x32}
      - {series: 'signoff_discord_errors_total{job="signoff", method="edit_message", error="ratelimited"}', values: 0+5x32}
      - {series: 'signoff_telegram_errors_total{job="signoff", method="sendMessage", error="rate_limited"}', values: 0+5x32}
      - {series: 'signoff_matrix_errors_total{job="signoff", method="send", error="M_LIMIT_EXCEEDED"}', values: 0+5x32}
      - {series: 'signoff_refused_presses_total{job="signoff", reason="not_reviewer"}', values: 0 1 3x30}
      - {series: 'signoff_refused_presses_total{job="signoff", reason="already_ended"}', values: 0+5x32}
      - {series: 'signoff_refused_presses_total{job="signoff", reason="not_stored"}', values: 0x32}
      - {series: 'signoff_pending_oldest_age_seconds{job="signoff"}', values: 3600+60x32}
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertstate="firing"}[30m])
        eval_time: 30m
        exp_samples: []

  - name: each fault fires its alert, once for all replicas where they share the cause
    interval: 1m
    input_series:
      - {series: 'up{job="signoff", instance="a"}', values: 1x20}
      - {series: 'up{job="signoff", instance="c"}', values: 1 0x20}
      - {series: 'signoff_database_writable{job="signoff", instance="a"}', values: 1 0x20}
      - {series: 'signoff_worker_stalled_seconds{job="signoff", instance="a", worker="timers"}', values: 0+60x20}
      - {series: 'signoff_last_reload_failed{job="signoff", instance="a"}', values: 0 1x20}
      - {series: 'signoff_outbox_unreadable{job="signoff", instance="a"}', values: 1x20}
      - {series: 'signoff_outbox_oldest_age_seconds{job="signoff", instance="a", kind="chat"}', values: 0+60x20}
      - {series: 'signoff_outbox_oldest_age_seconds{job="signoff", instance="b", kind="chat"}', values: 0+60x20}
      - {series: 'signoff_outbox_oldest_age_seconds{job="signoff", instance="a", kind="webhook"}', values: 600+60x20}
      - {series: 'signoff_stream_oldest_age_seconds{job="signoff", instance="a", stream="siem"}', values: 0+60x20}
      - {series: 'signoff_stream_oldest_age_seconds{job="signoff", instance="b", stream="siem"}', values: 0+60x20}
      - {series: 'signoff_stream_oldest_age_seconds{job="signoff", instance="a", stream="archive"}', values: 0x20}
      - {series: 'signoff_slack_errors_total{job="signoff", method="chat.postMessage", error="not_in_channel"}', values: 0+2x20}
      - {series: 'signoff_discord_errors_total{job="signoff", method="get_gateway", error="http_401"}', values: 0+2x20}
      - {series: 'signoff_telegram_errors_total{job="signoff", method="getUpdates", error="other_poller"}', values: 0+4x20}
      - {series: 'signoff_matrix_errors_total{job="signoff", method="sync", error="M_UNKNOWN_TOKEN"}', values: 0+4x20}
      - {series: 'signoff_refused_presses_total{job="signoff", reason="self_approval"}', values: 0+1x20}
      - {series: 'signoff_refused_presses_total{job="signoff", reason="not_stored"}', values: 0x17 1x2}
      - {series: 'signoff_pending_oldest_age_seconds{job="signoff"}', values: 28000+60x20}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="SignoffDown", instance="c"}', value: 1}
          - {labels: '{alertname="SignoffCannotWrite", instance="a"}', value: 1}
          - {labels: '{alertname="SignoffWorkerStuck", instance="a"}', value: 1}
          - {labels: '{alertname="SignoffReloadFailed", instance="a"}', value: 1}
          - {labels: '{alertname="SignoffOutboxUnreadable"}', value: 1}
          - {labels: '{alertname="SignoffPressesNotStored"}', value: 1}
          - {labels: '{alertname="SignoffCardsDelayed"}', value: 1}
          - {labels: '{alertname="SignoffWebhooksDelayed"}', value: 1}
          - {labels: '{alertname="SignoffStreamStalled"}', value: 1}
          - {labels: '{alertname="SignoffSlackErrors"}', value: 1}
          - {labels: '{alertname="SignoffDiscordErrors"}', value: 1}
          - {labels: '{alertname="SignoffTelegramErrors"}', value: 1}
          - {labels: '{alertname="SignoffMatrixErrors"}', value: 1}
          - {labels: '{alertname="SignoffStrangersPressing"}', value: 1}
          - {labels: '{alertname="SignoffRequestUnanswered"}', value: 1}
    alert_rule_test:
      - alertname: SignoffStreamStalled
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: signoff, severity: warning, stream: siem}
            exp_annotations: {summary: "An event has waited over five minutes for the stream siem. Run `signoff doctor`."}
      - alertname: SignoffSlackErrors
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: signoff, severity: warning, method: chat.postMessage, error: not_in_channel}
            exp_annotations: {summary: chat.postMessage keeps failing with not_in_channel.}
