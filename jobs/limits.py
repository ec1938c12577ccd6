"""Limits on input, well above real use. Past them a job refuses at once."""

MAX_COLUMNS = 1_000
MAX_TEXT_LENGTH = 10_000
