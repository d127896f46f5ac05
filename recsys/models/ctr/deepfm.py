from torch import Tensor, nn

from recsys.core.options import Count, Rate
from recsys.core.schema import Schema
from recsys.models.ctr.family import DEEP_RECIPE, DEEP_SEARCH, ClickModel
from recsys.nn.fields import pair_products
from recsys.nn.layers import MLP


class DeepFM(ClickModel):
    """logit = b + sum_f w_f + sum_{f<g} e_f . e_g + MLP([e_1 ... e_F]), both parts on one embedding table."""

    paper = "Guo et al., IJCAI 2017"
    autocast = True
    recipe = DEEP_RECIPE
    search = DEEP_SEARCH

    def __init__(
        self,
        schema: Schema,
        *,
        dim: Count = 10,
        hidden: tuple[Count, ...] = (128, 128, 128),
        dropout: Rate = 0.5,
        batch_norm: bool = False,
    ) -> None:
        super().__init__(schema)
        self.linear = self.field_table(1, std=0)
        self.embeddings = self.field_table(dim)
        self.deep = MLP(self.n_fields * dim, hidden, dropout, batch_norm)
        self.head = nn.Linear(self.deep.width, 1)

    def logit(self, codes: Tensor) -> Tensor:
        fields = self.embeddings(codes)
        machine = self.linear(codes).sum((1, 2)) + pair_products(fields).sum(1)
        return machine + self.head(self.deep(fields.flatten(1)))[:, 0]
