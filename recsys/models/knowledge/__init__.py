"""Models that use relations between items."""
