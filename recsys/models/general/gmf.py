import torch
from torch import Tensor, nn

from recsys.core.options import Count
from recsys.core.query import Query
from recsys.core.schema import Schema
from recsys.core.search import Between
from recsys.models.general.family import DotProduct, RankingRecipe
from recsys.nn.layers import Table, with_one


class GMF(DotProduct):
    """logit = h . (p_u * q_i) + b, with BCE on four negatives for each positive."""

    paper = "He et al., WWW 2017"
    output = "logit"
    recipe = RankingRecipe(loss="bce", negatives=4, lr=3e-3, l2=1e-6, batch_size=2048)
    search = {"dim": [16, 32, 64], "lr": Between(1e-3, 2e-2, log=True), "l2": Between(1e-7, 1e-4, log=True)}

    def __init__(self, schema: Schema, *, dim: Count = 64) -> None:
        super().__init__(schema)
        self.users, self.items = Table(schema.n_users, dim), Table(schema.n_items, dim)
        self.head = nn.Linear(dim, 1)

    def encode(self, query: Query) -> Tensor:
        return torch.cat([self.head.weight * self.users(query.user), self.head.bias.expand(len(query), 1)], dim=1)

    def item_vectors(self, items: Tensor | None = None) -> Tensor:
        return with_one(self.items(items))
