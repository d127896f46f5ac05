import torch
from torch import Tensor

from recsys.core.corpus import Corpus
from recsys.core.query import Query
from recsys.core.schema import Schema
from recsys.models.base import Recommender


class Popularity(Recommender):
    """s(i) = the number of positive training events on i."""

    paper = "Cremonesi et al., RecSys 2010"
    is_baseline = True
    needs = frozenset()
    personalised = False
    counts: Tensor

    def __init__(self, schema: Schema) -> None:
        super().__init__(schema)
        self.register_buffer("counts", torch.zeros(schema.n_items))

    def prepare(self, train: Corpus) -> None:
        self.counts = train.support.popularity.float()

    def score(self, query: Query, items: Tensor | None = None) -> Tensor:
        return self.pick(self.counts.expand(len(query), -1), items)
