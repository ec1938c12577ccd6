"""The file that spark-submit needs: it runs the `churn` command."""

from churn_jobs.cli import main

main(prog_name="churn")
