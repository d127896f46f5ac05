"""Starts a run's ranks as plain processes and watches their exit codes.

Lightning's own launcher reruns the command line, which under a Hydra multirun repeats the whole sweep.
"""

import os
import socket
import subprocess
import sys
import time
from pathlib import Path

from recsys.core.errors import Stopped, UserError

SECONDS_TO_STOP = 30


def run_ranks(folder: Path, ranks: int) -> None:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    shared = {"OMP_NUM_THREADS": str(max((os.cpu_count() or 1) // ranks, 1))} | dict(os.environ)
    shared |= {
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": str(port),
        "WORLD_SIZE": str(ranks),
        "NODE_RANK": "0",
    }
    workers = [
        subprocess.Popen(
            [sys.executable, "-m", "recsys.training.worker", str(folder)],
            env=shared | {"LOCAL_RANK": str(rank), "RANK": str(rank)},
            stdin=subprocess.PIPE,  # closes when this process dies, which ends the worker
            start_new_session=True,  # Ctrl-C reaches the workers once, through us
        )
        for rank in range(ranks)
    ]
    try:
        while None in (codes := [worker.poll() for worker in workers]) and not any(codes):
            time.sleep(0.05)
    except Stopped as stop:
        raise Stopped(stop.signal_number, f"Stopped. Continue with: resume={folder}") from None
    finally:
        for worker in workers:
            worker.terminate()
        for worker in workers:
            try:
                worker.wait(SECONDS_TO_STOP)
            except subprocess.TimeoutExpired:
                worker.kill()
    for rank, code in enumerate(codes):
        if code:
            raise UserError(f"Rank {rank} failed with exit code {code}. Once that is mended: resume={folder}")
