"""Recommenders that also choose what to show, and learn from the clicks on it."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

from recsys.core.errors import ScoreError
from recsys.core.query import Query
from recsys.data.feedback import Feedback, Slate
from recsys.models.base import Recommender


class Policy(Recommender):
    """The author writes `score` and `learn`, and `act` if showing differs from ranking by `score`.

    A policy learns from impressions, and so needs labels: an item that was not shown is not a non-click.
    """

    family = "policy"
    needs = frozenset({"items", "labels"})

    @contextmanager
    def online(self, seed: int) -> Iterator[None]:
        """An episode, in which `act` and `learn` may be called. Afterwards the weights are as they were."""
        weights = {name: tensor.clone() for name, tensor in self.state_dict().items()}
        self.generator = torch.Generator(self.device).manual_seed(seed)
        try:
            yield
        finally:
            self.load_weights(weights)

    def act(self, query: Query, candidates: Tensor, k: int) -> Slate:
        """k of each request's candidates [B, C]."""
        return Slate.best(candidates, self.current_scores(query, candidates), k)

    def learn(self, feedback: Feedback) -> None:
        """The slates may be the policy's own, only some of those, or a log's."""

    def current_scores(self, query: Query, candidates: Tensor) -> Tensor:
        with torch.no_grad():
            scores = torch.cat(list(self.score_blocks(query, candidates)))
        if scores.isnan().any():
            raise ScoreError("The policy gave a score that is NaN. If it trains, lower its learning rates.")
        return scores

    def chance(self, *shape: int) -> Tensor:
        """Uniform in [0, 1), from the episode's seed."""
        return torch.rand(shape, generator=self.generator, device=self.device)
