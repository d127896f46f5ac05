"""DRN's Q-network, and the state that it reads."""

import torch
from torch import Tensor, nn

from recsys.core.query import Query
from recsys.core.schema import Schema
from recsys.nn.sides import ItemFields, RequestFields

HOUR = 3600
WINDOWS = (HOUR, 6 * HOUR, 24 * HOUR, 7 * 24 * HOUR, 365 * 24 * HOUR)
NEVER = 2**31 - 1
REFERENCE_ITEMS = 8


class DuelingNetwork(nn.Module):
    """Q(s, a) = V(s) + A(s, a) - the mean of A(s, .) over the `reference` items.

    s is the user's and the request's fields, the last click, and the pooled clicks of each time window.
    a is the item with its fields, its product with the user's taste, and whether the user clicked it lately.
    """

    windows: Tensor
    reference: Tensor

    def __init__(self, schema: Schema, dim: int, hidden: int, length: int) -> None:
        super().__init__()
        self.length, half = length, -(-hidden // 2)
        self.items, self.requests = ItemFields(schema, dim), RequestFields(schema, dim)
        self.register_buffer("windows", torch.tensor(WINDOWS)[:, None], persistent=False)
        self.register_buffer("reference", torch.randperm(schema.n_items)[None, :REFERENCE_ITEMS])
        self.trunk = nn.Sequential(nn.Linear((len(WINDOWS) + 2) * dim + len(WINDOWS), hidden), nn.ReLU())
        self.value = nn.Linear(hidden, 1)
        self.taste, self.from_state = nn.Linear(hidden, dim), nn.Linear(hidden, half)
        self.from_action = nn.Linear(2 * dim + 1, half, bias=False)
        self.advantage = nn.Linear(half, 1, bias=False)

    def observe(self, query: Query) -> Tensor:
        """Requests as storable rows of integers: clicks, newest first; their ages in seconds; fields."""
        history = query.history(self.length)
        items = history.items.new_zeros(len(query), self.length)
        ages = torch.full_like(items, NEVER)
        cells = history.row, history.lengths[history.row] - 1 - history.position
        items[cells] = history.items
        ages[cells] = ((query.time[history.row] - history.times) // 10**9).clamp(0, WINDOWS[-1])
        return torch.cat([items, ages, self.requests.codes(query)], dim=1).int()

    def forward(self, state: Tensor, items: Tensor) -> Tensor:
        """[B, C] for items [B, C] or [1, C]."""
        clicked, ages, fields = state.tensor_split([self.length, 2 * self.length], dim=1)
        items = torch.cat([part.expand(len(state), -1) for part in (items, self.reference)], dim=1)
        past, vectors = self.items(torch.cat([clicked, items], dim=1)).tensor_split([self.length], dim=1)
        within = (ages[:, None] <= self.windows).to(past.dtype)
        counts = within.sum(2, keepdim=True)
        pooled = within @ past * (1 + counts).rsqrt()
        last = past[:, 0] * within[:, -1, :1]
        parts = [pooled.flatten(1), counts[..., 0].log1p(), last, self.requests(fields)]
        hidden = self.trunk(torch.cat(parts, dim=1))

        match = vectors * (pooled[:, -1] + self.taste(hidden))[:, None]
        repeats = (items[:, :, None] == clicked.masked_fill(ages == NEVER, -1)[:, None]).any(2, keepdim=True)
        action = self.from_action(torch.cat([vectors, match, repeats], dim=2))
        advantage = self.advantage((action + self.from_state(hidden)[:, None]).relu())[..., 0] + match.sum(2)
        asked, reference = advantage.tensor_split([-self.reference.shape[1]], dim=1)
        return self.value(hidden) + asked - reference.mean(1, keepdim=True)
