from typing import Literal

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from recsys.core.batch import Batch
from recsys.core.corpus import Corpus
from recsys.core.options import Count, NonNegative
from recsys.core.query import Query
from recsys.core.ragged import Ragged
from recsys.core.schema import Schema
from recsys.core.search import Between
from recsys.data.views import MatrixRows
from recsys.models.general.family import DotProduct
from recsys.models.stage import Recipe, Stage
from recsys.nn.layers import Table, with_one
from recsys.nn.sparse import SparseRows, sampled_products, sparse_product


class AutoRec(DotProduct):
    """out = W sig(V r + m) + b, where r is an item's ratings (`based_on=item`) or a user's, with 0 for missing.

    The loss is the squared error on observed ratings plus (penalty / 2)(|W|^2 + |V|^2). Departures: an
    unseen user or item gets the mean training rating, not 3, and b starts from that mean.
    """

    paper = "Sedhain et al., WWW 2015"
    needs = frozenset({"users", "items", "ratings"})
    output = "rating"
    recipe = Recipe(optimizer="rprop", lr=1e-3, batch_size=2**20)
    search = {"hidden": [100, 250, 500], "penalty": Between(10, 1000, log=True)}
    mean: Tensor
    rated_column: Tensor

    def __init__(
        self,
        schema: Schema,
        *,
        based_on: Literal["item", "user"] = "item",
        hidden: Count = 500,
        penalty: NonNegative = 100,
    ) -> None:
        super().__init__(schema)
        self.by_item, self.penalty = based_on == "item", penalty
        self.shape = (schema.n_items, schema.n_users) if self.by_item else (schema.n_users, schema.n_items)
        self.ratings = SparseRows(self.shape[1])
        self.encoder, self.encoder_bias = Table(self.shape[1], hidden), nn.Parameter(torch.zeros(hidden))
        self.decoder, self.decoder_bias = Table(self.shape[1], hidden), Table(self.shape[1], 1, std=0)
        self.register_buffer("mean", torch.tensor(0.0))
        self.register_buffer("rated_column", torch.zeros(self.shape[1], dtype=torch.bool))

    def prepare(self, train: Corpus) -> None:
        assert train.rating is not None
        rated = train.rating.isfinite() & (train.user > 0)
        row, column = (ids[rated].cpu().numpy() for ids in (train.item, train.user)[:: 1 if self.by_item else -1])
        ratings, counts = (
            sparse.csr_array((values, (row, column)), shape=self.shape)
            for values in (train.rating[rated].cpu().numpy(), np.ones(len(row)))
        )
        ratings.data /= counts.data  # a repeated rating is averaged
        self.ratings.store(ratings)
        self.mean = self.ratings.values.mean()
        self.rated_column[self.ratings.columns] = True

    def update(self, window: Corpus, so_far: Corpus) -> list[Stage]:
        self.prepare(so_far)  # the ratings are the input, so a window of them would forget the rest
        return self.stages()

    def view(self) -> MatrixRows:
        return MatrixRows(self.recipe.batch_size, rows=self.ratings.offsets.diff().nonzero()[:, 0])

    def loss(self, batch: Batch) -> Tensor:
        observed, ratings = self.ratings.select(batch.target)
        errors = sampled_products(observed, self.hidden(observed, ratings), self.outputs()) + self.mean - ratings
        size = self.encoder().square().sum() + self.decoder().square().sum()
        whole_error = errors.square().sum() * self.stage.view.examples / len(batch)
        return (whole_error + self.penalty / 2 * size) / len(self.ratings.values)

    def hidden(self, observed: Ragged, ratings: Tensor) -> Tensor:
        """[sig(V r + m); 1], or zeros for a row without ratings."""
        units = (sparse_product(observed, ratings, self.encoder()) + self.encoder_bias).sigmoid()
        return with_one(units) * (observed.lengths > 0)[:, None]

    def outputs(self, columns: Tensor | None = None) -> Tensor:
        """Rows of [W, b]."""
        return torch.cat([self.decoder(columns), self.decoder_bias(columns)], -1)

    def vectors(self, index: Tensor, are_rows: bool) -> Tensor:
        if not are_rows:
            return self.outputs(index) * self.rated_column[index][..., None]
        rows, place = index.unique(return_inverse=True)
        return self.hidden(*self.ratings.select(rows))[place]

    def encode(self, query: Query) -> Tensor:
        return with_one(self.vectors(query.user, are_rows=not self.by_item))

    def item_vectors(self, items: Tensor | None = None) -> Tensor:
        items = self.catalogue(None)[0] if items is None else items
        return torch.cat([self.vectors(items, are_rows=self.by_item), self.mean.expand(*items.shape, 1)], -1)
