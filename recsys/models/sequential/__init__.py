"""Models of what follows a history."""
