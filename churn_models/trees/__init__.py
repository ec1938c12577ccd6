"""LightGBM under the focal loss. Only `boosting` imports LightGBM."""
