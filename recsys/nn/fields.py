"""Layers over a row of feature fields."""

from itertools import accumulate

import torch
from torch import Tensor, nn

from recsys.nn.layers import Table


class FieldTable(nn.Module):
    """One table and one lookup for all fields. A many-valued field is the mean of its values."""

    starts: Tensor
    field_of_slot: Tensor

    def __init__(self, sizes: list[int], slots: list[int], width: int, std: float = 0.01) -> None:
        super().__init__()
        self.table = Table(sum(sizes), width, std)
        self.n_fields = len(sizes)
        field_of_slot = torch.repeat_interleave(torch.tensor(slots))
        self.register_buffer("field_of_slot", field_of_slot, persistent=False)
        self.register_buffer("starts", torch.tensor([0, *accumulate(sizes)])[field_of_slot], persistent=False)

    def forward(self, codes: Tensor) -> Tensor:
        """[B, slots] to [B, fields, width]"""
        vectors = self.table(codes + self.starts)
        if codes.shape[1] == self.n_fields:
            return vectors
        # A field's first slot always counts, so that a missing value has a vector of its own.
        is_first = self.field_of_slot.diff(prepend=self.field_of_slot.new_full((1,), -1)) > 0
        present = ((codes > 0) | is_first).to(vectors.dtype)[..., None]
        return self._sum_slots(vectors * present) / self._sum_slots(present)

    def _sum_slots(self, values: Tensor) -> Tensor:
        return values.new_zeros(len(values), self.n_fields, values.shape[2]).index_add(
            1, self.field_of_slot, values
        )


def pair_products(fields: Tensor) -> Tensor:
    """The sum of e_i * e_j over all pairs of fields, in linear time: [B, F, d] to [B, d]."""
    return 0.5 * (fields.sum(1).square() - fields.square().sum(1))
