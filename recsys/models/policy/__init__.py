"""Policies: recommenders that also act and learn online."""
