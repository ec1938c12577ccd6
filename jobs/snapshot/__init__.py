"""From a user's query to typed rows: ids, labels, and the staged snapshot."""
