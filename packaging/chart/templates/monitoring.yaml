{{- if .Values.monitoring.enabled }}
{{- /* A job for each release, so that one installation's leader does not hide another's absence. */}}
{{- $job := printf "%s/%s" .Release.Namespace (include "autobus.name" .) }}
{{- $alerts := .Files.Get "alerts.yml" | replace `job="autobus"` (printf `job=%q` $job) | fromYaml -}}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "autobus.metadata" . | nindent 2 }}
    {{- with .Values.monitoring.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "autobus.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: metrics
      path: /metrics
      relabelings:
        - { action: replace, targetLabel: job, replacement: {{ quote $job }} }
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "autobus.metadata" . | nindent 2 }}
    {{- with .Values.monitoring.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  groups:
    {{- required "the chart's alerts.yml must be a link to ../prometheus/alerts.yml" $alerts.groups | toYaml | nindent 4 }}
{{- end }}
