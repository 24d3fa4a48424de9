{{- $ingress := .Values.ingress }}
{{- if and $ingress.apiHost (has $ingress.portalHost (list "" $ingress.apiHost)) }}
{{- fail "ingress.apiHost needs an ingress.portalHost of another name" }}
{{- end }}
{{- if $ingress.portalHost -}}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "autobus.metadata" . | nindent 2 }}
  {{- with $ingress.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- with $ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  tls:
    - hosts: {{ list $ingress.portalHost $ingress.apiHost | compact | toJson }}
      {{- with $ingress.tlsSecret }}
      secretName: {{ quote . }}
      {{- end }}
  rules:
    {{- range $port, $host := dict "portal" $ingress.portalHost "api" $ingress.apiHost }}
    {{- if $host }}
    - host: {{ quote $host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: {{ include "autobus.name" $ }}
                port: { name: {{ $port }} }
    {{- end }}
    {{- end }}
{{- end }}
