"""`churn demo`: a simulated streaming service, trained on and scored like a user's own warehouse."""
