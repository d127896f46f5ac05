import torch
from torch import Tensor

from recsys.core.options import Count
from recsys.core.schema import Schema
from recsys.models.ctr.family import SHALLOW_SEARCH, ClickModel, ClickRecipe
from recsys.nn.fields import combine_codes
from recsys.nn.layers import Table


class Poly2(ClickModel):
    """logit = b + w . x + sum_{i<j} W[hash(i, j)] x_i x_j. A pair that training never met has weight 0.

    Pairs are hashed as in Juan et al. (RecSys 2016). Two values of one many-valued field make no pair.
    """

    paper = "Chang et al., JMLR 2010"
    # A step touches so many pairs that updating the whole table is the cheaper way.
    recipe = ClickRecipe(lr=1e-2, table_l2=1e-5, batch_size=4096, large_table_rows=2**22)
    search = SHALLOW_SEARCH
    slot_pairs: Tensor

    def __init__(self, schema: Schema, *, hash_size: Count = 2**20) -> None:
        super().__init__(schema)
        self.linear = self.linear_term()
        field, self.n_features = self.linear.weights.field_of_slot, len(self.linear.weights.table.weight)
        self.pairs = Table(min(hash_size, self.n_features**2), 1, std=0)
        self.register_buffer("slot_pairs", (field[:, None] < field).nonzero().T, persistent=False)
        self.pair_cost += 4 * self.slot_pairs.numel()

    def logit(self, codes: Tensor) -> Tensor:
        features, x = self.linear.weights.entries(codes)
        first, second = (features.T.index_select(0, slots) for slots in self.slot_pairs)
        weights = self.pairs(combine_codes(first, second, self.n_features, len(self.pairs.weight)))[..., 0]
        if x is not None:
            weights = weights * torch.mul(*x.T[self.slot_pairs])
        return self.linear(codes) + weights.sum(0)
