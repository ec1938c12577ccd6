"""Starting a project: `churn load` fills a table, `churn init` starts from one, and `churn add` adds others."""
