from dataclasses import replace
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor

from recsys.core.corpus import Corpus
from recsys.core.options import Count, Positive
from recsys.core.schema import Schema
from recsys.core.search import Between
from recsys.data.samplers import NegativeSampler
from recsys.models.ctr.family import SHALLOW_SEARCH, ClickModel, ClickRecipe
from recsys.nn.fields import FieldTable, LinearTerm
from recsys.nn.trees import MOST_LEAVES, Forest, boost


class GBDTLR(ClickModel):
    """logit = b + sum_t w[t, leaf_t(x)]: boosted trees are fitted and frozen, and each leaf is a feature.

    The trees split categories into sets, and read a many-valued field slot by slot. They are fitted on at
    most `tree_rows` rows, each on a random `slot_share` of the slots, which keeps them from memorising ids.
    The weights train with Adam in epochs, where the paper's learn online.
    """

    paper = "He et al., ADKDD 2014"
    recipe = ClickRecipe(lr=3e-3, table_l2=1e-4, batch_size=4096)
    search = SHALLOW_SEARCH | {"trees": [100, 200, 500], "shrinkage": Between(0.05, 0.5, log=True)}

    def __init__(
        self,
        schema: Schema,
        *,
        trees: Count = 100,
        leaves: Annotated[int, Field(ge=2, le=MOST_LEAVES)] = 12,
        shrinkage: Positive = 0.2,
        slot_share: Annotated[float, Field(gt=0, le=1)] = 0.5,
        tree_rows: Count = 2_000_000,
    ) -> None:
        super().__init__(schema)
        self.boosting, self.tree_rows = (trees, leaves, shrinkage, slot_share), tree_rows
        self.forest = Forest()
        self.linear = LinearTerm(FieldTable([leaves] * trees, [1] * trees, 1, std=0))
        self.pair_cost += 4 * trees

    def prepare(self, train: Corpus) -> None:
        view = self.view()
        view = replace(view, batch_size=max(view.batch_size * self.tree_rows // self.recipe.batch_size, 1))
        view.bind(train, NegativeSampler(train, view.sampling) if view.sampling else None)
        batch = next(view.epoch(torch.Generator(train.device).manual_seed(torch.initial_seed())))
        items, labels = self.labelled(batch)
        categorical = [field.edges is None for field in self.rows.fields for _ in range(field.slots)]
        codes = self.rows(batch.query, items).flatten(0, 1)
        self.forest.take(boost(codes, labels.flatten(), categorical, *self.boosting))

    def logit(self, codes: Tensor) -> Tensor:
        return self.linear(self.forest(codes))
