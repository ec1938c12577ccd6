# From the repository's root: docker build -f deploy/Dockerfile -t churn-scoring .
FROM python:3.11-slim-bookworm AS build
# For another warehouse or store: --build-arg EXTRAS=mysql,s3
ARG EXTRAS=""
RUN python -m venv /opt/churn
COPY . /source
RUN /opt/churn/bin/pip install --no-cache-dir --constraint /source/requirements.lock "/source${EXTRAS:+[$EXTRAS]}"

FROM python:3.11-slim-bookworm
# Java and ps for Spark, OpenMP for LightGBM, and tini to reap the processes that a killed job leaves.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends openjdk-17-jre-headless procps libgomp1 tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --create-home churn \
    && install --directory --owner churn --group churn /project
COPY --from=build /opt/churn /opt/churn
# HOME must be writable under any uid, and with a read-only root.
ENV PATH=/opt/churn/bin:$PATH HOME=/tmp
USER 10001:10001
WORKDIR /project
ENTRYPOINT ["tini", "--", "churn"]
CMD ["schedule", "--json-logs"]
