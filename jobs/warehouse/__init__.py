"""The warehouse: connections, running a query, bulk loads and locks. It knows nothing of our tables."""
