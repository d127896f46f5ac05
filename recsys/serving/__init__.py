"""Saved models: storing, loading, recommending and exporting."""
