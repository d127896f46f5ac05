"""Layers over a row of feature fields."""

from itertools import accumulate
from typing import Any

import torch
from torch import Tensor, nn

from recsys.core.fields import SCALE_STEPS
from recsys.nn.layers import Table


class FieldTable(nn.Module):
    """One table and one lookup for all fields.

    A many-valued field is the mean of its values, and a scaled one is a vector times its number.
    """

    starts: Tensor
    field_of_slot: Tensor
    is_first: Tensor
    is_scaled: Tensor

    def __init__(
        self, sizes: list[int], slots: list[int], width: int, std: float = 0.01, scaled: list[bool] | None = None
    ) -> None:
        super().__init__()
        self.table = Table(sum(sizes), width, std)
        self.first_slots = [0, *accumulate(slots)]
        self.n_fields, self.n_slots = len(sizes), sum(slots)
        self.any_scaled = any(scaled or ())
        field_of_slot = torch.repeat_interleave(torch.tensor(slots))
        for name, values in {
            "field_of_slot": field_of_slot,
            "starts": torch.tensor([0, *accumulate(sizes)])[field_of_slot],
            "is_first": torch.arange(self.n_slots) == torch.tensor(self.first_slots)[field_of_slot],
            "is_scaled": torch.tensor(scaled or [False] * len(sizes))[field_of_slot],
        }.items():
            self.register_buffer(name, values, persistent=False)

    def forward(self, codes: Tensor, first_field: int = 0) -> Tensor:
        """[B, slots] to [B, fields, width]. The codes may be those of a run of fields, from `first_field`."""
        rows, x = self.entries(codes, first_field)
        vectors = self.table(rows) if x is None else self.table(rows) * x[..., None]
        return self._sum_slots(vectors, first_field)

    def entries(self, codes: Tensor, first_field: int = 0) -> tuple[Tensor, Tensor | None]:
        """The row as a sparse vector x: each slot's index in the table, and its value (None if all are 1)."""
        slots, x = self._slots(codes, first_field), None
        if self.n_slots > self.n_fields:
            # A field's first slot always counts, so that a missing value has a vector of its own.
            present = ((codes > 0) | self.is_first[slots]).float()
            counts = self._sum_slots(present, first_field)
            x = present / counts.index_select(1, self.field_of_slot[slots] - first_field)
        if self.any_scaled:
            is_number = self.is_scaled[slots] & (codes > 0)
            x = torch.where(is_number, (codes - 1) / SCALE_STEPS, 1.0 if x is None else x)
            codes = codes.masked_fill(is_number, 1)
        return codes + self.starts[slots], x

    def _slots(self, values: Tensor, first_field: int) -> slice:
        return slice(self.first_slots[first_field], self.first_slots[first_field] + values.shape[1])

    def _sum_slots(self, values: Tensor, first_field: int) -> Tensor:
        slots = self._slots(values, first_field)
        fields = self.first_slots.index(slots.stop) - first_field
        if fields == values.shape[1]:
            return values
        sums = values.new_zeros(len(values), fields, *values.shape[2:])
        return sums.index_add(1, self.field_of_slot[slots] - first_field, values)


class LinearTerm(nn.Module):
    """b + w . x, from a table of width 1: [B, slots] to [B]."""

    def __init__(self, weights: FieldTable) -> None:
        super().__init__()
        self.weights, self.bias = weights, nn.Parameter(torch.zeros(1))

    def forward(self, codes: Tensor) -> Tensor:
        return self.bias + self.weights(codes).sum((1, 2))


def pair_products(fields: Tensor) -> Tensor:
    """The sum of e_i * e_j over all pairs of fields, in linear time: [B, F, d] to [B, d]."""
    return 0.5 * (fields.sum(1).square() - fields.square().sum(1))


def field_pairs(fields: Tensor) -> tuple[Tensor, Tensor]:
    """e_i and e_j for every i < j: [B, F, d] to two of [pairs, B, d]."""
    # With the fields first, each selection and its gradient move whole blocks.
    by_field = fields.transpose(0, 1).contiguous()
    first, second = torch.triu_indices(len(by_field), len(by_field), 1, device=fields.device)
    return by_field.index_select(0, first), by_field.index_select(0, second)


def field_aware_products(vectors: Tensor) -> Tensor:
    """The sum of v[i, j] . v[j, i] over i < j: [B, F, F, d] to [B]."""
    return _FieldAware.apply(vectors)


class _FieldAware(torch.autograd.Function):
    """The gradient is the transposed input, which autograd would build twice over from products."""

    @staticmethod
    def forward(context: Any, vectors: Tensor) -> Tensor:
        partners = vectors.transpose(1, 2).clone(memory_format=torch.contiguous_format)
        partners.diagonal(dim1=1, dim2=2).zero_()
        context.save_for_backward(partners)
        return 0.5 * (vectors * partners).flatten(1).sum(1)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:  # type: ignore[override]
        return context.saved_tensors[0] * gradient[:, None, None, None]


def combine_codes(first: Tensor, second: Tensor, second_size: int, most: int) -> Tensor:
    """A code below `most` for each pair: its own while there is room, and otherwise a hash."""
    key = first.long() * second_size + second
    # Multiplying by a large odd number, with overflow, spreads neighbouring keys over the high bits.
    return torch.where(key < most, key, (key * 0x2545F4914F6CDD1D >> 24) % most)
