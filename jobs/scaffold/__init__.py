"""Starting a project: looks at the user's table, and writes churn.toml and the queries that fit it."""
