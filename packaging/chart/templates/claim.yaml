{{- if include "autobus.isPersistent" . -}}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "autobus.metadata" . | nindent 2 }}
  annotations:
    # History outlasts `helm uninstall`.
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.persistence.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests:
      storage: {{ .Values.persistence.size | quote }}
{{- end }}
