apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "autobus.metadata" . | nindent 2 }}
data:
  {{- merge (dict "autobus.toml" .Values.config) .Values.files | toYaml | nindent 2 }}
