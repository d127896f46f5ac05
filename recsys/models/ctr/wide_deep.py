from torch import Tensor, nn
from torch.optim import Optimizer

from recsys.core.options import Count, NonNegative, Positive, Rate, Widths
from recsys.core.schema import Schema
from recsys.core.search import Between
from recsys.models.ctr.family import DEEP_RECIPE, DEEP_SEARCH, ClickModel, ClickRecipe
from recsys.models.stage import Recipe
from recsys.nn.ftrl import Ftrl, Joint
from recsys.nn.layers import MLP


class WideRecipe(ClickRecipe):
    wide_lr: Positive = 0.05
    wide_l1: NonNegative = 1e-6
    """FTRL's rate, and its L1 penalty beside the mean loss. The other settings are for the deep part."""


class WideDeep(ClickModel):
    """logit = w . [x; crosses(x)] + MLP([e_1 ... e_F]), trained jointly, with FTRL and L1 on w.

    Only the wide part reads `data.fields.crosses`. The paper's deep part has `optimizer=adagrad`, `dim=32`,
    `hidden=[1024,512,256]` and `data.fields.scaled=all`.
    """

    paper = "Cheng et al., DLRS 2016"
    autocast = True
    recipe = WideRecipe(**DEEP_RECIPE.model_dump())
    search = DEEP_SEARCH | {"wide_lr": Between(0.01, 0.5, log=True)}

    def __init__(
        self,
        schema: Schema,
        *,
        dim: Count = 10,
        hidden: Widths = (128, 128, 128),
        dropout: Rate = 0.5,
        batch_norm: bool = False,
    ) -> None:
        super().__init__(schema)
        self.wide, self.embeddings = self.field_table(1, std=0), self.field_table(dim, crosses=False)
        self.deep = MLP(self.embeddings.n_fields * dim, hidden, dropout, batch_norm)
        self.head = nn.Linear(self.deep.width, 1)

    def logit(self, codes: Tensor) -> Tensor:
        fields = self.embeddings(codes[:, : self.embeddings.n_slots])
        return self.wide(codes).sum((1, 2)) + self.head(self.deep(fields.flatten(1)))[:, 0]

    def make_optimizer(self, recipe: Recipe) -> Optimizer:
        wide = Ftrl(self.wide.table.weight, self.recipe.wide_lr, self.recipe.wide_l1)
        return Joint(super().make_optimizer(recipe), wide)
