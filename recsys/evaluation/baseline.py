"""The figure that every run prints beside its own: popularity, or for ratings each item's mean."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass

import torch
from torch import Tensor

from recsys.core.corpus import Corpus
from recsys.core.query import Query
from recsys.evaluation.evaluator import Evaluator
from recsys.evaluation.scorer import Scorer


@dataclass(frozen=True)
class _SameForEveryone:
    values: Tensor
    output = "score"
    scoring = nullcontext

    def can_answer(self, query: Query, known_user: Tensor) -> Tensor:
        return torch.ones_like(known_user)

    def score_blocks(self, query: Query, items: Tensor | None) -> Iterator[Tensor]:
        scores = self.values.expand(len(query), -1) if items is None else self.values[items]
        return iter(scores.split(max(3_000_000 // scores.shape[1], 1)))


def baseline_metrics(evaluator: Evaluator, train: Corpus) -> dict[str, float]:
    values = train.support.popularity.float()
    if evaluator.protocol.mode == "rating" and train.rating is not None:
        rated = train.rating.isfinite()
        values = torch.full_like(values, float(train.rating[rated].mean()))
        values.scatter_reduce_(0, train.item[rated], train.rating[rated], "mean", include_self=False)
    return evaluator.evaluate(Scorer("popularity", _SameForEveryone(values), train.support)).metrics
