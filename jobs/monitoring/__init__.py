"""Drift each night; realised performance and the campaign's effect as labels mature; and the job's health."""
