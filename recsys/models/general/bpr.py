import torch
from torch import Tensor

from recsys.core.options import Count
from recsys.core.query import Query
from recsys.core.schema import Schema
from recsys.core.search import Between
from recsys.models.general.family import DotProduct, RankingRecipe
from recsys.nn.layers import Table, with_one


class BPR(DotProduct):
    """s = p_u . q_i + b_i, trained on softplus(s_negative - s_positive) with unseen negatives drawn afresh.

    Where the data has sessions and no users, p is the mean of q over the session's clicks so far, as in the
    baseline of Hidasi et al. (2016). That one trains a vector for each session; ours trains the mean itself.
    """

    paper = "Rendle et al., UAI 2009"
    needs = frozenset({"items", "history"})
    recipe = RankingRecipe(lr=2.5e-3, l2=3e-7, batch_size=2048)
    search = {
        "dim": [32, 64, 128],
        "lr": Between(1e-3, 2e-2, log=True),
        "l2": Between(1e-7, 1e-4, log=True),
        "item_bias": [True, False],
    }

    def __init__(self, schema: Schema, *, dim: Count = 64, item_bias: bool = False) -> None:
        super().__init__(schema)
        self.users = Table(schema.n_users, dim) if "users" in schema.traits else None
        self.items = Table(schema.n_items, dim)
        self.item_bias = Table(schema.n_items, 1, std=0) if item_bias else None

    def encode(self, query: Query) -> Tensor:
        taste = self.users(query.user) if self.users else self.session_mean(query)
        return with_one(taste) if self.item_bias else taste

    def session_mean(self, query: Query) -> Tensor:
        history = query.history()
        return history.sum(self.items(history.items)) / history.lengths.clamp(min=1)[:, None]

    def can_answer(self, query: Query, known_user: Tensor) -> Tensor:
        return known_user if self.users else query.lengths > 0

    def item_vectors(self, items: Tensor | None = None) -> Tensor:
        return torch.cat([self.items(items), self.item_bias(items)], -1) if self.item_bias else self.items(items)
