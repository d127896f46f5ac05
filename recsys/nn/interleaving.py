"""Probabilistic interleaving of two rankings (Hofmann et al., CIKM 2011)."""

import torch
from torch import Generator, Tensor


def interleave(scores: Tensor, k: int, sharpness: float, generator: Generator) -> tuple[Tensor, Tensor]:
    """From two rankings' scores [2, B, C]: k distinct columns for each row, and which ranking gave each.

    For each place a fair coin picks a ranking, which draws an unused item with weight 1 / rank^sharpness.
    """
    batch = scores.shape[1]
    rows = torch.arange(batch, device=scores.device)
    rank = scores.argsort(dim=2, descending=True, stable=True).argsort(dim=2) + 1
    log_weights = -sharpness * rank.log()
    source = torch.randint(2, (batch, k), generator=generator, device=scores.device)
    columns = torch.empty_like(source)
    for place in range(k):
        chances = log_weights[source[:, place], rows].softmax(1)
        columns[:, place] = torch.multinomial(chances, 1, generator=generator)[:, 0]
        log_weights[:, rows, columns[:, place]] = -torch.inf
    return columns, source
