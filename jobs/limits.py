"""Limits on input, well above real use. Past them a job refuses at once."""

MAX_COLUMNS = 1_000
MAX_TEXT_LENGTH = 10_000
MAX_ROW_LENGTH = 2_000_000  # characters in one row of a CSV file


def unpacking_memory(file_bytes: int) -> int:
    """The bytes of memory in which a workbook, or a batch of a Parquet file, must unpack."""
    return 600_000_000 + 100 * file_bytes
