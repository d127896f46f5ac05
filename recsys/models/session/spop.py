import torch
from torch import Tensor

from recsys.core.corpus import Corpus
from recsys.core.query import Query
from recsys.core.schema import Schema
from recsys.models.base import Recommender


class SessionPopularity(Recommender):
    """s(i) = the clicks on i in this session, with ties broken by the training count n_i.

    Excluding seen items leaves plain popularity. Departures: the tie-break covers every item, not the top
    100, and is n_i / (1 + max n), since float32 cannot tell n_i / (1 + n_i) apart for large counts.
    """

    paper = "Hidasi et al., ICLR 2016"
    family = "session"
    is_baseline = True
    needs = frozenset({"items", "history"})
    personalised = False
    tie_break: Tensor

    def __init__(self, schema: Schema) -> None:
        super().__init__(schema)
        self.register_buffer("tie_break", torch.zeros(schema.n_items))

    def prepare(self, train: Corpus) -> None:
        counts = train.support.popularity
        self.tie_break = counts / (1 + counts.max())

    def score(self, query: Query, items: Tensor | None = None) -> Tensor:
        history, scores = query.history(), self.tie_break.repeat(len(query), 1)
        scores.index_put_((history.row, history.items), scores.new_ones(()), accumulate=True)
        return self.pick(scores, items)
