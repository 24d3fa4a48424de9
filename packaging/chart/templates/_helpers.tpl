{{/* The name of every object. */}}
{{- define "autobus.name" -}}
{{- if contains "autobus" .Release.Name -}}
{{ .Release.Name }}
{{- else -}}
{{ .Release.Name }}-autobus
{{- end -}}
{{- end }}

{{- define "autobus.selector" -}}
app.kubernetes.io/name: autobus
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Further labels may follow it. */}}
{{- define "autobus.metadata" -}}
name: {{ include "autobus.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "autobus.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* Not empty if the data folder is on a volume that outlasts the pod. */}}
{{- define "autobus.isPersistent" -}}
{{ if and .Values.persistence.enabled (not .Values.postgresql.secret) }}true{{ end }}
{{- end }}

{{/* What the portal and the API speak. Behind an Ingress, that ends TLS. */}}
{{- define "autobus.protocol" -}}
{{ if .Values.ingress.portalHost }}http{{ else }}https{{ end }}
{{- end }}

{{/*
Every probe asks /healthz, which answers once the database is open. /readyz fails when a single
namespace is in trouble, and would take the portal away from whoever came to mend that.
*/}}
{{- define "autobus.probe" -}}
httpGet:
  path: /healthz
  port: api
  scheme: {{ include "autobus.protocol" . | upper }}
timeoutSeconds: 5
{{- end }}
