# Unknown keys are refused. A secret is always given as {name: SECRET, key: KEY} of a Secret that exists already.
# Pods read secrets at start-up, so restart them after a rotation. Only a prismadv.token.file is read again.

image:
  # Build services/Dockerfile, push it to your registry and name it here.
  repository: prismadv
  tag: "" # The chart's appVersion if empty.
  digest: "" # Takes the tag's place.
  pullPolicy: IfNotPresent
  pullSecrets: [] # Names.

# The source topics that each owner may gate, such as {ml: [orders]}. The generator has no pod until there is one.
# List an owner's dead-letter topics here too, but no `decisions.<source>`: shared delivery needs only the source.
owners: {}

kafka:
  broker: kafka:9092
  topicPrefix: ""
  replicationFactor: 0 # Of the topics that the services create. 0 leaves it to the broker.
  reachSeconds: 4 # How long Kafka may take to answer a probe.
  # librdkafka properties, such as {security.protocol: sasl_ssl}.
  # For OAUTHBEARER, name a prismadv.token.function, prismadv.token.command or prismadv.token.file here.
  properties: {}
  # Properties whose value is a secret's content, such as {sasl.password: {name: kafka-user, key: password}}.
  secretProperties: {}
  # Properties whose value is the path of a secret's file, such as {ssl.ca.location: {name: kafka-ca, key: ca.crt}}.
  secretFiles: {}

# Like `kafka`, for the validator's registry client. `url` is one of the properties.
schemaRegistry:
  properties: {}
  secretProperties: {}
  secretFiles: {}

# Learning needs one of the two.
storage:
  existingClaim: "" # ReadWriteMany, unless all pods share a node.
  url: "" # Such as s3://bucket/prismadv. The image must hold the fsspec package for it.

# Only the generator and the optimizer get these. With no name, no model is called.
model:
  name: ""
  apiKey: {}
  settings: {} # Such as {api_base: ..., share_values: false}.

# Another model to rewrite the prompts. Only the optimizer gets it.
proposer:
  name: ""
  apiKey: {}
  settings: {}

spark:
  # The JVM's heap, in per cent of the validator's memory limit. The rest is for Python and the JVM's own needs.
  heapPercent: 50
  # The cores that one validator uses, in its pod or on the master.
  cores: 2
  conf: {} # Further Spark properties.
  # An existing standalone master, spark://HOST:PORT. If empty, Spark runs in the validator's pod.
  master: ""
  # With a master: a volume that the workers also mount at this path.
  scratch:
    existingClaim: ""
    path: /mnt/prismadv-scratch
  # With a master: where it and its workers run, as NetworkPolicy peers, and the ports on which they reach a validator.
  peers: []
  driverPort: 7078
  blockManagerPort: 7079

validator:
  replicas: 2 # More than the sources have partitions would stand idle.
  autoscaling:
    enabled: false
    minReplicas: 2
    maxReplicas: 6
    cpuPercent: 70
  # Each service's own settings, under the names that they have in its configuration file.
  settings:
    engine: spark
  resources:
    requests: {cpu: "1", memory: 3Gi}
    limits: {memory: 3Gi}
  # The keys from here on are the same for each service.
  tmpSize: 4Gi # /tmp, the only place to write besides the claims.
  terminationSeconds: 180
  maxUnavailable: 1 # Of its disruption budget.
  kafka: {} # Its own properties, secretProperties and secretFiles, over the shared ones: one Kafka user a service.
  egress: [] # NetworkPolicy rules beside networkPolicy.egress.
  env: []
  envFrom: []
  volumes: []
  volumeMounts: []
  podAnnotations: {}
  podLabels: {}
  nodeSelector: {}
  tolerations: []
  affinity: {} # If empty, validators prefer different nodes.
  priorityClassName: ""

# The generator and the optimizer have one pod each. After an eviction, its successor may start while it still stops.
generator:
  resources:
    requests: {cpu: 250m, memory: 1Gi}
    limits: {memory: 2Gi}
  tmpSize: 1Gi
  terminationSeconds: 60
  maxUnavailable: 1

optimizer:
  settings: {} # Such as {drift_window_seconds: 86400, drift_budget: 0.002}.
  resources:
    requests: {cpu: 250m, memory: 1Gi}
    limits: {memory: 2Gi}
  tmpSize: 2Gi
  terminationSeconds: 60
  maxUnavailable: 1

log:
  level: info
  format: json

# Probes and metrics.
http:
  host: 0.0.0.0
  port: 9464

serviceAccount:
  existing: "" # If empty, the chart creates one with no rights.
  annotations: {}

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}

securityContext:
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}

disruptionBudgets:
  enabled: true

networkPolicy:
  enabled: true
  # Who may reach the HTTP port. Your Prometheus must be among them.
  metricsFrom:
    - podSelector: {}
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: monitoring}
  # Rules for all services, such as the one for Kafka. A service with no rule here or of its own may reach anything.
  # One with a rule reaches only that, DNS and spark.peers: allow the bucket, the schema registry and the model too.
  egress: []

serviceMonitor:
  enabled: false
  labels: {}
  interval: 30s

# Enable the alerts in only one release for each Prometheus. Both kinds need the Prometheus Operator, which is untested.
prometheusRule:
  enabled: false
  labels: {}

# A ConfigMap for Grafana's sidecar.
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}
