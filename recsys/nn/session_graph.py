"""The graphs of a batch of sessions, packed as one graph with a component for each."""

from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from recsys.core.history import History


@dataclass(frozen=True)
class SessionGraph:
    """A session's nodes are its distinct items, and its directed edges are its consecutive clicks."""

    items: Tensor  # [N]
    row: Tensor  # [N], the session that each node belongs to
    node: Tensor  # [T], each click's node
    source: Tensor  # [E]
    target: Tensor  # [E]
    weight: Tensor  # [E], at first how often the session made that transition

    @classmethod
    def of(cls, history: History, n_items: int) -> Self:
        """An item clicked twice running has an edge to itself."""
        keys, node = (history.row * n_items + history.items).unique(return_inverse=True)
        steps = (node[:-1] * len(keys) + node[1:])[history.row[:-1] == history.row[1:]]
        edges, count = steps.unique(return_counts=True)
        return cls(keys % n_items, keys // n_items, node, edges // len(keys), edges % len(keys), count.float())

    def with_self_loops(self) -> Self:
        nodes = torch.arange(len(self.items), device=self.items.device)
        source, target = torch.cat([self.source, nodes]), torch.cat([self.target, nodes])
        return replace(self, source=source, target=target, weight=torch.cat([self.weight, torch.ones_like(nodes)]))

    def reversed(self) -> Self:
        return replace(self, source=self.target, target=self.source)

    def weighted(self, weight: Tensor) -> Self:
        return replace(self, weight=weight)

    @property
    def in_degree(self) -> Tensor:
        """[N], the weight that arrives at each node."""
        return self.weight.new_zeros(len(self.items)).index_add_(0, self.target, self.weight)

    @property
    def out_degree(self) -> Tensor:
        return self.reversed().in_degree

    def sum(self, values: Tensor) -> Tensor:
        """[N, d] to [N, d]: node i gets the sum over edges j -> i of w_ji values_j."""
        messages = values.index_select(0, self.source) * self.weight.to(values.dtype)[:, None]
        return torch.zeros_like(values).index_add_(0, self.target, messages)

    def mean(self, values: Tensor) -> Tensor:
        """`sum` with each node's arriving weights scaled to add up to 1."""
        return self.weighted(self.weight / self.in_degree[self.target]).sum(values)
