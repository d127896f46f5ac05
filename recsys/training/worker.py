"""One rank of a run: `python -m recsys.training.worker FOLDER`, as started by launch.py."""

import os
import sys
import threading
from pathlib import Path

import torch
from torch import distributed

from recsys.core.errors import Stopped, UserError
from recsys.core.runtime import tune_runtime
from recsys.data.dataset import load_dataset
from recsys.training.devices import place
from recsys.training.folder import read_settings
from recsys.training.isolation import isolated
from recsys.training.job import Job


def main(folder: Path) -> int:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    tune_runtime()
    settings = read_settings(folder)
    placement = place(settings.trainer, int(os.environ["LOCAL_RANK"]))
    if placement.on_gpu:
        torch.cuda.set_device(placement.device)
    distributed.init_process_group("nccl" if placement.on_gpu else "gloo")
    try:
        with isolated():
            Job(settings, load_dataset(settings.data), folder, placement).run()
    except UserError as error:
        print(error, file=sys.stderr)
        return 2
    except Stopped as stop:
        return 128 + stop.signal_number
    distributed.barrier()
    distributed.destroy_process_group()
    return 0


def _end_with_parent() -> None:
    os.read(0, 1)
    os._exit(1)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
