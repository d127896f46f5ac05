"""All that training has to remember between epochs, and its checkpoint file."""

import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from recsys.core.errors import UserError
from recsys.core.files import atomically

# Checkpoints may take this share of the time, so that short epochs are not spent writing them.
CHECKPOINT_SHARE = 0.03


@dataclass
class Progress:
    history: list[dict[str, Any]] = field(default_factory=list)
    plans: list[list[float]] = field(default_factory=list)
    """For each finished stage, the learning rate's factor in each epoch up to the chosen one."""
    factors: list[float] = field(default_factory=list)
    """The same for every epoch so far of the current stage."""
    next_factor: float = 1.0
    best_epoch: int = 0
    best_merit: float = float("-inf")
    best_valid: dict[str, float] = field(default_factory=dict)
    best_weights: dict[str, Tensor] | None = None
    average: dict[str, Tensor] | None = None
    weights: dict[str, Tensor] | None = None
    optimizer: dict[str, Any] | None = None
    examples: int = 0
    skipped: int = 0


class Checkpoint:
    """Written between epochs. Random numbers restart from a seed each epoch, so none need saving."""

    def __init__(self, path: Path, fingerprint: str, writes: bool) -> None:
        self.path, self.fingerprint, self.writes = path, fingerprint, writes
        self.not_before = 0.0

    def load(self) -> Progress:
        if not self.path.exists():
            return Progress()
        saved = torch.load(self.path, map_location="cpu", weights_only=True)
        if saved.pop("fingerprint") != self.fingerprint:
            raise UserError(f"The data has changed since {self.path.parent} stopped. Restore it, or start a new run.")
        return Progress(**saved)

    @property
    def is_due(self) -> bool:
        return time.perf_counter() >= self.not_before

    def save(self, progress: Progress) -> None:
        started = time.perf_counter()
        if self.writes:
            with atomically(self.path) as draft, draft.open("wb") as file:
                try:
                    torch.save(vars(progress) | {"fingerprint": self.fingerprint}, file)
                except RuntimeError as error:  # torch buries a full disk's OSError under an error of its own
                    raise error.__context__ or error from None
        self.not_before = started + (time.perf_counter() - started) / CHECKPOINT_SHARE
