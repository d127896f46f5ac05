"""Click-through models over feature fields."""
