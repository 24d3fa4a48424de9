# docs/containers.md explains how these go together.

image:
  # Required: where you pushed the image, such as example.azurecr.io/autobus.
  repository: ""
  # By default, the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# The configuration file of `serve`, as text: --set-file config=autobus.toml
config: ""
# Files to put beside it, by name: --set-file 'files.orders\.json=orders.json'
files: {}
# The name of a Secret whose keys become variables, such as AUTOBUS_OIDC_CLIENT_SECRET.
secret: ""

workloadIdentity:
  # The managed identity or application that is federated with the chart's service account.
  clientId: ""
  # By default, the cluster's.
  tenantId: ""

# More than one needs `postgresql`.
replicas: 1

postgresql:
  # The name of a Secret that holds the database's URL. With none, the database is SQLite.
  secret: ""
  key: url

# The volume for SQLite. Without it, history, pins and pauses end with the pod.
persistence:
  enabled: true
  size: 4Gi
  # By default, the cluster's. It must give a disk: SQLite does not work on a file share.
  storageClass: ""

# With a host for the portal there is an Ingress, which must end TLS.
ingress:
  portalHost: ""
  # Optional, for `autobus --server`.
  apiHost: ""
  className: ""
  annotations: {}
  # The certificate for the hosts. With none, the ingress controller's default is used.
  tlsSecret: ""

# A PodMonitor and a PrometheusRule, for the Prometheus operator.
monitoring:
  enabled: false
  # What your Prometheus selects them by, such as `release: kube-prometheus-stack`.
  labels: {}

resources:
  requests: { cpu: 50m, memory: 128Mi }
  limits: { memory: 1Gi }

# As in a pod's specification.
env: []
volumes: []
volumeMounts: []
podLabels: {}
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
