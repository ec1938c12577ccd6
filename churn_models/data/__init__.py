"""From raw frames to the numbers that the net and the trees read."""
