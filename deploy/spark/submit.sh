#!/usr/bin/env bash
# Runs a churn command through spark-submit, with the environment that has churn installed on PATH:
#
#   deploy/spark/submit.sh --master spark://master:7077 --executor-memory 4g -- --project /srv/churn score
#
# What comes before -- is for spark-submit, and the rest is for churn.
set -euo pipefail

spark_options=()
while [[ $# -gt 0 && $1 != -- ]]; do
    spark_options+=("$1")
    shift
done
if [[ $# -lt 2 ]]; then
    echo "Usage: $0 [SPARK-SUBMIT OPTIONS] -- CHURN ARGUMENTS" >&2
    exit 2
fi
shift

# Client mode, because the driver reads the project's folder and staging.
exec spark-submit --deploy-mode client --conf spark.log.level=ERROR \
    ${spark_options[@]+"${spark_options[@]}"} "$(dirname "$0")/driver.py" "$@"
