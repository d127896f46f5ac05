import torch
from torch import Tensor
from torch.nn.functional import mse_loss

from recsys.core.batch import TargetBatch
from recsys.core.corpus import Corpus
from recsys.core.options import Count
from recsys.core.query import Query
from recsys.core.schema import Schema
from recsys.core.search import Between
from recsys.data.views import Rows
from recsys.models.general.family import DotProduct
from recsys.models.stage import Recipe
from recsys.nn.layers import Table, with_one


class MF(DotProduct):
    """r = mu + b_u + b_i + p_u . q_i, with squared error on the observed ratings alone."""

    paper = "Koren et al., IEEE Computer 2009"
    is_baseline = True
    needs = frozenset({"users", "items", "ratings"})
    output = "rating"
    recipe = Recipe(lr=3e-3, l2=5e-5, batch_size=4096)
    search = {"dim": [16, 32, 64, 128], "lr": Between(1e-3, 2e-2, log=True), "l2": Between(1e-6, 1e-3, log=True)}
    mean: Tensor

    def __init__(self, schema: Schema, *, dim: Count = 64) -> None:
        super().__init__(schema)
        self.users, self.user_bias = Table(schema.n_users, dim), Table(schema.n_users, 1, std=0)
        self.items, self.item_bias = Table(schema.n_items, dim), Table(schema.n_items, 1, std=0)
        self.register_buffer("mean", torch.tensor(0.0))

    def prepare(self, train: Corpus) -> None:
        assert train.rating is not None
        self.mean = train.rating.nanmean()

    def encode(self, query: Query) -> Tensor:
        return with_one(torch.cat([self.users(query.user), self.mean + self.user_bias(query.user)], -1))

    def item_vectors(self, items: Tensor | None = None) -> Tensor:
        return torch.cat([with_one(self.items(items)), self.item_bias(items)], -1)

    def view(self) -> Rows:
        return Rows(self.recipe.batch_size, label="rating")

    def loss(self, batch: TargetBatch) -> Tensor:
        assert batch.label is not None
        return mse_loss(self.score(batch.query, batch.target[:, None])[:, 0], batch.label)
