# A shop: its products are in Postgres, its baskets in Redis, and nginx serves its catalogue.
services:
  db:
    image: ${POSTGRES_IMAGE:-postgres:17}
    environment:
      POSTGRES_DB: shop
      POSTGRES_HOST_AUTH_METHOD: trust
    ports: ["127.0.0.1:${DB_PORT:-15432}:5432"]
    healthcheck:
      # Over TCP: during its first setup, Postgres answers on its Unix socket and then restarts.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, postgres]
      interval: 1s
      retries: 60

  cache:
    image: ${REDIS_IMAGE:-redis:7}
    command: [redis-server, --protected-mode, "no"]
    ports: ["127.0.0.1:${CACHE_PORT:-16379}:6379"]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 1s
      retries: 60

  # Makes the tables, writes the catalogue, and exits.
  migrate:
    image: ${POSTGRES_IMAGE:-postgres:17}
    command: [psql, "postgres://postgres@db/shop", --set, ON_ERROR_STOP=1, --file, /migrations/shop.sql]
    volumes:
      - ./migrations:/migrations:ro
      - site:/site
    depends_on:
      db: { condition: service_healthy }

  web:
    image: ${NGINX_IMAGE:-nginx:1.27}
    ports: ["127.0.0.1:${WEB_PORT:-18080}:80"]
    volumes:
      - ./nginx.conf:/etc/nginx/conf.d/default.conf:ro
      - site:/site:ro
    depends_on:
      migrate: { condition: service_completed_successfully }
      cache: { condition: service_healthy }

volumes:
  site:
