# Kafka, two workers and a simulated match: `docker compose up --build`, then open http://127.0.0.1:8000.
# The first start prints the page's token, and so does `docker compose exec worker-1 cat /tokens/access-token`.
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
  environment:
    WOWCAST_BROKER: kafka:19092
    WOWCAST_ACCESS_TOKEN_FILE: /tokens/access-token # both are made by the first worker to start
    WOWCAST_READ_TOKEN_FILE: /tokens/read-token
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
    volumes: ["worker-1:/data", "tokens:/tokens"]

  worker-2:
    <<: *worker
    ports: ["127.0.0.1:8001:8000"]
    volumes: ["worker-2:/data", "tokens:/tokens"]

  demo-feed:
    <<: *wowcast
    command: [feed, --demo, --speed, "10"]
    restart: on-failure
    depends_on:
      worker-1:
        condition: service_healthy
      worker-2:
        condition: service_healthy

  # In place of the match: `docker compose --profile bluesky up --build --scale demo-feed=0`.
  bluesky-feed:
    <<: *wowcast
    profiles: [bluesky]
    command: [feed, --live, bluesky, --since, 2h, --state, /data/state] # it follows the pipeline's watchlists
    volumes: ["bluesky-feed:/data"]
    restart: unless-stopped
    depends_on:
      worker-1:
        condition: service_healthy
      worker-2:
        condition: service_healthy

  # docs/alerting.md describes these three.
  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=2d # alerts quote tweets, which their authors may delete
      - --web.external-url=http://127.0.0.1:9090
      - --web.cors.origin=http://127.0.0.1:9090 # by default any web page may query it
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./deploy/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./deploy/prometheus-rules.yml:/etc/prometheus/prometheus-rules.yml:ro
      - tokens:/etc/prometheus/tokens:ro
      - prometheus:/prometheus
    group_add: ["10001"] # the workers' group, which can read the read-only token and not the other
    depends_on: [worker-1] # whose image gives the volume of tokens its owner
    healthcheck:
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:9090/-/ready"]

  alertmanager:
    image: prom/alertmanager:v0.28.1
    restart: unless-stopped
    command:
      - --config.file=/etc/alertmanager/alertmanager.yml
      - --storage.path=/alertmanager
      - --cluster.listen-address=
      - --web.external-url=http://127.0.0.1:9093
    ports: ["127.0.0.1:9093:9093"]
    volumes:
      - ./deploy/alertmanager.yml:/etc/alertmanager/alertmanager.yml:ro
      - ./deploy/alertmanager.tmpl:/etc/alertmanager/alertmanager.tmpl:ro
      - alertmanager:/alertmanager
    healthcheck:
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:9093/-/ready"]

  grafana:
    image: grafana/grafana:12.1.1
    restart: unless-stopped
    ports: ["127.0.0.1:3000:3000"]
    environment: # read-only, with no account and so no password
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/wowcast.json
    volumes:
      - ./deploy/grafana/datasource.yml:/etc/grafana/provisioning/datasources/wowcast.yml:ro
      - ./deploy/grafana/provider.yml:/etc/grafana/provisioning/dashboards/wowcast.yml:ro
      - ./deploy/grafana/wowcast.json:/etc/grafana/dashboards/wowcast.json:ro
    healthcheck:
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:3000/api/health"]

volumes:
  kafka:
  worker-1:
  worker-2:
  bluesky-feed:
  tokens:
  prometheus:
  alertmanager:
