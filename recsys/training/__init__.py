"""Runs: stages, checkpoints, ranks, folders, presets and tuning."""
