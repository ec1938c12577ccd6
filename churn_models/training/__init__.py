"""The leak guard, the splits, tuning and the model card. Start with `pipeline`."""
