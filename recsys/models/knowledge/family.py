"""Models whose score for a candidate depends on its relations to the history, and on when those events were."""

import torch
from torch import Tensor

from recsys.core.query import Query
from recsys.core.schema import Schema
from recsys.models.general.family import Ranker
from recsys.nn.layers import Table

SMALLEST_SCALE, LARGEST_SCALE = 1e-10, 10.0


class RelationalModel(Ranker):
    family = "knowledge"
    needs = frozenset({"users", "items", "history", "order", "time", "relations"})
    users: Table

    def taste(self, query: Query) -> Tensor:
        """p_u, or zeros for a visitor who is not a user."""
        return self.users(query.user) * (query.user > 0)[:, None]

    def floats_per_request(self, items: Tensor | None) -> int:
        # The whole catalogue is one matrix product and a few links, with no vector for each pair.
        return self.schema.n_items if items is None else super().floats_per_request(items)


def item_triples(schema: Schema) -> tuple[Tensor, list[str]]:
    """The triples whose two ends are items, with their relations numbered afresh, and those relations' names."""
    head, relation, tail = schema.triples[(schema.triples[:, ::2] < schema.n_items).all(1)].T
    kinds, relation = relation.unique(return_inverse=True)
    return torch.stack([head, relation, tail], dim=1), [schema.relation_names[kind] for kind in kinds.tolist()]


def scale_of(offset: Tensor) -> Tensor:
    """A kernel's rate or deviation, which is learned as an offset from 1."""
    return (1 + offset).clamp(SMALLEST_SCALE, LARGEST_SCALE)
