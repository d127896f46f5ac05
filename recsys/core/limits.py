"""Refusing, before it is allocated, what cannot fit in memory."""

import sys
from functools import cache

import psutil

from recsys.core.errors import UserError


@cache
def memory_limit() -> int:
    """The machine's memory in bytes, or the process's own limit where that is lower."""
    total = psutil.virtual_memory().total
    own = psutil.Process().rlimit(psutil.RLIMIT_AS)[0] if sys.platform == "linux" else -1
    return min(total, own) if own > 0 else total


def require_memory(size: int, what: str) -> None:
    if size > memory_limit():
        raise UserError(
            f"{what} needs about {size / 2**30:,.1f} GiB to train, and this process may use "
            f"{memory_limit() / 2**30:,.1f} GiB. Make the model narrower, or filter the data."
        )
