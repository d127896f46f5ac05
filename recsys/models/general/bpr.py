import torch
from torch import Tensor

from recsys.core.options import Count
from recsys.core.query import Query
from recsys.core.schema import Schema
from recsys.core.search import Between
from recsys.models.general.family import DotProduct, RankingRecipe
from recsys.nn.layers import Table, with_one


class BPR(DotProduct):
    """s = p_u . q_i + b_i, trained on softplus(s_negative - s_positive) with unseen negatives drawn afresh."""

    paper = "Rendle et al., UAI 2009"
    recipe = RankingRecipe(lr=5e-3, l2=1e-5, batch_size=2048)
    search = {
        "dim": [32, 64, 128],
        "lr": Between(1e-3, 2e-2, log=True),
        "l2": Between(1e-7, 1e-4, log=True),
        "item_bias": [True, False],
    }

    def __init__(self, schema: Schema, *, dim: Count = 64, item_bias: bool = False) -> None:
        super().__init__(schema)
        self.users = Table(schema.n_users, dim)
        self.items = Table(schema.n_items, dim)
        self.item_bias = Table(schema.n_items, 1, std=0) if item_bias else None

    def encode(self, query: Query) -> Tensor:
        return with_one(self.users(query.user)) if self.item_bias else self.users(query.user)

    def item_vectors(self, items: Tensor | None = None) -> Tensor:
        return (
            torch.cat([self.items(items), self.item_bias(items)], -1) if self.item_bias else self.items(items)
        )
