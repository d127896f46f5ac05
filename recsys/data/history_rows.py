"""Rows that also bring a random number for each event of their histories."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Generator, Tensor

from recsys.core.batch import TargetBatch
from recsys.data.views import Rows


@dataclass(frozen=True, kw_only=True)
class HistoryBatch(TargetBatch):
    shifts: Tensor
    """[B, length]: an event's item plus its shift, modulo n_items, is any other item, at random."""


@dataclass(kw_only=True)
class HistoryRows(Rows):
    length: int

    def epoch(self, generator: Generator) -> Iterator[HistoryBatch]:
        stop = max(self.train.schema.n_items, 2)
        for batch in super().epoch(generator):
            shifts = torch.randint(1, stop, (len(batch), self.length), generator=generator, device=generator.device)
            yield HistoryBatch(**vars(batch), shifts=shifts)
