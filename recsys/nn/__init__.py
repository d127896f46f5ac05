"""Layers, losses and optimisers that models share. Every fast path lives here, once."""
