# Reads its settings from a file named .env. See "Docker" in docs/guides/deploy.md.
x-exulu: &exulu
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  env_file: .env
  volumes:
    - ./my_tools:/home/exulu:ro # the tool modules
    - files:/srv/exulu/files
  environment:
    DATABASE_URL: postgresql://exulu:${POSTGRES_PASSWORD:?}@postgres/exulu
    REDIS_URL: redis://redis:6379/0
    SECRET_KEY: ${SECRET_KEY:?}
    EXULU_ENCRYPTION_KEYS: ${EXULU_ENCRYPTION_KEYS:?}
    EXULU_PUBLIC_URL: ${EXULU_PUBLIC_URL:-http://127.0.0.1:8000}
    EXULU_FILES_URL: ${EXULU_FILES_URL:-file:///srv/exulu/files}
    EXULU_WORKERS: "false"
    FORWARDED_ALLOW_IPS: "*" # the port is published on loopback alone, for a proxy on this host that sets the header afresh

services:
  web:
    <<: *exulu
    ports: ["127.0.0.1:8000:8000"]
    depends_on:
      postgres: { condition: service_healthy }
      redis: { condition: service_started }
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/readyz')"]
      interval: 5s
      start_period: 60s

  worker:
    <<: *exulu
    command: [worker]
    depends_on:
      web: { condition: service_healthy } # which has migrated the database

  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: exulu
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, exulu]
      interval: 5s

  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --save, ""] # the database holds every job

volumes:
  files:
  postgres:
