# Put the config in config/standalone.config.json and the secrets in .env; `pixrelay init` writes
# both. Then: docker compose up --detach --build. See docs/guides/deployment.md.
name: pixrelay

x-common: &common
  restart: unless-stopped
  logging:
    driver: local  # rotates, unlike the default

x-service: &service
  <<: *common
  build: .
  init: true
  stop_grace_period: 1m
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  networks: [default, servers]
  extra_hosts: ["host.docker.internal:host-gateway"]  # for a TelePost on this host
  env_file:
    - path: .env
      required: false
  environment:
    PIXRELAY_NATS_URL: nats://nats:4222
    PIXRELAY_DATABASE_URL: postgresql://pixrelay@postgres:5432/pixrelay
    PGPASSWORD: ${POSTGRES_PASSWORD:-pixrelay}  # outside the URL, so it needs no escaping
    PIXRELAY_DATA_DIR: /app/data/pixrelay
    PIXIV_DOWNLOADER_CONFIG: /app/config/standalone.config.json
    PIXIV_DOWNLOAD_DIR: /app/data/downloads
    PIXIV_DATABASE_PATH: /app/data/pixiv-downloader.db  # keeps state out of the read-only config
    PORT: "8090"
    PIXRELAY_DELIVERY_PORT: "8091"

x-health: &health
  interval: 10s
  timeout: 5s
  retries: 3
  start_period: 1m

services:
  nats:
    <<: *common
    image: nats:2.15-alpine
    command: ["--config", "/etc/nats/pixrelay.conf"]
    stop_grace_period: 1m
    networks: [servers]
    volumes:
      - ./deploy/nats.conf:/etc/nats/pixrelay.conf:ro
      - nats:/data
    healthcheck:
      <<: *health
      test: ["CMD", "wget", "-q", "-O", "/dev/null", "http://127.0.0.1:8222/healthz"]

  postgres:
    <<: *common
    image: postgres:17-alpine
    stop_grace_period: 1m
    networks: [servers]
    environment:
      POSTGRES_USER: pixrelay
      POSTGRES_DB: pixrelay
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-pixrelay}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      <<: *health
      test: ["CMD", "pg_isready", "--host=127.0.0.1", "--username=pixrelay"]

  scheduler:
    <<: *service
    command: ["scheduler"]
    depends_on:
      nats:
        condition: service_healthy
      postgres:  # slots run without it, so do not wait for its health
        condition: service_started
        required: false
    ports:
      - "127.0.0.1:8090:8090"
    volumes:
      - ./config:/app/config:ro
      - scheduler:/app/data
    healthcheck:
      <<: *health
      # http.client, because urllib would go through a proxy that .env sets for Pixiv.
      test:
        - CMD
        - python
        - -c
        - &probe |
          import http.client, sys
          connection = http.client.HTTPConnection("127.0.0.1", int(sys.argv[1]), timeout=4)
          connection.request("GET", "/health")
          sys.exit(connection.getresponse().status != 200)
        - "8090"

  delivery:
    <<: *service
    command: ["delivery"]
    depends_on:
      nats:
        condition: service_healthy
    volumes:
      - ./config:/app/config:ro
      - delivery:/app/data
    healthcheck:
      <<: *health
      test: ["CMD", "python", "-c", *probe, "8091"]

networks:
  servers:
    internal: true

volumes:
  nats:
  postgres:
  scheduler:
  delivery:
