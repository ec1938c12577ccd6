"""From a query to typed rows: ids, labels, and the staged snapshot."""
