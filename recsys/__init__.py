"""Recommender models under one protocol. The Python API is in `recsys.cli.api`."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"
__all__ = ["compare", "evaluate", "load", "train", "tune"]


def __getattr__(name: str) -> Any:
    # Importing the API takes seconds, which `recsys --help` should not pay.
    if name in __all__:
        return getattr(import_module("recsys.cli.api"), name)
    raise AttributeError(f"module 'recsys' has no attribute {name!r}")
