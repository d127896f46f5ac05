"""The process-wide state that a run needs, put back afterwards for a caller in Python."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from recsys.core.errors import Stopped


@contextmanager
def isolated() -> Iterator[None]:
    """Random numbers are the run's own, and Ctrl-C or SIGTERM raises `Stopped`."""
    signals = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    previous = {number: signal.signal(number, _stop) for number in signals}
    try:
        with torch.random.fork_rng(devices=range(torch.cuda.device_count())):
            yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def _stop(number: int, frame: Any) -> None:
    raise Stopped(number)
