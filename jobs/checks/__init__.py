"""Great Expectations: the learned suite, the user's own, and those on the night and its scores."""
