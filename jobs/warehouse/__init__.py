"""The warehouse: connections, users' queries, our tables, and locks."""
