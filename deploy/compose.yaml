# Retinue on one server, behind a TLS proxy on that server. See docs/operations.md.
name: retinue

x-retinue: &retinue
  build: {context: .., dockerfile: deploy/Dockerfile}
  env_file: .env
  environment:
    DATABASE_URL: postgres://retinue:${POSTGRES_PASSWORD:?Set it in deploy/.env}@postgres/retinue
    REDIS_URL: redis://redis:6379/0
    RETINUE_SECRET_KEY: ${RETINUE_SECRET_KEY:?Set it in deploy/.env}
    RETINUE_URL: ${RETINUE_URL:?Set it in deploy/.env}
    # A proxy on the host arrives from the network's gateway.
    RETINUE_PROXIES: ${RETINUE_PROXIES:-172.30.77.1}
  volumes: ["data:/data"]
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_healthy}
  init: true  # reaps what MCP servers and scripts leave behind
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: &logging {driver: local}  # which rotates

services:
  web:
    <<: *retinue
    command: [retinue, serve, --host, 0.0.0.0, --no-browser]
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      test: [CMD, python, -c, "from http.client import HTTPConnection as C; c = C('127.0.0.1', 8000); c.request('GET', '/healthz'); exit(c.getresponse().status != 200)"]
      interval: 10s
      timeout: 8s
      start_period: 60s

  worker:
    <<: *retinue
    command: [retinue, worker]
    deploy: {replicas: 2}

  redis:
    image: redis:7-alpine
    command: [redis-server, --save, ""]  # It holds nothing that would be missed.
    healthcheck: {test: [CMD, redis-cli, ping], interval: 5s}
    restart: unless-stopped
    logging: *logging

  postgres:
    image: postgres:15-alpine
    environment:
      POSTGRES_USER: retinue
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set it in deploy/.env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    # Over TCP, since the server that first sets the database up listens only on a socket.
    healthcheck: {test: [CMD, pg_isready, -h, 127.0.0.1, -U, retinue], interval: 5s, start_period: 30s}
    restart: unless-stopped
    logging: *logging

volumes:
  data:
  postgres:

networks:
  default:
    ipam:
      config: [{subnet: 172.30.77.0/24, gateway: 172.30.77.1}]
