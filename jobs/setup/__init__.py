"""Starting a project: `churn load`, and `churn init`, which writes churn.toml and the queries for a table."""
