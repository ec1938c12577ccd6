"""Around the training itself: reading labelled history, and judging a challenger against the champion."""
