"""One epoch of RecTools's SASRec, run in that library's own environment. Prints JSON.

Usage: rectools_sasrec.py EVENTS.csv SETTINGS_JSON
"""

import json
import sys
import time
from typing import Any

import numpy as np
import pandas as pd
from pytorch_lightning import Callback, Trainer, seed_everything
from rectools.dataset import Dataset
from rectools.models import SASRecModel
from rectools.models.nn.transformers.net_blocks import PreLNTransformerLayers
from torch import nn


class SameLayers(PreLNTransformerLayers):
    """RecTools's pre-norm blocks, with our ReLU and without its extra dropout. Both changes speed it up."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        for block in self.transformer_blocks:
            block.feed_forward.ff_activation, block.dropout_3 = nn.ReLU(), nn.Identity()


class Stopwatch(Callback):
    seconds = 0.0  # on the class, because RecTools trains with a copy of the trainer

    def on_train_epoch_start(self, *_: Any) -> None:
        self.started = time.perf_counter()

    def on_train_epoch_end(self, *_: Any) -> None:
        Stopwatch.seconds = time.perf_counter() - self.started


def main(path: str, settings: dict[str, Any]) -> None:
    seed_everything(0, verbose=False)
    events = pd.read_csv(path).rename(columns={"user": "user_id", "item": "item_id"})
    events = events.assign(weight=1.0, datetime=pd.to_datetime(events.index, unit="s"))
    dataset, valid = Dataset.construct(events[events["part"] == 0]), events[events["part"] == 1]
    quiet: Any = dict.fromkeys(["logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"], False)
    model = SASRecModel(
        n_factors=settings["dim"],
        n_blocks=settings["blocks"],
        n_heads=settings["heads"],
        session_max_len=settings["length"],
        dropout_rate=settings["dropout"],
        lr=settings["lr"],
        batch_size=settings["batch_size"],
        loss="softmax",
        transformer_layers_type=SameLayers,
        transformer_layers_kwargs={"ff_factors_multiplier": settings["expansion"]},
        get_trainer_func=lambda: Trainer(accelerator="cpu", max_epochs=1, callbacks=[Stopwatch()], **quiet),
        recommend_torch_device="cpu",
    ).fit(dataset)
    lists = model.recommend(valid["user_id"], dataset, k=10, filter_viewed=True, on_unsupported_targets="ignore")
    hits = lists.merge(valid, on=["user_id", "item_id"])
    print(json.dumps({"epoch": Stopwatch.seconds, "ndcg": (1 / np.log2(hits["rank"] + 1)).sum() / len(valid)}))


if __name__ == "__main__":
    main(sys.argv[1], json.loads(sys.argv[2]))
