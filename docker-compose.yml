# docker compose up --detach --scale worker=4
# docker compose exec api crossmode keys create --project NAME
name: crossmode

x-crossmode: &crossmode
  build: .
  restart: unless-stopped
  init: true
  stop_grace_period: 30s

x-stored: &stored
  <<: *crossmode
  environment:
    CROSSMODE_DATABASE_URL: postgresql://crossmode@/crossmode?host=/var/run/postgresql
    CROSSMODE_DASK_SCHEDULER: ${CROSSMODE_DASK_SCHEDULER:-}
  # Any other CROSSMODE_* settings.
  env_file: [{path: crossmode.env, required: false}]
  volumes: ["data:/data", "socket:/var/run/postgresql"]
  depends_on:
    postgres: {condition: service_healthy}

services:
  api:
    <<: *stored
    command: [crossmode, serve, --host, 0.0.0.0, --workers, "0"]
    ports: ["127.0.0.1:${CROSSMODE_PORT:-8000}:8000"]

  worker:
    <<: *stored
    command: [crossmode, worker]
    networks: [default, dask]
    healthcheck: {disable: true}

  # It has no network and so needs no password: only containers that mount its socket can reach it.
  postgres:
    image: postgres:17
    restart: unless-stopped
    network_mode: none
    environment:
      POSTGRES_USER: crossmode
      POSTGRES_HOST_AUTH_METHOD: trust
    volumes: ["database:/var/lib/postgresql/data", "socket:/var/run/postgresql"]
    healthcheck:
      # Over its own loopback, which stays silent until the first-time setup is over.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, crossmode]
      interval: 2s
      retries: 60

  # CROSSMODE_DASK_SCHEDULER=tcp://scheduler:8786 docker compose --profile dask up --detach
  scheduler:
    <<: *crossmode
    profiles: [dask]
    command: [dask, scheduler, --host, scheduler, --no-dashboard]
    networks: [dask]
    healthcheck: {disable: true}

  dask-worker:
    <<: *crossmode
    profiles: [dask]
    command: [dask, worker, "tcp://scheduler:8786", --no-dashboard]
    volumes: ["data:/data:ro"]
    networks: [dask]
    depends_on: [scheduler]
    healthcheck: {disable: true}

networks:
  # Dask runs any code that it is sent, so nothing but workers may reach it.
  dask: {internal: true}

volumes:
  data:
  database:
  socket:
