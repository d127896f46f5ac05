"""Curves and final figures, to logs/metrics.csv and to Weights & Biases."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

from pytorch_lightning.loggers import CSVLogger, Logger, WandbLogger

from recsys.core.errors import UserError
from recsys.core.settings import LoggerSettings, Settings


@contextmanager
def tracking(settings: Settings, folder: Path) -> Iterator[Callable[[dict[str, Any], int], None]]:
    """Yields `log(values, step)`. Nested values become keys such as valid/ndcg@10."""
    (folder / "logs" / "metrics.csv").unlink(missing_ok=True)  # a resumed run logs its whole history again
    loggers: list[Logger] = [CSVLogger(folder, name="", version="logs", flush_logs_every_n_steps=1)]

    def log(values: dict[str, Any], step: int) -> None:
        flat = {key: value for key, value in values.items() if not isinstance(value, dict)}
        for group, inner in values.items():
            flat |= {f"{group}/{key}": value for key, value in inner.items()} if isinstance(inner, dict) else {}
        for logger in loggers:
            logger.log_metrics(flat, step)

    with ExitStack() as stack:
        if settings.logger.name == "wandb":
            group = Path(settings.sweep_dir).name if settings.sweep_dir else None
            about = {"name": folder.name, "group": group, "config": settings.model_dump(mode="json")}
            loggers.append(stack.enter_context(wandb_run(settings.logger, folder, **about)))
        yield log


@contextmanager
def wandb_run(options: LoggerSettings, folder: Path, **about: Any) -> Iterator[WandbLogger]:
    # The mode is always passed: left alone, W&B uploads wherever it finds a stored login.
    mode: Any = options.mode or os.environ.get("WANDB_MODE") or "offline"
    # W&B reads this variable as it is imported, and sets others as it starts.
    with patch.dict(os.environ, {"WANDB_ERROR_REPORTING": "false"} | dict(os.environ)):
        import wandb

        try:
            run = wandb.init(
                mode=mode,
                project=options.project,
                entity=options.entity,
                dir=folder.absolute(),  # W&B's service keeps the working folder that it started in
                reinit="create_new",
                settings=wandb.Settings(silent=True, console="off", x_disable_stats=mode != "online"),
                **about,
            )
        except wandb.Error as error:
            raise UserError(f"W&B could not start: {error}\nRun `wandb login`, or set logger.mode=offline.") from None
    with run:
        yield WandbLogger(experiment=run)
