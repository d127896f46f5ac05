"""Recommender models under one protocol."""
