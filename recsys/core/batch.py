"""What one training step gets."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

from torch import Tensor

from recsys.core.query import Query


@dataclass(frozen=True, kw_only=True)
class Batch:
    """Every tensor, query and `Negatives` in a batch has a row for each example."""

    target: Tensor
    weight: float = 1.0
    """Scales the mean loss, so that an example counts the same in a small batch as in a large one."""

    def __len__(self) -> int:
        return len(self.target)

    def share(self, rank: int, ranks: int) -> Self:
        """One rank's part, weighted so that the mean of the ranks' gradients is the whole batch's."""
        start, stop = len(self) * rank // ranks, len(self) * (rank + 1) // ranks
        # A rank with no example of its own still has to take the step.
        part = self.select(slice(start, max(stop, start + 1)))
        return replace(part, weight=self.weight * ranks * (stop - start) / len(self))

    def select(self, rows: slice | Tensor) -> Self:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        chosen: dict[str, Any] = {
            name: value[rows] for name, value in values.items() if isinstance(value, Tensor | Query | Negatives)
        }
        return replace(self, **chosen)


@dataclass(frozen=True)
class Negatives:
    items: Tensor  # [B, C], or [1, C] when the batch shares them
    shared: bool = False
    log_q: Tensor | None = None  # [1, C], the log of each shared item's sampling weight
    target_log_q: Tensor | None = None  # [B]

    def __getitem__(self, rows: slice | Tensor) -> "Negatives":
        if not self.shared:
            return replace(self, items=self.items[rows])
        return replace(self, target_log_q=None if self.target_log_q is None else self.target_log_q[rows])


@dataclass(frozen=True, kw_only=True)
class TargetBatch(Batch):
    """Requests and the item that each led to."""

    query: Query
    negatives: Negatives | None = None
    label: Tensor | None = None  # [B], a click (0 or 1) or a rating


@dataclass(frozen=True, kw_only=True)
class TripleBatch(Batch):
    """True triples, whose tails are the targets, and a false replacement for each end."""

    head: Tensor
    relation: Tensor
    false_head: Tensor
    false_tail: Tensor


@dataclass(frozen=True, kw_only=True)
class LaneBatch(Batch):
    """One click from each busy lane. The negatives open with the whole step's targets."""

    clicked: Tensor
    lane: Tensor
    is_start: Tensor  # the lane has just taken a new session
    column: Tensor  # where the example's own target stands among the negatives
    negatives: Negatives

    def share(self, rank: int, ranks: int) -> Self:
        # A lane's state lives on one rank, so the lane stays there.
        part = self.select((self.lane % ranks == rank).nonzero()[:, 0])
        return replace(part, weight=self.weight * ranks * len(part) / len(self))
