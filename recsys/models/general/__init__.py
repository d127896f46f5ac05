"""Models that need no order of events."""
