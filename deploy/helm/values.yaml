image:
  # Required: where you pushed the image.
  repository: ""
  # The chart's appVersion unless set. Keep the quotes.
  tag: ""
  pullSecrets: []

replicas: 2

# Required: where browsers reach Outhook, through your ingress.
publicUrl: ""

# Settings whose value is in a Secret, by their names without OUTHOOK_. The chart makes no Secret.
secrets:
  DATABASE_URL: {name: outhook, key: database-url}
  SECRET_KEY: {name: outhook, key: secret-key}
  OPERATOR_TOKEN: {name: outhook, key: operator-token}

# Other settings, likewise. For example: {BRAND: Acme, PARTITIONS: 2, SVIX_API: true, LANGUAGES: [ko, en]}
settings: {}

# Further variables, such as OTEL_EXPORTER_OTLP_ENDPOINT, and files, such as an authority or a logo.
extraEnv: []
volumes: []
volumeMounts: []

resources:
  requests: {cpu: 100m, memory: 256Mi}
  limits: {memory: 1Gi}

# For a web identity at AWS, whose token you project into a volume; docs/aws.md has an example.
serviceAccountName: ""

podAnnotations: {}
nodeSelector: {}
tolerations: []

serviceMonitor:
  enabled: false
  labels: {}
  # A key of scope monitor.
  token: {name: outhook, key: monitor-token}
