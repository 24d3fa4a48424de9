{{- if and (gt (int .Values.replicas) 1) (not .Values.postgresql.secret) }}
{{- fail "more than one replica needs postgresql.secret: with a database each, they would all scale" }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "autobus.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    {{- if .Values.postgresql.secret }}
    type: RollingUpdate
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
    {{- else }}
    # With no shared database there is no shared lease, so two pods must never overlap.
    type: Recreate
    {{- end }}
  selector:
    matchLabels:
      {{- include "autobus.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "autobus.selector" . | nindent 8 }}
        {{- if .Values.workloadIdentity.clientId }}
        azure.workload.identity/use: "true"
        {{- end }}
        {{- with .Values.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      annotations:
        # A change to what is read only at the start replaces the pods: the identity, and the
        # options above the file's first table. `serve` takes up the tables as they change.
        {{- $options := regexSplit `(?m)^[ \t]*\[\[` .Values.config 2 | first | trim }}
        checksum/start: {{ list $options .Values.workloadIdentity | toJson | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ include "autobus.name" . }}
      # A service named autobus-api would otherwise add variables that begin with AUTOBUS_.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: autobus
          image: "{{ required "image.repository must say where you pushed the image" .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - serve
            - --config=/etc/autobus/autobus.toml
            {{- with .Values.ingress.portalHost }}
            - --behind-proxy
            - {{ printf "--portal-url=https://%s" . | quote }}
            {{- end }}
            {{- if .Values.monitoring.enabled }}
            - --metrics=0.0.0.0:7090
            {{- end }}
          {{- if or .Values.postgresql.secret .Values.env }}
          env:
            {{- if .Values.postgresql.secret }}
            - name: AUTOBUS_DATABASE
              valueFrom:
                secretKeyRef:
                  name: {{ .Values.postgresql.secret | quote }}
                  key: {{ .Values.postgresql.key | quote }}
            {{- end }}
            {{- with .Values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- end }}
          {{- with .Values.secret }}
          envFrom:
            - secretRef: { name: {{ quote . }} }
          {{- end }}
          ports:
            - { name: portal, containerPort: 7080 }
            - { name: api, containerPort: 7443 }
            {{- if .Values.monitoring.enabled }}
            - { name: metrics, containerPort: 7090 }
            {{- end }}
          # Five minutes, for a migration of a large database.
          startupProbe:
            {{- include "autobus.probe" . | nindent 12 }}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            {{- include "autobus.probe" . | nindent 12 }}
            failureThreshold: 6
          readinessProbe:
            {{- include "autobus.probe" . | nindent 12 }}
          # The pod goes on answering until the ingress has stopped sending to it.
          lifecycle:
            preStop:
              sleep: { seconds: 5 }
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - { name: config, mountPath: /etc/autobus, readOnly: true }
            - { name: data, mountPath: /var/lib/autobus }
            {{- with .Values.volumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: config
          configMap: { name: {{ include "autobus.name" . }} }
        - name: data
          {{- if include "autobus.isPersistent" . }}
          persistentVolumeClaim: { claimName: {{ include "autobus.name" . }} }
          {{- else }}
          emptyDir: {}
          {{- end }}
        {{- with .Values.volumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      topologySpreadConstraints:
        {{- range list "topology.kubernetes.io/zone" "kubernetes.io/hostname" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "autobus.selector" $ | nindent 14 }}
        {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- range $key, $value := pick .Values "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- if $value }}
      {{- dict $key $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
