# Kafka, two workers and a simulated match: `docker compose up --build`, then open http://127.0.0.1:8000.
# docs/operations.md says how to feed it something real.
name: wowcast

x-wowcast: &wowcast
  build:
    context: .
    dockerfile: deploy/Dockerfile
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  environment:
    WOWCAST_BROKER: kafka:19092

x-worker: &worker
  <<: *wowcast
  command: [worker, --shards, "4", --state, /data/state, --listen, "0.0.0.0:8000"]
  restart: unless-stopped
  stop_grace_period: 60s # for a last checkpoint
  depends_on:
    kafka:
      condition: service_healthy
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz', timeout=4)"]
    interval: 10s
    timeout: 5s
    retries: 6
    start_period: 180s # the first start compiles the kernels

services:
  kafka:
    image: apache/kafka:4.1.1
    restart: unless-stopped
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INSIDE://:19092,OUTSIDE://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,OUTSIDE://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,OUTSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:19092"]
      interval: 15s
      timeout: 15s
      retries: 8
      start_period: 30s

  worker-1:
    <<: *worker
    ports: ["127.0.0.1:8000:8000"]
    volumes: ["worker-1:/data"]

  worker-2:
    <<: *worker
    ports: ["127.0.0.1:8001:8000"]
    volumes: ["worker-2:/data"]

  demo-feed:
    <<: *wowcast
    command: [feed, --demo, --speed, "10"]
    restart: on-failure
    depends_on:
      worker-1:
        condition: service_healthy
      worker-2:
        condition: service_healthy

volumes:
  kafka:
  worker-1:
  worker-2:
