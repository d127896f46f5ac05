"""`recsys.train`, `recsys.load` and `recsys.evaluate`."""

import os
from collections.abc import Sequence
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import TYPE_CHECKING, Any

from recsys.cli.config import compose, key_of, literal
from recsys.core.errors import UserError
from recsys.core.paths import conf_root
from recsys.data.readers import store_frame
from recsys.serving.recommend import Run
from recsys.training.folder import read_settings
from recsys.training.retest import retest
from recsys.training.run import run

if TYPE_CHECKING:
    import pandas as pd

MOVED_FILES = ("data.path", "data.valid_path", "data.test_path", "data.items", "data.users", "data.relations")


def train(
    model: str | None = None,
    data: "str | os.PathLike | pd.DataFrame | None" = None,
    overrides: Sequence[str] = (),
    **tables: "str | os.PathLike | pd.DataFrame",
) -> Run:
    """Train and test one model. `data` is a data set's name, a file or a DataFrame.

    `overrides` are the command line's. `items`, `users`, `relations` and `vectors` take side tables.
    """
    chosen = [f"model={model}"] if model else []
    is_name = isinstance(data, str) and (
        (conf_root() / "data" / f"{data}.yaml").is_file() or not Path(data).suffix
    )
    if is_name:
        chosen.append(f"data={data}")
    elif data is not None:
        chosen.append("data=file")
        tables = {"path": data, **tables}
    for key, table in tables.items():
        path = table if isinstance(table, str | os.PathLike) else store_frame(table)
        chosen.append(f"data.{key}={literal(str(path))}")
    chosen += [overrides] if isinstance(overrides, str) else overrides
    return Run(run(compose(chosen), [key_of(override) for override in chosen]))


def load(folder: str | os.PathLike) -> Run:
    """A saved run, ready to recommend. It needs nothing but the run's model/ folder."""
    loaded = Run(Path(folder))
    _ = loaded.saved  # a folder that holds no model is refused here, not at the first request
    return loaded


def evaluate(folder: str | os.PathLike, overrides: Sequence[str] = ()) -> dict[str, Any]:
    """Test a saved run again. `overrides` may change `eval`, the device, and where the data's files are."""
    folder, keys = Path(folder).expanduser(), [key_of(override) for override in overrides]
    for key in keys:
        if key.split(".")[0] != "eval" and key not in ("trainer.gpus", *MOVED_FILES):
            raise UserError(
                f"{key} cannot change after training. `evaluate` takes eval settings, trainer.gpus and data.path."
            )
    settings, asked = read_settings(folder), compose(overrides, with_model=False).model_dump()
    changes: dict[str, Any] = {"trainer.gpus": None}
    if "eval" in keys:  # another mode has other metrics and candidates
        changes |= {f"eval.{key}": asked["eval"][key] for key in ("mode", "monitor", "top_items")}
    for key in set(keys) - {"eval"}:
        changes[key] = reduce(getitem, key.split("."), asked)
    return retest(folder, settings.updated(changes))
