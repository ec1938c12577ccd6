# PostgreSQL and the scheduler on one machine. docs/guides/deployment.md has the steps.
name: churn

x-churn: &churn
  build:
    context: ../..
    dockerfile: deploy/Dockerfile
  depends_on:
    warehouse:
      condition: service_healthy
  volumes:
    - project:/project
  read_only: true
  tmpfs:
    - /tmp:exec  # Java unpacks native libraries there
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  warehouse:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_DB: warehouse
      POSTGRES_PASSWORD: ${ADMIN_PASSWORD:?set it in .env}
      JOB_PASSWORD: ${JOB_PASSWORD:?set it in .env}
      BI_PASSWORD: ${BI_PASSWORD:?set it in .env}
    ports:
      - 127.0.0.1:5432:5432
    volumes:
      - warehouse:/var/lib/postgresql/data
      - ../roles.sql:/docker-entrypoint-initdb.d/1-roles.sql:ro
      - ./first-start.sql:/docker-entrypoint-initdb.d/2-first-start.sql:ro
    healthcheck:
      # Over TCP, which is closed until the scripts above have run.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=postgres]
      interval: 5s
      retries: 30

  scheduler:
    <<: *churn
    restart: unless-stopped
    stop_grace_period: 60s
    environment:
      CHURN_WAREHOUSE__URL: postgresql://churn_job@warehouse/warehouse
      CHURN_WAREHOUSE__SCHEMA: churn
      PGPASSWORD: ${JOB_PASSWORD}  # apart from the URL, so that any character will do
      CHURN_ALERTS__URLS:  # passed on only if it is set

  # Loads a file as the administrator, since the job's role may only read the source tables.
  load:
    <<: *churn
    profiles: [setup]
    entrypoint: [tini, --, churn, load]
    environment:
      CHURN_WAREHOUSE__URL: postgresql://postgres@warehouse/warehouse
      PGPASSWORD: ${ADMIN_PASSWORD}

volumes:
  project:
  warehouse:
