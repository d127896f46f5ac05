"""A uniform sample of everything that a stream has brought (Vitter, TOMS 1985)."""

import torch
from torch import Generator, Tensor


class Reservoir:
    """Once it is full, the t-th arrival replaces a uniformly chosen slot with probability size / t."""

    def __init__(self, size: int, generator: Generator) -> None:
        self.size, self.generator = size, generator
        self.held = torch.empty(0, dtype=torch.int64)
        self.arrivals = 0

    def add(self, new: Tensor) -> None:
        room = self.size - len(self.held)
        self.held, rest = torch.cat([self.held, new[:room]]), new[room:]
        self.arrivals += len(new)
        t = torch.arange(self.arrivals - len(rest), self.arrivals) + 1
        slot = torch.randint(2**62, t.shape, generator=self.generator) % t
        enters = (slot < self.size).nonzero()[:, 0]
        # Of several arrivals that pick one slot, the last stays.
        winner = torch.full_like(self.held, -1).scatter_reduce_(0, slot[enters], enters, "amax")
        self.held[winner >= 0] = rest[winner[winner >= 0]]
