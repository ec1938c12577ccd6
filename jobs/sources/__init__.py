"""Where a project's rows come from: its queries, and what holds for their columns."""
