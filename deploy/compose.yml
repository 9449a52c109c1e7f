# One machine: Postgres, Redis, a scheduler that also serves Slack and the API, and two workers.
# Copy env.example to .env beside this file, fill it in, then: docker compose -f deploy/compose.yml up --detach
name: signalbox

x-signalbox: &signalbox
  build: ..
  restart: unless-stopped
  env_file: .env
  environment:
    DATABASE_URL: postgres://signalbox:${POSTGRES_PASSWORD:?set it in deploy/.env}@postgres/signalbox
    REDIS_URL: redis://redis
    SIGNALBOX_DRAIN: ${SIGNALBOX_DRAIN:-24h}
  volumes:
    - ${PROJECT_DIR:?set it in deploy/.env}:/project
  # Longer than SIGNALBOX_DRAIN, the time that running tasks are given to finish. An idle process stops at once.
  stop_grace_period: 24h1m
  depends_on:
    postgres: { condition: service_healthy }
    redis: { condition: service_healthy }

services:
  scheduler:
    <<: *signalbox
    command: [start, --role, "slack,scheduler"]
    ports: ["127.0.0.1:3000:3000"]

  worker:
    <<: *signalbox
    command: [start, --role, worker]
    deploy: { replicas: 2 }

  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: signalbox
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, signalbox]
      interval: 2s
      retries: 30

  # Everything in Redis is made again from Postgres, so it keeps nothing on disk.
  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --save, "", --maxmemory-policy, noeviction]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 2s
      retries: 30

volumes:
  postgres:
