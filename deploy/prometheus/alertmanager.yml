route:
  receiver: tickets
  group_by: [stream, context]  # the first of a stream's `context` fields, such as site=north
  group_wait: 30s
  group_interval: 5m
  repeat_interval: 12h
  routes:
    - receiver: on-call
      matchers: ['severity="page"']

inhibit_rules:
  # When a whole fleet is in trouble, one page says so. One site's trouble hides no other's, and
  # a fleet incident that lasts hides no fault that came later.
  - source_matchers: ['alertname="StreamOutliersFleetIncident"', 'context=""']
    target_matchers: ['alertname="StreamOutliersSevereIncident"', 'after_fleet=""']
    equal: [stream]
  - source_matchers: ['alertname="StreamOutliersFleetIncident"']
    target_matchers: ['alertname="StreamOutliersSevereIncident"', 'after_fleet=""']
    equal: [stream, context]

# Add your own integrations, such as pagerduty_configs, slack_configs or webhook_configs.
receivers:
  - name: on-call
  - name: tickets
