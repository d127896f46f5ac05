import torch
from torch import Tensor, nn

from recsys.core.options import Count, Rate, Widths
from recsys.core.schema import Schema
from recsys.models.ctr.family import DEEP_RECIPE, DEEP_SEARCH, ClickModel
from recsys.nn.layers import MLP


class DCN(ClickModel):
    """x_{l+1} = x_0 (x_l . w_l) + b_l + x_l, beside an MLP on x_0 = [e_1 ... e_F]; a linear layer reads both.

    All fields have one width, where the paper's grows with the vocabulary. It has `layers=6`,
    `hidden=[1024,1024]`, batch norm, and numbers as with `data.fields.scaled=all data.fields.scaling=log`.
    """

    paper = "Wang et al., ADKDD 2017"
    autocast = True
    recipe = DEEP_RECIPE.model_copy(update={"table_l2": 1e-3})
    search = DEEP_SEARCH | {"layers": [1, 2, 3, 6]}

    def __init__(
        self,
        schema: Schema,
        *,
        dim: Count = 10,
        layers: Count = 3,
        hidden: Widths = (128, 128, 128),
        dropout: Rate = 0.5,
        batch_norm: bool = False,
    ) -> None:
        super().__init__(schema)
        width = self.n_fields * dim
        self.embeddings = self.field_table(dim)
        self.cross_weight = nn.Parameter(torch.randn(layers, width) / width**0.5)
        self.cross_bias = nn.Parameter(torch.zeros(layers, width))
        self.deep = MLP(width, hidden, dropout, batch_norm)
        self.head = nn.Linear(width + self.deep.width, 1)

    def cross(self, first: Tensor) -> Tensor:
        x = first
        for weight, bias in zip(self.cross_weight, self.cross_bias, strict=True):
            x = torch.addcmul(x + bias, first, (x * weight).sum(1, keepdim=True))
        return x

    def logit(self, codes: Tensor) -> Tensor:
        x = self.embeddings(codes).flatten(1)
        deep = self.deep(x)
        return self.head(torch.cat([self.cross(x).to(deep.dtype), deep], dim=1))[:, 0]
