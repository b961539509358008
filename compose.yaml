# The service and its database. docs/runbook.md says how to set the three secrets.
services:
  driftbandit:
    build: .
    environment:
      DRIFTBANDIT_STORE: postgresql://driftbandit@database/driftbandit
      PGPASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD}
      DRIFTBANDIT_ADMIN_TOKEN: ${DRIFTBANDIT_ADMIN_TOKEN:?Set DRIFTBANDIT_ADMIN_TOKEN}
      DRIFTBANDIT_CLIENT_TOKEN: ${DRIFTBANDIT_CLIENT_TOKEN:?Set DRIFTBANDIT_CLIENT_TOKEN}
    ports:
      - "127.0.0.1:8000:8000"
    depends_on:
      database:
        condition: service_healthy
    read_only: true
    tmpfs:
      - /tmp
    stop_grace_period: 20s # the service stops within 15
    restart: unless-stopped

  database:
    image: postgres:17
    environment:
      POSTGRES_USER: driftbandit
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, because the server that sets up a new database listens only on its socket.
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "driftbandit"]
      interval: 2s
      retries: 30
    restart: unless-stopped

volumes:
  database:
