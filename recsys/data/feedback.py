"""What passes between a policy and whatever it serves."""

from dataclasses import dataclass

import torch
from torch import Tensor

from recsys.core.query import Query

LOGGED, EXPLOITED, EXPLORED = -1, 0, 1


@dataclass(frozen=True)
class Slate:
    items: Tensor  # [B, k], best place first
    source: Tensor  # [B, k], which ranking supplied each item: LOGGED, EXPLOITED or EXPLORED

    @classmethod
    def best(cls, candidates: Tensor, scores: Tensor, k: int) -> "Slate":
        """The k highest of [B, C]. Of equals, the earlier candidate."""
        items = candidates.gather(1, scores.argsort(dim=1, descending=True, stable=True)[:, :k])
        return cls(items, torch.full_like(items, EXPLOITED))

    def __getitem__(self, rows: Tensor) -> "Slate":
        return Slate(self.items[rows], self.source[rows])


@dataclass(frozen=True)
class Feedback:
    """Answered requests in time order. Only the slate has outcomes: other candidates were never shown."""

    owner: Tensor  # [B], whose history each request belongs to
    query: Query
    candidates: Tensor  # [B, C]
    slate: Slate
    clicks: Tensor  # [B, k], 0.0 or 1.0
