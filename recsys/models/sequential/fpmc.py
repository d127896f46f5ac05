import torch
from torch import Tensor

from recsys.core.options import Count
from recsys.core.query import Query
from recsys.core.schema import Schema
from recsys.core.search import Between
from recsys.models.general.family import DotProduct, RankingRecipe
from recsys.nn.layers import Table


class FPMC(DotProduct):
    """s = A_u . B_i + C_l . D_i, where l is the previous item: four tables, so that transitions have a direction.

    Departure: the previous basket is the one previous event. A new visitor gets the second term alone.
    """

    paper = "Rendle et al., WWW 2010"
    family = "sequential"
    needs = frozenset({"users", "items", "history", "order"})
    recipe = RankingRecipe(lr=3e-3, l2=1e-5, batch_size=2048)
    search = {"lr": Between(1e-3, 2e-2, log=True), "l2": Between(1e-7, 1e-4, log=True), "negatives": [1, 4]}

    def __init__(self, schema: Schema, *, dim: Count = 64) -> None:
        super().__init__(schema)
        self.users, self.previous = Table(schema.n_users, dim), Table(schema.n_items, dim)  # A, C
        self.items = Table(schema.n_items, 2 * dim)  # B beside D

    def encode(self, query: Query) -> Tensor:
        last = query.history(1)
        taste = self.users(query.user) * (query.user > 0)[:, None]
        return torch.cat([taste, last.sum(self.previous(last.items))], dim=1)

    def can_answer(self, query: Query, known_user: Tensor) -> Tensor:
        return known_user | (query.lengths > 0)
