# Alerts for autobus. They expect every replica of one installation in a job `autobus`. The Helm
# chart installs this file, and puts the release's own job in each selector.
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

      - alert: AutobusReplicaInTrouble
        expr: autobus_trouble{job="autobus", kind!~"noLeader|configuration"} == 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} is in trouble: {{ $labels.kind }}."
          description: "`autobus status` and its log say more."

      - alert: AutobusConfigurationNotInForce
        expr: autobus_trouble{job="autobus", kind="configuration"} == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} cannot use its configuration file, or a namespace in it."
          description: "The last good file stays in force until a restart. `autobus status` says what is wrong."

      - alert: AutobusNamespaceNotScaled
        expr: autobus_namespace_trouble{job="autobus", kind=~"unreadable|crashed|down|stale|unattended"} == 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "Nothing scales {{ $labels.name }}: {{ $labels.kind }}."
          description: "`autobus status {{ $labels.name }}` says why."

      - alert: AutobusNamespaceOverloaded
        # Long enough for a scale-out to have ended it.
        expr: autobus_namespace_trouble{job="autobus", kind="overloaded"} == 1
        for: 15m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.name }} has been overloaded for 15 minutes."
          description: "`autobus status {{ $labels.name }}` says what holds it back."

      - alert: AutobusNamespaceNeedsAttention
        # Every kind that no other alert here covers.
        expr: >
          autobus_namespace_trouble{
            job="autobus", kind!~"unreadable|crashed|down|stale|unattended|overloaded|failing|blind|gaveWay"
          } == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.name }} needs attention: {{ $labels.kind }}."
          description: "`autobus status {{ $labels.name }}` says why."

      - alert: AutobusNamespaceFailing
        expr: autobus_namespace_failing{job="autobus"} == 1
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.name }} cannot be read or resized."
          description: "`autobus status {{ $labels.name }}` says why."

      - alert: AutobusNamespaceUndecided
        # A resize may take half an hour, and nothing is decided meanwhile.
        expr: >
          time() - autobus_namespace_last_decision_timestamp_seconds{job="autobus"} > 35 * 60
          and autobus_namespace_acting{job="autobus"} == 1
        labels: { severity: critical }
        annotations:
          summary: "The size of {{ $labels.name }} has not been decided for over half an hour."

      - alert: AutobusNamespaceOutOfRoom
        expr: >
          autobus_namespace_cpu_ratio{job="autobus"} > 0.9
          and autobus_namespace_units{job="autobus"} >= autobus_namespace_maximum_units{job="autobus"}
        for: 15m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.name }} is above 90% CPU at its profile's maximum."

      - alert: AutobusMetricsMissing
        expr: autobus_namespace_metrics_missing{job="autobus"} == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "A rule of {{ $labels.name }} has no data, so it does not scale in."

      - alert: AutobusMessagesLost
        expr: delta(autobus_namespace_lost_messages{job="autobus"}[1h]) > 0
        labels: { severity: critical }
        annotations:
          summary: "The local namespace {{ $labels.name }} has lost messages to damage on its disk."

      - alert: AutobusGaveWay
        expr: increase(autobus_events_total{job="autobus", kind="yielded"}[1h]) > 0
        labels: { severity: warning }
        annotations:
          summary: Azure's own autoscale was switched on for a namespace, so autobus only watches it.

      - alert: AutobusNotificationFailed
        expr: increase(autobus_notifications_total{job="autobus", outcome="failed"}[1h]) > 0
        labels: { severity: warning }
        annotations:
          summary: A notification was refused, or given up after a day.

      - alert: AutobusLoopLate
        expr: histogram_quantile(0.99, rate(autobus_loop_lag_seconds_bucket{job="autobus"}[10m])) > 5
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Evaluations on {{ $labels.instance }} begin over 5 seconds late."
