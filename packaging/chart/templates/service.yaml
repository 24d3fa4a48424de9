{{- $protocol := include "autobus.protocol" . -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "autobus.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "autobus.selector" . | nindent 4 }}
  ports:
    - { name: portal, port: 7080, targetPort: portal, appProtocol: {{ $protocol }} }
    - { name: api, port: 7443, targetPort: api, appProtocol: {{ $protocol }} }
