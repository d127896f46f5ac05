import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid
from torch.optim import Optimizer

from recsys.core.corpus import Corpus
from recsys.core.options import Count, NonNegative, Positive
from recsys.core.schema import Schema
from recsys.core.search import Between
from recsys.models.ctr.family import ClickModel, ClickRecipe
from recsys.models.stage import Recipe
from recsys.nn.ftrl import Ftrl, Joint


class PiecewiseRecipe(ClickRecipe):
    table_lr: Positive = 0.3
    """FTRL's rate, for the features' weights. `optimizer` and `lr` are for the biases."""
    l1: NonNegative = 0.01
    l21: NonNegative = 0.01
    """Both weigh against the log loss summed over the training rows, as in the paper."""


class LSPLM(ClickModel):
    """p = sum_k softmax_k(U x) sigmoid(w_k . x), with L1 on each weight and L2,1 on each feature's row.

    The paper uses orthant-wise L-BFGS on the whole data. Here FTRL's proximal steps on batches give the exact
    zeros, and each gate and expert has a bias, which is not penalised.
    """

    paper = "Gai et al., arXiv 2017"
    recipe = PiecewiseRecipe(lr=1e-2, batch_size=4096)
    search = {
        "regions": [4, 12, 24],
        "table_lr": Between(0.05, 1.0, log=True),
        "l1": Between(1e-3, 1.0, log=True),
        "l21": Between(1e-3, 1.0, log=True),
    }

    def __init__(self, schema: Schema, *, regions: Count = 12) -> None:
        super().__init__(schema)
        self.weights = self.field_table(2 * regions, std=0.1)
        self.bias = nn.Parameter(torch.zeros(2 * regions))

    def prepare(self, train: Corpus) -> None:
        self.n_rows = len(train) * (1 if "labels" in self.schema.traits else 1 + self.recipe.negatives)

    def logit(self, codes: Tensor) -> Tensor:
        gates, experts = (self.bias + self.weights(codes).sum(1)).chunk(2, dim=1)
        # ln p - ln(1 - p), in which the softmax's denominator cancels.
        return (gates + logsigmoid(experts)).logsumexp(1) - (gates + logsigmoid(-experts)).logsumexp(1)

    def make_optimizer(self, recipe: Recipe) -> Optimizer:
        l1, l21 = self.recipe.l1 / self.n_rows, self.recipe.l21 / self.n_rows
        sparse = Ftrl(self.weights.table.weight, self.recipe.table_lr, l1, l21)
        return Joint(super().make_optimizer(recipe), sparse)
