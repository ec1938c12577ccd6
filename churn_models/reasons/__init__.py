"""Reasons in plain words."""
