"""The one path from a model to scores, for validation, test and `recommend` alike."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from recsys.core.corpus import Support
from recsys.core.errors import ScoreError
from recsys.core.query import Query

GROUP = 16


class Scores(Protocol):
    """The part of the model contract that evaluation uses."""

    @property
    def output(self) -> str: ...
    def scoring(self) -> AbstractContextManager: ...
    def can_answer(self, query: Query, known_user: Tensor) -> Tensor: ...
    def score_blocks(self, query: Query, items: Tensor | None) -> Iterator[Tensor]: ...


@dataclass(frozen=True)
class Scorer:
    """Call its methods inside `model.scoring()`."""

    name: str
    model: Scores
    support: Support

    def answers(self, query: Query) -> Tensor:
        return self.model.can_answer(query, self.support.known_users[query.user])

    def blocks(self, query: Query, items: Tensor | None, fall_back: bool = True) -> Iterator[tuple[slice, Tensor]]:
        """Finite float32 scores, a run of requests at a time. The caller may overwrite each block.

        With `fall_back`, a request that the model cannot answer gets popularity.
        """
        cold = ~self.answers(query) if fall_back else None
        start, buffer = 0, None
        for raw in self.model.score_blocks(query, items):
            rows = slice(start, start + len(raw))
            start = rows.stop
            # A model may return a view of its own weights, so masks go on a copy.
            if buffer is None or len(buffer) < len(raw):
                buffer = torch.empty(raw.shape, device=raw.device)
            scores = buffer[: len(raw)].copy_(raw)
            if not scores.sum().isfinite():
                if scores.isnan().any():
                    raise ScoreError(f"model={self.name} gave a score that is NaN. If it trains, lower model.lr.")
                scores.nan_to_num_()  # -inf is kept for masks
            if cold is not None and cold[rows].any():
                popularity = self.support.popularity.float()
                scores[cold[rows]] = popularity if items is None else popularity[items[rows][cold[rows]]]
            yield rows, scores

    def values(self, query: Query, items: Tensor) -> Tensor:
        """[B]: one item's score for each request."""
        return torch.cat([scores[:, 0].clone() for _, scores in self.blocks(query, items[:, None], fall_back=False)])


def best_items(scores: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """Each row's k best scores and their columns, with column -1 where only masked ones are left."""
    rows, width = scores.shape
    k, groups = min(k, width), width // GROUP
    if groups < 4 * k:
        values, columns = scores.topk(k)
    else:
        # The k best lie in the k groups with the best maxima, and a maximum costs far less than topk.
        best_groups = scores[:, : groups * GROUP].view(rows, GROUP, groups).amax(1).topk(k, sorted=False).indices
        members = best_groups[:, :, None] + torch.arange(GROUP, device=scores.device) * groups
        rest = torch.arange(groups * GROUP, width, device=scores.device).expand(rows, -1)
        pool = torch.cat([members.flatten(1), rest], dim=1)
        values, places = scores.gather(1, pool).topk(k)
        columns = pool.gather(1, places)
    return values, columns.masked_fill(values.isneginf(), -1)
