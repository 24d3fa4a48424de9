# Example alerts for autobus. They expect every replica of one installation in a job `autobus`.
groups:
  - name: autobus
    rules:
      - alert: AutobusHasNoLeader
        expr: absent(autobus_leader{job="autobus"} == 1)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: Nothing scales the namespaces on Azure.
          description: Every replica is down, or none can reach the control database.

      - alert: AutobusReplicaDown
        expr: up{job="autobus"} == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} does not answer."

      - alert: AutobusNamespaceFailing
        expr: autobus_namespace_failing == 1
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.name }} cannot be read or resized."
          description: "`autobus status {{ $labels.name }}` says why."

      - alert: AutobusNamespaceUndecided
        # A resize may take half an hour, and nothing is decided meanwhile.
        expr: >
          time() - autobus_namespace_last_decision_timestamp_seconds > 35 * 60
          and autobus_namespace_acting == 1
        labels: { severity: critical }
        annotations:
          summary: "The size of {{ $labels.name }} has not been decided for over half an hour."

      - alert: AutobusNamespaceOutOfRoom
        expr: >
          autobus_namespace_cpu_ratio > 0.9
          and autobus_namespace_units >= autobus_namespace_maximum_units
        for: 15m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.name }} is above 90% CPU at its profile's maximum."

      - alert: AutobusMetricsMissing
        expr: autobus_namespace_metrics_missing == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "A rule of {{ $labels.name }} has no data, so it does not scale in."

      - alert: AutobusGaveWay
        expr: increase(autobus_events_total{kind="yielded"}[1h]) > 0
        labels: { severity: warning }
        annotations:
          summary: Azure's own autoscale was switched on for a namespace, so autobus only watches it.

      - alert: AutobusNotificationFailed
        expr: increase(autobus_notifications_total{outcome="failed"}[1h]) > 0
        labels: { severity: warning }
        annotations:
          summary: A notification was refused, or given up after a day.

      - alert: AutobusLoopLate
        expr: histogram_quantile(0.99, rate(autobus_loop_lag_seconds_bucket[10m])) > 5
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Evaluations on {{ $labels.instance }} begin over 5 seconds late."
