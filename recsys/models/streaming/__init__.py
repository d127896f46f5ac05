"""Session models that choose what to learn from in a stream."""
