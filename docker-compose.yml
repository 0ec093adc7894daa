# Evaluable on one host. Copy .env.example to .env and fill it in, then:
#
#   docker compose up --detach --build
#   docker compose run --rm api create-admin YOUR_NAME
name: evaluable

x-password: &password ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in .env}

x-settings: &settings
  DATABASE_URL: postgresql://evaluable@postgres:5432/evaluable
  PGPASSWORD: *password
  TEMPORAL_ADDRESS: temporal:7233
  TEMPORAL_NAMESPACE: default
  EVALUABLE_TEMPORAL_UI: ${EVALUABLE_TEMPORAL_UI:-}
  EVALUABLE_URL: ${EVALUABLE_URL:-} # For single sign-on, and the links in Slack messages.
  EVALUABLE_LOG_LEVEL: ${EVALUABLE_LOG_LEVEL:-info}
  OTEL_EXPORTER_OTLP_ENDPOINT: ${OTEL_EXPORTER_OTLP_ENDPOINT:-}

x-logging: &logging
  driver: local # It rotates, which the default does not.

x-evaluable: &evaluable
  build: .
  init: true
  cap_drop: [ALL]
  security_opt: [no-new-privileges=true]
  environment: *settings
  logging: *logging

x-server: &server
  <<: *evaluable
  restart: unless-stopped
  stop_grace_period: 30s
  networks: [default, temporal]
  depends_on:
    migrate: {condition: service_completed_successfully}
    temporal-namespace: {condition: service_completed_successfully}

x-patient: &patient
  interval: 10s
  timeout: 5s
  start_period: 60s
  retries: 6

services:
  api:
    <<: *server
    command: [api, --host, 0.0.0.0, --port, "8700"]
    environment:
      <<: *settings
      EVALUABLE_OIDC_ISSUER: ${EVALUABLE_OIDC_ISSUER:-}
      EVALUABLE_OIDC_CLIENT_ID: ${EVALUABLE_OIDC_CLIENT_ID:-}
      EVALUABLE_OIDC_CLIENT_SECRET: ${EVALUABLE_OIDC_CLIENT_SECRET:-}
      EVALUABLE_OIDC_SCOPES: ${EVALUABLE_OIDC_SCOPES:-}
      EVALUABLE_OIDC_ROLES: ${EVALUABLE_OIDC_ROLES:-}
      EVALUABLE_OIDC_UNITS: ${EVALUABLE_OIDC_UNITS:-}
    ports: ["127.0.0.1:${API_PORT:-8700}:8700"]
    volumes: ["workspaces:/workspaces:ro"]
    healthcheck:
      <<: *patient
      test: [CMD-SHELL, "curl --silent --fail --noproxy '*' http://127.0.0.1:8700/readyz"]

  worker:
    <<: *server
    command: [worker, --metrics, "0.0.0.0:9464"]
    deploy:
      replicas: ${WORKERS:-2}
    env_file:
      - {path: .env, required: false}
    environment:
      <<: *settings
      EVALUABLE_MODEL: ${EVALUABLE_MODEL:-}
      OPENAI_BASE_URL: ${OPENAI_BASE_URL:-}
      OPENAI_API_KEY: ${OPENAI_API_KEY:-}
      EVALUABLE_PROVIDERS: /etc/evaluable/providers.toml
      EVALUABLE_OIDC_CLIENT_SECRET: "" # It is in .env, but only the API needs it.
      # Agents are kept from these addresses, even where their range is allowed.
      EVALUABLE_NETWORK_DENY: api:8700 temporal:7243 temporal-ui:8080 ${EVALUABLE_NETWORK_DENY:-}
    volumes:
      - ${EVALUABLE_PROVIDERS:-/dev/null}:/etc/evaluable/providers.toml:ro
      - scratch:/data
      - workspaces:/workspaces
    healthcheck:
      <<: *patient
      test: [CMD-SHELL, "curl --silent --noproxy '*' http://127.0.0.1:9464/metrics | grep -q temporal_num_pollers"]

  migrate:
    <<: *evaluable
    command: [migrate]
    depends_on:
      postgres: {condition: service_healthy}

  postgres:
    image: postgres:18
    command: [postgres, -c, max_connections=400]
    restart: unless-stopped
    shm_size: 256m
    networks: [default, temporal]
    logging: *logging
    environment:
      POSTGRES_USER: evaluable
      POSTGRES_PASSWORD: *password
    volumes: ["postgres:/var/lib/postgresql"]
    healthcheck:
      <<: *patient
      # Over TCP, as the image's first start runs a passing server on the socket alone.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, evaluable]

  temporal-schema:
    image: temporalio/admin-tools:1.31.0
    depends_on:
      postgres: {condition: service_healthy}
    environment:
      SQL_PASSWORD: *password
    entrypoint: [sh, -ec]
    command:
      - |
        prepare() {
          tool="temporal-sql-tool --plugin postgres12 --ep postgres -p 5432 -u evaluable --db $$1"
          $$tool create
          $$tool setup-schema -v 0.0
          $$tool update-schema -d "/etc/temporal/schema/postgresql/v12/$$2/versioned"
        }
        prepare temporal temporal
        prepare temporal_visibility visibility

  temporal:
    image: temporalio/server:1.31.0
    restart: unless-stopped
    logging: *logging
    depends_on:
      temporal-schema: {condition: service_completed_successfully}
    environment:
      DB: postgres12
      DB_PORT: "5432"
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: evaluable
      POSTGRES_PWD: *password
      BIND_ON_IP: 0.0.0.0
      NUM_HISTORY_SHARDS: "64" # Fixed for good by the first start.
      LOG_LEVEL: warn
      DYNAMIC_CONFIG_FILE_PATH: /etc/temporal/evaluable.yaml
      TEMPORAL_VERSION_CHECK_DISABLED: "1"
    configs:
      - {source: temporal, target: /etc/temporal/evaluable.yaml}
    networks: [temporal]
    healthcheck:
      <<: *patient
      test: [CMD, nc, -z, 127.0.0.1, "7233"]

  temporal-namespace:
    image: temporalio/admin-tools:1.31.0
    depends_on:
      temporal: {condition: service_healthy}
    networks: [temporal]
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      TEMPORAL_NAMESPACE: default
    entrypoint: [sh, -ec]
    command:
      - |
        for attempt in $$(seq 60); do
          temporal operator namespace describe --namespace "$$TEMPORAL_NAMESPACE" && exit
          temporal operator namespace create --namespace "$$TEMPORAL_NAMESPACE" --retention 720h || sleep 1
        done
        exit 1

  temporal-ui:
    image: temporalio/ui:2.49.1
    restart: unless-stopped
    logging: *logging
    depends_on:
      temporal: {condition: service_healthy}
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      TEMPORAL_NOTIFY_ON_NEW_VERSION: "false"
    networks: [temporal]

networks:
  # Temporal has no sign-in. A Linux host reaches even unpublished ports, unless it has no address on the bridge.
  temporal:
    internal: true
    driver_opts:
      com.docker.network.bridge.inhibit_ipv4: "true"

configs:
  temporal:
    content: |
      frontend.enableServerVersionCheck: [{value: false}]
      system.enableActivityEagerExecution: [{value: true}]
      history.timerProcessorMaxTimeShift: [{value: 20ms}]

volumes:
  postgres:
  scratch:
  workspaces:
