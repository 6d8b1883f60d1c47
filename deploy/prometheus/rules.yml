# Only critical incidents page. Warnings stay in the alerts topic and on the dashboard.
groups:
  - name: stream-outliers-incidents
    rules:
      # An incident is one alert, whichever worker reports it and also just after it has ended.
      - alert: StreamOutliersSevereIncident
        expr: |
          max without (instance, pod, job, kind, status) (
            stream_outliers_incident_score{severity="critical", reason!="fleet"}
          )
        labels:
          severity: page
        annotations:
          summary: '{{ $labels.stream }} {{ $labels.key }}{{ with $labels.context }} ({{ . }}){{ end }}: {{ or $labels.field "the key" }} {{ if eq $labels.reason "silent" }}has stopped reporting{{ else }}is critical ({{ $labels.reason }}){{ end }}'
          dashboard: 'http://localhost:3000/d/stream-outliers?var-stream={{ $labels.stream | urlquery }}&var-key={{ $labels.key | urlquery }}'

      - alert: StreamOutliersFleetIncident
        expr: max by (stream, context) (stream_outliers_incident_score{severity="critical", reason="fleet"})
        labels:
          severity: page
        annotations:
          summary: '{{ $labels.stream }}{{ with $labels.context }} ({{ . }}){{ end }}: many keys became abnormal or silent together'
          dashboard: 'http://localhost:3000/d/stream-outliers?var-stream={{ $labels.stream | urlquery }}'

      # Their keys are card or account numbers, which only the alerts topic has.
      - alert: StreamOutliersCriticalTransactions
        expr: sum by (stream) (increase(stream_outliers_critical_transactions_total[5m])) > 0
        labels:
          severity: page
        annotations:
          summary: '{{ $labels.stream }}: critical transactions, which `stream-outliers incidents` lists'
          dashboard: 'http://localhost:3000/d/stream-outliers?var-stream={{ $labels.stream | urlquery }}'

  - name: stream-outliers-daemon
    rules:
      - alert: StreamOutliersDown
        expr: up{job=~".*stream-outliers.*"} == 0 or absent(stream_outliers_ready)
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: '{{ or $labels.instance "stream-outliers" }} cannot be scraped'

      - alert: StreamOutliersNotReady
        expr: stream_outliers_ready == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.instance }} is not ready, and its /readyz says why'

      - alert: StreamOutliersFallingBehind
        expr: |
          sum by (stream) (stream_outliers_lag_messages)
            > 1000 + 60 * sum by (stream) (rate(stream_outliers_events_total[5m]))
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.stream }} is more than a minute of events behind'

      - alert: StreamOutliersKeysUnwatched
        expr: |
          sum by (stream) (increase(stream_outliers_keys_unwatched_total[1h])) > 0
            or sum by (stream) (increase(stream_outliers_events_left_out_total{reason="too_many_keys"}[1h])) > 0
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.stream }}: keys go unwatched, as the memory budget is spent'

      - alert: StreamOutliersFieldsUnwatched
        expr: sum by (stream) (increase(stream_outliers_values_left_out_total[1h])) > 0
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.stream }}: new fields go unwatched, and the log says for which limit'

      - alert: StreamOutliersEventsLate
        expr: |
          sum by (stream) (increase(stream_outliers_events_left_out_total{reason="late"}[1h]))
            > 0.05 * sum by (stream) (increase(stream_outliers_events_total[1h]))
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.stream }}: many events come too late for their windows; raise its lateness'

      # That is mostly found at a start, before the first scrape.
      - alert: StreamOutliersMessagesSkipped
        expr: |
          increase(stream_outliers_skipped_messages_total[1h]) > 0
            or (stream_outliers_skipped_messages_total > 0 unless stream_outliers_skipped_messages_total offset 1h)
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.instance }}: messages left the topic before they were scored'

      - alert: StreamOutliersSnapshotsFailing
        expr: increase(stream_outliers_snapshots_total{result="failed"}[15m]) > 0
        for: 20m
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.instance }} cannot save its state'

      - alert: StreamOutliersReloadRefused
        expr: increase(stream_outliers_reloads_total{result="refused"}[15m]) > 0
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.instance }} refused its new configuration and runs on the old one'
