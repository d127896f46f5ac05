"""Recurrent layers over packed histories, with no work on padding: DIEN's GRU and AUGRU."""

import torch
from torch import Tensor

from recsys.core.history import History
from recsys.core.ragged import offsets_of
from recsys.nn.recurrent import GRUCell


class Steps:
    """A batch's T events, step by step: all first events, then all second ones, longest history first."""

    def __init__(self, history: History) -> None:
        self.rank = history.lengths.argsort(descending=True, stable=True).argsort()
        counts = torch.bincount(history.position, minlength=1)
        self.starts, self.counts = offsets_of(counts), counts.tolist()
        slots = self.starts[history.position] + self.rank[history.row]
        order = torch.empty_like(slots).index_copy_(0, slots, torch.arange(len(slots), device=slots.device))
        self.items, self.row, self.position = (history.items[order], history.row[order], history.position[order])

    def successions(self) -> tuple[Tensor, Tensor]:
        """Each event but the first of its history, and the event before it."""
        later = torch.arange(self.counts[0], len(self.row), device=self.row.device)
        return later, self.starts[self.position[later] - 1] + self.rank[self.row[later]]

    def softmax(self, scores: Tensor) -> Tensor:
        """[T, C], over each history."""
        empty = scores.new_zeros(len(self.rank), scores.shape[1])
        rows = self.row[:, None].expand_as(scores)
        most = empty.scatter_reduce(0, rows, scores.detach(), "amax", include_self=False)
        weights = (scores - most.index_select(0, self.row)).exp()
        return weights / empty.index_add(0, self.row, weights).index_select(0, self.row)

    def run(self, cell: GRUCell, inputs: Tensor) -> Tensor:
        """[T, d] to every state, [T, hidden]."""
        states = [inputs.new_zeros(self.counts[0], len(cell.proposal))]
        for x in inputs.split(self.counts):
            states.append(cell(x, states[-1][: len(x)]))
        return torch.cat(states[1:])

    def run_gated(self, cell: GRUCell, inputs: Tensor, attention: Tensor) -> Tensor:
        """AUGRU: [T, d] and [T, C] to each history's last state for each candidate, [B, C, hidden]."""
        candidates = attention.shape[1]
        state, finished = inputs.new_zeros(len(self.rank) * candidates, len(cell.proposal)), []
        for x, a in zip(inputs.split(self.counts), attention.split(self.counts), strict=True):
            if a.numel() < len(state):
                state, done = state.split([a.numel(), len(state) - a.numel()])
                finished.append(done)
            # Scaling the update gate by a is the same as going the share a of a plain step's way.
            state = torch.lerp(state, cell(x[:, None].expand(-1, candidates, -1).flatten(0, 1), state), a.view(-1, 1))
        return torch.cat([state, *finished[::-1]]).unflatten(0, (-1, candidates)).index_select(0, self.rank)
