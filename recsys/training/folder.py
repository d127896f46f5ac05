"""A run's folder: naming it, claiming it, and reading it back."""

import json
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

import xxhash
from filelock import FileLock, Timeout
from omegaconf import OmegaConf

from recsys.core.errors import Stopped, UserError
from recsys.core.files import write_text
from recsys.core.settings import Settings, check

CONFIG, RESULT, CASES, MODEL = "config.yaml", "result.json", "cases.parquet", "model"
CHECKPOINTS = ("fit.checkpoint", "refit.checkpoint")
HEADER = "# A recsys run. To repeat it: recsys train --config-path THIS_FOLDER run_dir=NEW_FOLDER\n"


def choose_folder(settings: Settings, fingerprint: str) -> Path:
    """In a sweep the name follows from the settings and the data, so that a repeated sweep finds its jobs."""
    if settings.run_dir:
        return Path(settings.run_dir).expanduser()
    label = f"{settings.model['name']}-{settings.data.name}"
    if settings.sweep_dir:
        decisive = settings.model_dump_json(exclude={"sweep_dir": True, "logger": True, "trainer": {"progress_bar"}})
        digest = xxhash.xxh32_hexdigest((decisive + fingerprint).encode())
        return Path(settings.sweep_dir).expanduser() / f"{label}-seed{settings.seed}-{digest}"
    name = f"{datetime.now():%Y%m%d-%H%M%S}-{label}"
    for attempt in count(1):
        folder = Path("runs", name if attempt == 1 else f"{name}-{attempt}")
        try:
            folder.mkdir(parents=True)
            break
        except FileExistsError:
            if not folder.exists():
                raise
    return folder


@contextmanager
def claim(folder: Path, settings: Settings, resuming: bool) -> Iterator[None]:
    """Hold the folder for this run, and write its configuration there. Nobody's work is overwritten."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock", timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise UserError(f"Another run is working in {folder}. Choose another run_dir.") from None
    try:
        _check_free(folder, resuming)
        values = settings.model_dump(mode="json") | {"run_dir": None, "resume": None}
        write_text(folder / CONFIG, HEADER + OmegaConf.to_yaml(values))
        yield
    except Stopped as stop:
        raise Stopped(stop.signal_number, f"Stopped. {resume_advice(folder)}") from None
    finally:
        lock.release()
        (folder / ".lock").unlink(missing_ok=True)


def resume_advice(folder: Path) -> str:
    return f"To continue: recsys train {shlex.quote(f'resume={folder}')}"


def read_settings(folder: Path) -> Settings:
    if not (folder / CONFIG).is_file():
        raise UserError(f"{folder} is not a run's folder: it has no {CONFIG}.")
    values: Any = OmegaConf.to_container(OmegaConf.load(folder / CONFIG))
    return check(Settings, values)


def read_result(folder: Path) -> dict[str, Any]:
    return json.loads((folder / RESULT).read_text(encoding="utf-8"))


def write_result(folder: Path, result: dict[str, Any]) -> None:
    write_text(folder / RESULT, json.dumps(result, indent=1) + "\n")


def _check_free(folder: Path, resuming: bool) -> None:
    if (folder / RESULT).exists():
        raise UserError(f"{folder} holds a finished run, which is never overwritten. Choose another run_dir.")
    config = folder / CONFIG
    if not (config.is_file() and config.read_bytes().startswith(HEADER.encode())):
        for name in (CONFIG, CASES, MODEL, "logs/metrics.csv"):
            if (folder / name).exists():
                raise UserError(f"{folder / name} is not from a recsys run and would be lost. Choose another run_dir.")
    elif not resuming and (any((folder / name).exists() for name in CHECKPOINTS) or any(folder.glob("fold-*"))):
        raise UserError(
            f"{folder} holds an unfinished run. Continue it with resume={folder}, or choose another run_dir."
        )
