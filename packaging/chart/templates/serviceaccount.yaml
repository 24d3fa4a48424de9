apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "autobus.metadata" . | nindent 2 }}
  {{- if .Values.workloadIdentity.clientId }}
  annotations:
    azure.workload.identity/client-id: {{ .Values.workloadIdentity.clientId | quote }}
    {{- with .Values.workloadIdentity.tenantId }}
    azure.workload.identity/tenant-id: {{ quote . }}
    {{- end }}
  {{- end }}
# autobus never calls Kubernetes. Workload identity mounts a token of its own.
automountServiceAccountToken: false
