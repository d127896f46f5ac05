"""Protocols, cases, ranking and metrics, written once for every model."""
