"""The types that every other package shares. Imports nothing else of ours."""
