"""One rank of a run: `python -m recsys.training.worker FOLDER SETTINGS_JSON`, as started by launch.py."""

import os
import sys
import threading
from pathlib import Path

import torch
from torch import distributed

from recsys.core.errors import Stopped, UserError
from recsys.core.runtime import tune_runtime
from recsys.core.settings import Settings
from recsys.data.dataset import load_dataset
from recsys.training.devices import place
from recsys.training.isolation import isolated
from recsys.training.stream import job_class


def main(folder: Path, settings: Settings) -> int:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    tune_runtime()
    placement = place(settings.trainer, int(os.environ["RANK"]))
    if placement.on_gpu:
        torch.cuda.set_device(placement.device)
    distributed.init_process_group("nccl" if placement.on_gpu else "gloo")
    try:
        with isolated():
            dataset = load_dataset(settings.data)
            _check_agreement([settings.model, settings.seed, dataset.facts["id"]])
            job_class(settings)(settings, dataset, folder, placement).run()
    except UserError as error:
        print(error, file=sys.stderr)
        return 2
    except Stopped as stop:
        return 128 + stop.signal_number
    distributed.barrier()
    distributed.destroy_process_group()
    return 0


def _check_agreement(ours: list) -> None:
    everyone = [None] * distributed.get_world_size()
    distributed.all_gather_object(everyone, ours)
    if any(theirs != ours for theirs in everyone):
        raise UserError("The machines differ in their data, model or seed. Give each the same files and command.")


def _end_with_parent() -> None:
    os.read(0, 1)
    os._exit(1)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), Settings.model_validate_json(sys.argv[2])))
