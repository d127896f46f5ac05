"""Models for anonymous sessions."""
