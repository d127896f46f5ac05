"""Starts a run's ranks as plain processes and watches their exit codes.

Lightning's own launcher reruns the command line, which under a Hydra multirun repeats the whole sweep.
"""

import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import torch

from recsys.core.errors import UserError
from recsys.core.settings import Settings
from recsys.training.devices import Placement
from recsys.training.folder import resume_advice

# A rank that waits for a dead one inside a collective call never gets to handle its signal.
SECONDS_TO_STOP = 10


def node_rank(placement: Placement) -> int:
    """This machine's number. Each of several machines runs the same command, as under torchrun."""
    if placement.nodes == 1:
        return 0
    number = os.environ.get("NODE_RANK", "")
    if not (
        {"MASTER_ADDR", "MASTER_PORT"} <= os.environ.keys() and number.isdecimal() and int(number) < placement.nodes
    ):
        raise UserError(
            f"trainer.num_nodes={placement.nodes} needs MASTER_ADDR and MASTER_PORT (the first machine's) and "
            f"NODE_RANK (0 to {placement.nodes - 1}) in each machine's environment."
        )
    return int(number)


def run_ranks(settings: Settings, folder: Path, placement: Placement) -> None:
    here, node = placement.ranks_here, node_rank(placement)
    shared = {"OMP_NUM_THREADS": str(max(torch.get_num_threads() // here, 1))} | dict(os.environ)
    shared |= {"WORLD_SIZE": str(placement.ranks), "NODE_RANK": str(node)}
    if placement.nodes == 1:
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            shared |= {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(probe.getsockname()[1])}
    workers = [
        subprocess.Popen(
            [sys.executable, "-m", "recsys.training.worker", str(folder), settings.model_dump_json()],
            env=shared | {"LOCAL_RANK": str(rank), "RANK": str(node * here + rank)},
            stdin=subprocess.PIPE,  # closes when this process dies, which ends the worker
            start_new_session=True,  # Ctrl-C reaches the workers once, through us
        )
        for rank in range(here)
    ]
    try:
        while None in (codes := [worker.poll() for worker in workers]) and not any(codes):
            time.sleep(0.05)
    finally:
        for worker in workers:
            worker.terminate()
        for worker in workers:
            try:
                worker.wait(SECONDS_TO_STOP)
            except subprocess.TimeoutExpired:
                worker.kill()
    for rank, code in enumerate(codes, node * here):
        if code:
            raise UserError(f"Rank {rank} failed with exit code {code}.\n{resume_advice(folder)}")
