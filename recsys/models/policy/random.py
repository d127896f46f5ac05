import torch
from torch import Tensor

from recsys.core.query import Query
from recsys.core.schema import Schema
from recsys.data.feedback import Slate
from recsys.models.policy.family import Policy

PRIME = 2**31 - 1


class Random(Policy):
    """Shows candidates uniformly at random. Scores have no state, so they hash seed, request and item."""

    paper = "Li et al., WWW 2010 (baseline)"
    needs = frozenset({"items"})
    learns = False
    salts: Tensor

    def __init__(self, schema: Schema) -> None:
        super().__init__(schema)
        self.register_buffer("salts", torch.randint(1, PRIME, (4,)))

    def score(self, query: Query, items: Tensor | None = None) -> Tensor:
        parts = query.user[:, None], query.time[:, None], query.lengths[:, None], self.catalogue(items)
        mixed = self.salts.new_zeros(())
        for part, salt in zip(parts, self.salts, strict=True):
            mixed = (mixed + part % PRIME + 1) * salt % PRIME
            mixed = (mixed ^ (mixed >> 15)) * salt % PRIME
        return mixed / PRIME

    def act(self, query: Query, candidates: Tensor, k: int) -> Slate:
        return Slate.best(candidates, self.chance(*candidates.shape), k)
