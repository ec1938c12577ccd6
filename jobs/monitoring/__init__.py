"""Monitoring: drift each night; realised performance and the campaign's effect as labels mature."""
