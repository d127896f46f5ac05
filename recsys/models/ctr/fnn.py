import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from recsys.core.batch import TargetBatch
from recsys.core.options import Count, NonNegative, Positive, Rate, Widths
from recsys.core.schema import Schema
from recsys.models.ctr.family import DEEP_RECIPE, DEEP_SEARCH, ClickModel, ClickRecipe
from recsys.models.stage import Recipe, Stage
from recsys.nn.fields import pair_products
from recsys.nn.layers import MLP


class PretrainedRecipe(ClickRecipe):
    pretrain_epochs: Count = 5
    pretrain_lr: Positive = 1e-2
    pretrain_l2: NonNegative = 1e-5


class FNN(ClickModel):
    """logit = tanh-MLP([b; w_1, v_1; ... w_F, v_F]), whose inputs are trained as an FM, then fine-tuned.

    The MLP starts at random, where the paper pre-trains its layers (of 200, 300 and 100 units) as
    restricted Boltzmann machines.
    """

    paper = "Zhang et al., ECIR 2016"
    autocast = True
    recipe = PretrainedRecipe(**DEEP_RECIPE.model_dump())
    search = DEEP_SEARCH | {"pretrain_epochs": [2, 5, 10]}

    def __init__(
        self,
        schema: Schema,
        *,
        dim: Count = 10,
        hidden: Widths = (128, 128),
        dropout: Rate = 0.5,
        batch_norm: bool = False,
    ) -> None:
        super().__init__(schema)
        self.linear, self.embeddings = self.linear_term(), self.field_table(dim)
        self.deep = MLP(1 + self.n_fields * (1 + dim), hidden, dropout, batch_norm, nn.Tanh)
        self.head = nn.Linear(self.deep.width, 1)

    def logit(self, codes: Tensor) -> Tensor:
        fields = torch.cat([self.linear.weights(codes), self.embeddings(codes)], dim=2).flatten(1)
        return self.head(self.deep(torch.cat([self.linear.bias.expand(len(codes), 1), fields], dim=1)))[:, 0]

    def fm_loss(self, batch: TargetBatch) -> Tensor:
        items, labels = self.labelled(batch)
        codes = self.rows(batch.query, items).flatten(0, 1)
        logits = self.linear(codes) + pair_products(self.embeddings(codes)).sum(1)
        return binary_cross_entropy_with_logits(logits, labels.flatten())

    def stages(self) -> list[Stage]:
        first = Recipe(lr=self.recipe.pretrain_lr, l2=self.recipe.pretrain_l2)
        return [Stage("fm", self.view(), self.fm_loss, first, self.recipe.pretrain_epochs), *super().stages()]
