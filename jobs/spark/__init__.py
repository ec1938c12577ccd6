"""Spark: the session, and the pandas UDF that runs both models."""
