# Outhook with PostgreSQL. docs/operating.md shows how to write the .env file that this reads.
name: outhook

services:
  outhook:
    build: ..
    environment:
      OUTHOOK_DATABASE_URL: postgres://outhook:${POSTGRES_PASSWORD:?set it in .env}@postgres/outhook
      OUTHOOK_SECRET_KEY: ${OUTHOOK_SECRET_KEY:?set it in .env}
      OUTHOOK_OPERATOR_TOKEN: ${OUTHOOK_OPERATOR_TOKEN:?set it in .env}
      OUTHOOK_PUBLIC_URL: ${OUTHOOK_PUBLIC_URL:-http://localhost:8040}
      OUTHOOK_LOG_FORMAT: json
    ports:
      # Plain HTTP: put a proxy that ends TLS in front of it.
      - 127.0.0.1:8040:8040
    depends_on:
      postgres:
        condition: service_healthy
    restart: unless-stopped
    # Longer than an attempt with the longest timeout, 60s, so that requests in flight are recorded.
    stop_grace_period: 80s
    read_only: true
    cap_drop: [ALL]
    security_opt: [no-new-privileges:true]

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: outhook
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, because the server that sets up a new database listens only on a socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, outhook]
      interval: 2s
      retries: 30
    restart: unless-stopped

volumes:
  postgres:
