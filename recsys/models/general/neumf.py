from functools import partial

import torch
from torch import Tensor

from recsys.core.options import Count, Positive, Rate, Widths
from recsys.core.query import Query
from recsys.core.schema import Schema
from recsys.core.search import Between
from recsys.models.general.family import Ranker, RankingRecipe
from recsys.models.general.gmf import GMF
from recsys.models.general.mlp import TowerMLP
from recsys.models.stage import Stage


class NeuMF(Ranker):
    """logit = h . [GMF's vector; the tower's output], each branch with embeddings of its own.

    That is the sum of the two branches' logits, their heads being the two halves of h. With `pretrain`,
    each branch first trains alone; then both heads are halved, and the whole continues with plain SGD.
    """

    paper = "He et al., WWW 2017"
    output = "logit"
    recipe = RankingRecipe(loss="bce", negatives=4, lr=3e-3, table_l2=1e-5, batch_size=2048)
    search = {
        "lr": Between(1e-3, 2e-2, log=True),
        "table_l2": Between(1e-6, 1e-4, log=True),
        "dropout": Between(0, 0.4),
    }

    def __init__(
        self,
        schema: Schema,
        *,
        dim: Count = 64,
        tower_dim: Count = 32,
        hidden: Widths = (64, 32),
        dropout: Rate = 0.1,
        pretrain: bool = False,
        finetune_lr: Positive = 0.01,
    ) -> None:
        super().__init__(schema)
        self.pretrain, self.finetune_lr = pretrain, finetune_lr
        self.gmf = GMF(schema, dim=dim)
        self.mlp = TowerMLP(schema, dim=tower_dim, hidden=hidden, dropout=dropout)
        self.branches: list[Ranker] = [self.gmf, self.mlp]
        self.pair_cost = max(dim, *hidden)

    def score(self, query: Query, items: Tensor | None = None) -> Tensor:
        return torch.stack([branch.score(query, items) for branch in self.branches]).sum(0)

    def stages(self) -> list[Stage]:
        if not self.pretrain:
            return super().stages()
        plain_sgd = self.recipe.model_copy(update={"optimizer": "sgd", "lr": self.finetune_lr})
        return [
            Stage("gmf", self.view(), self.loss, self.recipe, enter=partial(self.use_only, self.gmf)),
            Stage("mlp", self.view(), self.loss, self.recipe, enter=partial(self.use_only, self.mlp)),
            Stage("main", self.view(), self.loss, plain_sgd, enter=self.join_branches),
        ]

    def use_only(self, branch: Ranker) -> None:
        self.branches = [branch]

    @torch.no_grad()
    def join_branches(self) -> None:
        self.branches = [self.gmf, self.mlp]
        for parameter in [*self.gmf.head.parameters(), *self.mlp.head.parameters()]:
            parameter.mul_(0.5)
