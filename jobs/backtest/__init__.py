"""`churn backtest`: replays the past, and publishes and promotes nothing."""
