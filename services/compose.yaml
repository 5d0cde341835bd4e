# A local stack, with Kafka on localhost:9092 and Prometheus on localhost:9090:
#   SOURCE_TOPIC=orders docker compose --file services/compose.yaml up --build
name: prismadv

x-environment: &environment
  PRISMADV_BROKER: kafka:19092
  PRISMADV_HTTP_HOST: 0.0.0.0
  PRISMADV_LOG_FORMAT: console
  PRISMADV_OWNERS: '{"default": ["${SOURCE_TOPIC:-orders}"]}'
  PRISMADV_STORAGE: /var/lib/prismadv

x-service: &service
  build: {context: .., dockerfile: services/Dockerfile}
  environment: *environment
  depends_on:
    kafka: {condition: service_healthy}
  restart: on-failure
  read_only: true
  cap_drop: [ALL]
  # Spark unpacks native libraries there.
  tmpfs: ["/tmp:exec,mode=1777"]
  volumes: ["storage:/var/lib/prismadv"]
  stop_grace_period: 1m
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9464/readyz', timeout=5)"]
    interval: 10s
    start_period: 2m

services:
  kafka:
    image: apache/kafka:4.1.1
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: HOST://:9092,STACK://:19092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://localhost:9092,STACK://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,STACK:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: STACK
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: "0"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 10s
      start_period: 1m

  generator:
    <<: *service
    command: [serve, generator]

  validator:
    <<: *service
    command: [serve, validator]
    # The generator creates the topics.
    depends_on:
      generator: {condition: service_healthy}
    environment:
      <<: *environment
      PRISMADV_ENGINE: ${ENGINE:-spark}
      PRISMADV_INSTANCE: compose

  optimizer:
    <<: *service
    command: [serve, optimizer]

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["../helm/prismadv/files/alerts.yaml:/etc/prometheus/alerts.yaml:ro"]
    configs:
      - {source: prometheus, target: /etc/prometheus/prometheus.yml}

configs:
  prometheus:
    content: |
      global: {scrape_interval: 15s, evaluation_interval: 15s}
      rule_files: [alerts.yaml]
      scrape_configs:
        - {job_name: prismadv-generator, static_configs: [{targets: ["generator:9464"]}]}
        - {job_name: prismadv-validator, static_configs: [{targets: ["validator:9464"]}]}
        - {job_name: prismadv-optimizer, static_configs: [{targets: ["optimizer:9464"]}]}

volumes:
  kafka:
  storage:
