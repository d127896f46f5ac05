"""TransE (Bordes et al., NeurIPS 2013): a true triple has head + relation close to tail."""

import torch
from torch import Tensor

from recsys.core.batch import TripleBatch
from recsys.nn.layers import Table


def translation_loss(entities: Table, relations: Table, batch: TripleBatch, margin: float) -> Tensor:
    """The mean of max(0, margin + d(true) - d(false)) over both false ends, with d = |h + r - t|^2."""
    head, tail, false_head, false_tail = entities(
        torch.stack([batch.head, batch.target, batch.false_head, batch.false_tail])
    )
    relation = relations(batch.relation)
    moved = head + relation
    true, *false = (_squared_length(gap) for gap in (moved - tail, moved - false_tail, false_head + relation - tail))
    return (margin + true - torch.stack(false)).relu().mean()


def _squared_length(vectors: Tensor) -> Tensor:
    # The norm's forward and backward passes each read the vectors once; square().sum() needs twice that.
    return torch.linalg.vector_norm(vectors, dim=1).square()
