"""From scores to decisions: the retention policy, past contacts, and the control group."""
