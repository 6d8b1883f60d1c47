# promtool test rules deploy/prometheus/rules.test.yml
rule_files: [rules.yml]
evaluation_interval: 1m

tests:
  - name: a healthy fleet, with its usual blips and a restart, alerts nobody
    interval: 1m
    input_series:
      - series: up{job="stream-outliers", instance="a"}
        values: 1x20 0 0 1x100
      - series: stream_outliers_ready{instance="a"}
        values: 1x20 stale _ 0 1x99
      - series: stream_outliers_events_total{stream="pumps"}
        values: 0+60000x122
      - series: stream_outliers_lag_messages{stream="pumps"}
        values: 900x22 180000 900x99
      - series: stream_outliers_snapshots_total{instance="a", result="failed"}
        values: 0x30 1x90
      - series: stream_outliers_events_left_out_total{stream="pumps", reason="late"}
        values: 0+600x122
      - series: stream_outliers_skipped_messages_total{instance="a"}
        values: 0x122
      - series: stream_outliers_critical_transactions_total{stream="payments"}
        values: 3x20 stale _ 0x99
      # Warnings do not page, however high they score and however long they last.
      - series: stream_outliers_incident_score{stream="pumps", key="pump-1", kind="collective", reason="level_shift", field="pressure", status="open", severity="warning"}
        values: 100x120
      - series: stream_outliers_incident_score{stream="pumps", kind="collective", reason="fleet", status="open", severity="warning"}
        values: 1x120
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertstate="firing"}[2h])
        eval_time: 2h
        exp_samples: []

  - name: a critical spike pages with its key, even if it ended before the first scrape
    interval: 1m
    input_series:
      - series: stream_outliers_incident_score{stream="pumps", key="hall 2/pump&7", kind="point", reason="extreme", field="pressure", status="resolved", severity="critical"}
        values: 0x5 stale
    alert_rule_test:
      - alertname: StreamOutliersSevereIncident
        eval_time: 0m
        exp_alerts:
          - exp_labels: {severity: page, stream: pumps, key: hall 2/pump&7, reason: extreme, field: pressure}
            exp_annotations:
              summary: "pumps hall 2/pump&7: pressure is critical (extreme)"
              dashboard: http://localhost:3000/d/stream-outliers?var-stream=pumps&var-key=hall+2%2Fpump%267
      - alertname: StreamOutliersSevereIncident
        eval_time: 7m

  - name: an incident that two workers report as it moves pages once, and names its site
    interval: 1m
    input_series:
      - series: stream_outliers_incident_score{instance="a", stream="pumps", key="pump-7", kind="collective", reason="silent", status="resolved", severity="critical", context="site=north", context_site="north"}
        values: 0x9
      - series: stream_outliers_incident_score{instance="b", stream="pumps", key="pump-7", kind="collective", reason="silent", status="open", severity="critical", context="site=north", context_site="north"}
        values: 1x9
    alert_rule_test:
      - alertname: StreamOutliersSevereIncident
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: page, stream: pumps, key: pump-7, reason: silent, context: site=north, context_site: north}
            exp_annotations:
              summary: "pumps pump-7 (site=north): the key has stopped reporting"
              dashboard: http://localhost:3000/d/stream-outliers?var-stream=pumps&var-key=pump-7

  - name: a fleet incident seen by two workers pages once
    interval: 1m
    input_series:
      - series: stream_outliers_incident_score{instance="a", stream="pumps", kind="collective", reason="fleet", status="open", severity="critical"}
        values: 8x5
      - series: stream_outliers_incident_score{instance="b", stream="pumps", kind="collective", reason="fleet", status="open", severity="critical"}
        values: 1x5
    alert_rule_test:
      - alertname: StreamOutliersSevereIncident
        eval_time: 1m
      - alertname: StreamOutliersFleetIncident
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: page, stream: pumps}
            exp_annotations:
              summary: "pumps: many keys became abnormal or silent together"
              dashboard: http://localhost:3000/d/stream-outliers?var-stream=pumps

  - name: a critical transaction pages for five minutes
    interval: 1m
    input_series:
      - series: stream_outliers_critical_transactions_total{stream="payments"}
        values: 0x4 1x10
    alert_rule_test:
      - alertname: StreamOutliersCriticalTransactions
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: page, stream: payments}
            exp_annotations:
              summary: "payments: critical transactions, which `stream-outliers incidents` lists"
              dashboard: http://localhost:3000/d/stream-outliers?var-stream=payments
      - alertname: StreamOutliersCriticalTransactions
        eval_time: 11m

  - name: the daemon's own troubles warn, and do not page
    interval: 1m
    input_series:
      - series: up{job="stream-outliers", instance="a"}
        values: 0x40
      - series: stream_outliers_ready{instance="b"}
        values: 0x40
      - series: stream_outliers_events_total{stream="pumps"}
        values: 0+6000x40
      - series: stream_outliers_lag_messages{stream="pumps"}
        values: 0+3000x40
      - series: stream_outliers_snapshots_total{instance="b", result="failed"}
        values: 0+1x40
      - series: stream_outliers_reloads_total{instance="b", result="refused"}
        values: 0x30 1x10
      - series: stream_outliers_keys_unwatched_total{stream="pumps"}
        values: 0x30 5x10
      - series: stream_outliers_values_left_out_total{stream="pumps"}
        values: 0x30 5x10
      - series: stream_outliers_events_left_out_total{stream="shops", reason="too_many_keys"}
        values: 0x30 5x10
      - series: stream_outliers_events_left_out_total{stream="pumps", reason="late"}
        values: 0+600x40
      - series: stream_outliers_skipped_messages_total{instance="b"}
        values: 70x40
    promql_expr_test:
      - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="StreamOutliersDown", severity="warning"}', value: 1}
          - {labels: '{alertname="StreamOutliersNotReady", severity="warning"}', value: 1}
          - {labels: '{alertname="StreamOutliersFallingBehind", severity="warning"}', value: 1}
          - {labels: '{alertname="StreamOutliersKeysUnwatched", severity="warning"}', value: 2}
          - {labels: '{alertname="StreamOutliersEventsLate", severity="warning"}', value: 1}
          - {labels: '{alertname="StreamOutliersMessagesSkipped", severity="warning"}', value: 1}
          - {labels: '{alertname="StreamOutliersFieldsUnwatched", severity="warning"}', value: 1}
          - {labels: '{alertname="StreamOutliersSnapshotsFailing", severity="warning"}', value: 1}
          - {labels: '{alertname="StreamOutliersReloadRefused", severity="warning"}', value: 1}
