import torch
from torch import Tensor

from recsys.core.corpus import Corpus
from recsys.core.options import Count
from recsys.core.query import Query
from recsys.core.schema import Schema
from recsys.core.search import Between
from recsys.models.general.family import DotProduct, RankingRecipe
from recsys.nn.layers import Table, with_one


class TensorFactorisation(DotProduct):
    """s = p_u . q_i + a_t . q_i + b_i, where t is the request's bucket among equal spans of the training period.

    Pairwise terms, as in ReChorus, and not a three-way product. Its p_u . c_t and b_u are the same for
    every item, so they are left out. A request outside the training period gets the nearest bucket.
    """

    paper = "Karatzoglou et al., RecSys 2010"
    needs = frozenset({"users", "items", "time"})
    recipe = RankingRecipe(lr=3e-3, l2=1e-5, batch_size=2048)
    search = {
        "loss": ["bpr", "sampled_softmax"],
        "lr": Between(5e-4, 1e-2, log=True),
        "l2": Between(1e-7, 1e-4, log=True),
        "buckets": [25, 50, 100, 200],
    }
    period: Tensor

    def __init__(self, schema: Schema, *, dim: Count = 64, buckets: Count = 100) -> None:
        super().__init__(schema)
        self.buckets = buckets
        self.users, self.moments = Table(schema.n_users, dim), Table(buckets, dim)
        self.items, self.item_bias = Table(schema.n_items, dim), Table(schema.n_items, 1, std=0)
        self.register_buffer("period", torch.tensor([0, 1]))

    def prepare(self, train: Corpus) -> None:
        self.period = torch.stack([train.time[0], train.time[-1]])

    def encode(self, query: Query) -> Tensor:
        first, last = self.period
        bucket = (query.time.clamp(first, last) - first) // ((last - first) // self.buckets + 1)
        return with_one(self.users(query.user) + self.moments(bucket))

    def item_vectors(self, items: Tensor | None = None) -> Tensor:
        return torch.cat([self.items(items), self.item_bias(items)], -1)
