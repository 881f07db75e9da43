image:
  # No image is published, so build one from the Dockerfile and name it here.
  repository: ""
  # The chart's appVersion, if empty.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

replicas: 2

# The existing Secrets and keys that hold the PostgreSQL URL and the relay's secret key.
database:
  secret: signoff
  key: SIGNOFF_DATABASE_URL
secretKey:
  secret: signoff
  key: SIGNOFF_SECRET_KEY
# Existing Secrets whose keys all become variables, such as SLACK_BOT_TOKEN.
envFromSecrets: [signoff]

# The part of signoff.toml that needs a restart. Changing it replaces the pods.
settings: ""
# The part that reloads: [default], [[rules]] and [[people]].
rules: ""
# A ConfigMap of your own with the key signoff.toml, in place of `settings` and `rules`.
existingConfigMap: ""

service:
  type: ClusterIP
  port: 80
  annotations: {}

ingress:
  enabled: false
  className: ""
  host: ""
  # An existing Secret with the host's certificate.
  tlsSecret: ""
  annotations: {}

resources:
  requests:
    cpu: 100m
    memory: 128Mi
  limits:
    memory: 1Gi

# How much a pod may write to /tmp, where exports are put together.
temporarySize: 4Gi

env: []
volumes: []
volumeMounts: []
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  seccompProfile:
    type: RuntimeDefault
