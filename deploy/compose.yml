# signoff on PostgreSQL. Put the variables below in deploy/.env, then:
#   docker compose -f deploy/compose.yml up -d
#   docker compose -f deploy/compose.yml exec signoff signoff token create my-agent
name: signoff

services:
  signoff:
    build: ..
    restart: unless-stopped
    stop_grace_period: 30s
    depends_on:
      postgres:
        condition: service_healthy
    ports:
      - "127.0.0.1:8787:8787"
    environment:
      SIGNOFF_DATABASE_URL: postgres://signoff:${POSTGRES_PASSWORD:?make one with openssl rand -hex 24}@postgres/signoff
      SIGNOFF_SECRET_KEY: ${SIGNOFF_SECRET_KEY:?make one with openssl rand -base64 32, and keep a copy}
      SIGNOFF_CHANNEL: ${SIGNOFF_CHANNEL:?the channel that gets the cards}
      SIGNOFF_REVIEWERS: ${SIGNOFF_REVIEWERS:?who may approve, with commas}
      SLACK_BOT_TOKEN: ${SLACK_BOT_TOKEN:?from the Slack app}
      SLACK_APP_TOKEN: ${SLACK_APP_TOKEN:?from the Slack app}
    # For rules, mount a settings file:
    # volumes: ["./signoff.toml:/data/signoff.toml:ro"]

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: signoff
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?make one with openssl rand -hex 24}
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, signoff]
      interval: 2s
      retries: 30
    volumes:
      - postgres:/var/lib/postgresql/data

volumes:
  postgres:
