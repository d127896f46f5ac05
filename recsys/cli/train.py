"""`recsys train`: a Hydra application, so that multiruns and launchers work as Hydra documents them."""

import os
import sys
from datetime import datetime
from pathlib import Path
from unittest.mock import patch

import hydra
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from recsys.cli.config import key_of, plain_errors, quoted, register_plugins, to_settings
from recsys.core.errors import UserError
from recsys.core.paths import conf_root
from recsys.core.runtime import tune_runtime

# A run has a folder and logs of its own, so Hydra is to write none.
QUIET_HYDRA = [
    "hydra.run.dir=.",
    "hydra.sweep.subdir=.",
    "hydra.output_subdir=null",
    "hydra/job_logging=none",
    "hydra/hydra_logging=none",
]
FLAGS_WITH_VALUE = ("--cfg", "-c", "--package", "-p", "--config-name", "-cn", "--info", "-i")
FLAGS_WITH_FOLDER = ("--config-path", "-cp", "--config-dir", "-cd")


def train(arguments: list[str]) -> None:
    flags, overrides = _separate(arguments)
    extra = list(QUIET_HYDRA)
    if "-m" in flags or "--multirun" in flags:
        if "sweep_dir" not in map(key_of, overrides):
            extra.append(f"sweep_dir=runs/{datetime.now():%Y%m%d-%H%M%S}-sweep")
        extra.append("hydra.sweep.dir=${sweep_dir}")
    register_plugins()
    application = hydra.main(str(conf_root()), "config", version_base="1.3")(_job)
    # Without this variable Hydra prints an exception itself, and exits.
    with (
        patch.object(sys, "argv", [sys.argv[0], *flags, *extra, *overrides]),
        patch.dict(os.environ, HYDRA_FULL_ERROR="1"),
        plain_errors(overrides),
    ):
        try:
            application()
        except _PastHydra as carrier:
            raise carrier.args[0] from None


def _job(config: DictConfig) -> None:
    tune_runtime()  # a launcher runs this in a process of its own
    from recsys.training.run import run

    state = HydraConfig.get()
    in_sweep = state.mode.name == "MULTIRUN" if state.mode else False
    if in_sweep:
        print(f"\nJob {state.job.num + 1}: {' '.join(state.overrides.task)}", flush=True)
    try:
        run(to_settings(config), [key_of(override) for override in state.overrides.task])
    except (UserError, OSError) as error:
        if not in_sweep:
            raise _PastHydra(error) from None
        # Hydra goes on to the other jobs, and at the end raises only the first error.
        print(f"Job {state.job.num + 1} failed: {error}", file=sys.stderr)
        raise


class _PastHydra(BaseException):
    """Carries a user's mistake past Hydra, which would print all the overrides above it."""


def _separate(arguments: list[str]) -> tuple[list[str], list[str]]:
    """Hydra refuses a flag between overrides, and takes a relative --config-path from its own folder."""
    flags: list[str] = []
    overrides: list[str] = []
    for previous, argument in zip(["", *arguments], arguments, strict=False):
        if previous in FLAGS_WITH_FOLDER:
            flags.append(str(Path(argument).absolute()))
        elif argument.startswith("-") or (previous in FLAGS_WITH_VALUE and "=" not in argument):
            flags.append(argument)
        else:
            overrides.append(quoted(argument))
    return flags, overrides
