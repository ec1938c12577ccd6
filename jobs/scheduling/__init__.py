"""What `churn schedule` runs on: the calendar, its duties, their retries, and the watchdog."""
