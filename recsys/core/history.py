"""A batch of histories, packed end to end so that no work is spent on padding."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from recsys.core.ragged import offsets_of

# A further group costs about as much as this many padded attention cells.
GROUP_OVERHEAD = 40_000


@dataclass(frozen=True)
class History:
    """T events in B sequences, oldest event first."""

    items: Tensor  # [T]
    times: Tensor  # [T], nanoseconds
    row: Tensor  # [T], the sequence that each event belongs to
    lengths: Tensor  # [B]

    @cached_property
    def offsets(self) -> Tensor:
        return offsets_of(self.lengths)

    @cached_property
    def position(self) -> Tensor:
        """[T], 0 for a sequence's oldest event."""
        return torch.arange(len(self.row), device=self.row.device) - self.offsets[self.row]

    def sum(self, values: Tensor) -> Tensor:
        """[T, ...] to [B, ...]"""
        return values.new_zeros(len(self.lengths), *values.shape[1:]).index_add(0, self.row, values)

    def pad(self, values: Tensor) -> list[Tensor]:
        """[T, ...] to a few [b, l, ...] groups of sequences of similar length, zeros on the right."""
        shapes, slots = self._groups
        sizes = [rows * width for rows, width in shapes]
        flat = values.new_zeros(sum(sizes), *values.shape[1:]).index_copy_(0, slots, values)
        return [group.unflatten(0, shape) for group, shape in zip(flat.split(sizes), shapes, strict=True)]

    def unpad(self, groups: list[Tensor]) -> Tensor:
        """The inverse of `pad`."""
        return torch.cat([group.flatten(0, 1) for group in groups]).index_select(0, self._groups[1])

    @cached_property
    def _groups(self) -> tuple[list[tuple[int, int]], Tensor]:
        """Each group's shape, and each event's slot among all the groups' cells."""
        lengths, order = self.lengths.sort(descending=True, stable=True)
        shapes: list[tuple[int, int]] = []
        for index, length in enumerate(lengths.tolist()):
            rows, width = shapes[-1] if shapes else (0, 0)
            saving = (len(lengths) - index) * (width**2 - length**2)
            if not shapes or (length <= 0.7 * width and saving > GROUP_OVERHEAD):
                shapes.append((1, max(length, 1)))
            else:
                shapes[-1] = (rows + 1, width)
        counts, widths = torch.tensor(shapes, device=lengths.device).T
        first_slot = torch.empty_like(lengths)
        first_slot[order] = offsets_of(widths.repeat_interleave(counts))[:-1]
        return shapes, first_slot[self.row] + self.position
