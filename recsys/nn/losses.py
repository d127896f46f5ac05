"""Ranking losses. Each maps a positive's score [B] and its negatives' scores [B, C] to a loss [B].

A negative scored -inf is absent: a row's own target among shared negatives, say.
"""

from collections.abc import Callable
from typing import Literal

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid, softplus

Loss = Callable[[Tensor, Tensor], Tensor]
LossName = Literal["softmax", "sampled_softmax", "bce", "bpr", "weighted_bpr", "bpr_max", "top1", "top1_max"]


def sampled_softmax(positive: Tensor, negative: Tensor) -> Tensor:
    return -torch.cat([positive[:, None], negative], dim=1).log_softmax(1)[:, 0]


def bce(positive: Tensor, negative: Tensor) -> Tensor:
    return softplus(-positive) + softplus(negative).sum(1)


def bpr(positive: Tensor, negative: Tensor) -> Tensor:
    return softplus(negative - positive[:, None]).sum(1) / _count(negative)


def weighted_bpr(positive: Tensor, negative: Tensor) -> Tensor:
    """ReChorus's of 2020: BPR against the softmax-weighted mean of the negatives' scores."""
    return softplus((_log_weights(negative).exp() * _finite(negative)).sum(1) - positive)


def bpr_max(positive: Tensor, negative: Tensor, penalty: float = 0.0) -> Tensor:
    """Hidasi and Karatzoglou (2018). Without its penalty, this is ReChorus's current softmax-weighted BPR."""
    log_weights, scores = _log_weights(negative), _finite(negative)
    loss = -(log_weights + logsigmoid(positive[:, None] - scores)).logsumexp(1)
    return loss + penalty * (log_weights.exp() * scores.square()).sum(1) if penalty else loss


def top1(positive: Tensor, negative: Tensor) -> Tensor:
    return (_top1_terms(positive, negative) * negative.isfinite()).sum(1) / _count(negative)


def top1_max(positive: Tensor, negative: Tensor) -> Tensor:
    return (_log_weights(negative).exp() * _top1_terms(positive, negative)).sum(1)


SAMPLED_LOSSES: dict[str, Loss] = {
    loss.__name__: loss for loss in (sampled_softmax, bce, bpr, weighted_bpr, bpr_max, top1, top1_max)
}


def _top1_terms(positive: Tensor, negative: Tensor) -> Tensor:
    scores = _finite(negative)
    return (scores - positive[:, None]).sigmoid() + scores.square().sigmoid()


def _finite(negative: Tensor) -> Tensor:
    return negative.masked_fill(negative.isneginf(), 0.0)


def _count(negative: Tensor) -> Tensor:
    return negative.isfinite().sum(1).clamp(min=1)


def _log_weights(negative: Tensor) -> Tensor:
    """Log-softmax over the negatives. The floor keeps a row that has none from turning into NaN."""
    return negative.clamp(min=-1e30).log_softmax(1)
