"""Models that map a row of feature fields to a click logit. Every one of them also ranks."""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from recsys.core.batch import TargetBatch
from recsys.core.options import Count, NonNegative
from recsys.core.query import Query
from recsys.core.schema import Schema
from recsys.data.samplers import Sampling
from recsys.data.views import Rows
from recsys.models.base import Recommender
from recsys.models.stage import Recipe, Stage
from recsys.nn.fields import FieldTable


class ClickRecipe(Recipe):
    negatives: Count = 4
    alpha: NonNegative = 0.0
    """For a log without labels: unseen items drawn for each event, in proportion to count^alpha."""


class ClickModel(Recommender):
    """The author writes `logit`. A row is the user, the item, their features, and the request's context."""

    family = "ctr"
    needs = frozenset()
    output = "logit"
    recipe = ClickRecipe()
    user_rows: Tensor
    item_rows: Tensor

    def __init__(self, schema: Schema) -> None:
        super().__init__(schema)
        self.sizes: list[int] = []
        self.slots: list[int] = []
        for side, codes in (("user", schema.user_codes), ("item", schema.item_codes)):
            if f"{side}s" in schema.traits:
                self.sizes.append(len(codes))
                self.slots.append(1)
                codes = torch.cat([torch.arange(len(codes), dtype=codes.dtype)[:, None], codes], dim=1)
            self.register_buffer(f"{side}_rows", codes, persistent=False)
            self._add_fields(side)
        self._add_fields("context")
        self.n_fields = len(self.sizes)
        self.pair_cost = 256

    def logit(self, codes: Tensor) -> Tensor:
        """[R, slots] to [R]"""
        raise NotImplementedError

    def field_table(self, width: int, std: float = 0.01) -> FieldTable:
        return FieldTable(self.sizes, self.slots, width, std)

    def rows(self, query: Query, items: Tensor) -> Tensor:
        """[B, C, slots]"""
        parts = [self.user_rows[query.user][:, None], self.item_rows[items], query.context[:, None]]
        return torch.cat([part.expand(len(query), items.shape[1], -1) for part in parts], dim=2)

    def score(self, query: Query, items: Tensor | None = None) -> Tensor:
        rows = self.rows(query, self.catalogue(items))
        return self.logit(rows.flatten(0, 1)).view(rows.shape[:2])

    def stages(self) -> list[Stage]:
        return [Stage("main", self.view(), self.loss, self.recipe)]

    def view(self) -> Rows:
        recipe = self.recipe
        if "labels" in self.schema.traits:
            return Rows(recipe.batch_size, label="click")
        sampling = Sampling("popularity" if recipe.alpha else "uniform", recipe.negatives, recipe.alpha)
        return Rows(max(recipe.batch_size // (1 + recipe.negatives), 1), sampling)

    def loss(self, batch: TargetBatch) -> Tensor:
        items, labels = self.labelled(batch)
        return binary_cross_entropy_with_logits(self.score(batch.query, items).float(), labels)

    @staticmethod
    def labelled(batch: TargetBatch) -> tuple[Tensor, Tensor]:
        """The items shown [B, C], and whether each was clicked."""
        if batch.negatives is None:
            assert batch.label is not None
            return batch.target[:, None], batch.label[:, None]
        items = torch.cat([batch.target[:, None], batch.negatives.items], dim=1)
        return items, (items == items[:, :1]).float()

    def can_answer(self, query: Query, known_user: Tensor) -> Tensor:
        return known_user | query.context.any(1).bool() | self.user_rows[query.user, 1:].any(1).bool()

    def side_information(self) -> list[str]:
        return [field.name for field in self.schema.fields]

    def _add_fields(self, side: str) -> None:
        for field in self.schema.fields:
            if field.side == side:
                self.sizes.append(field.size)
                self.slots.append(field.slots)
