"""The short lists of sampled and given evaluation. Drawn on the CPU, so that every device meets the same ones."""

from dataclasses import dataclass

import torch
from torch import Generator, Tensor

from recsys.core.query import Query
from recsys.core.ragged import Ragged
from recsys.data.samplers import ItemDraws
from recsys.evaluation.protocol import Protocol

CASES_AT_ONCE = 4096


@dataclass(frozen=True)
class Candidates:
    items: Tensor  # [cases, C], -1 in an empty slot
    target_slots: Ragged


def sample_negatives(
    query: Query, targets: Ragged, n_items: int, weights: Tensor | None, protocol: Protocol, generator: Generator
) -> Tensor:
    """[cases, n] without repeats, targets or excluded items, and -1 where too few items are left."""
    count, chunks = min(protocol.options.negatives, n_items), []
    weights = None if weights is None else weights.cpu()
    for start in range(0, len(query), CASES_AT_ONCE):
        answers = targets.slice(start, start + CASES_AT_ONCE)
        row, item = answers.rows, answers.values
        if protocol.exclude_seen:
            seen_row, seen_item = query[start : start + CASES_AT_ONCE].seen()
            row, item = torch.cat([row, seen_row]), torch.cat([item, seen_item])
        chunks.append(_without_repeats(row.cpu(), item.cpu(), len(answers), count, n_items, weights, generator))
    return torch.cat(chunks)


def _without_repeats(
    row: Tensor, item: Tensor, cases: int, count: int, n_items: int, weights: Tensor | None, generator: Generator
) -> Tensor:
    """The first distinct draws of a stream are a sample without replacement. Each round bars what was drawn."""
    chosen = torch.full((cases, count), -1)
    have = torch.zeros(cases, dtype=torch.int64)
    while True:
        draws = ItemDraws(n_items, Ragged.from_pairs(row, item, cases, n_items), weights)
        short = ((have < count) & (draws.allowed > 0)).nonzero()[:, 0]
        if not len(short):
            return chosen
        stream = draws.draw(short, count + count // 4 + 4, generator)
        ordered, order = stream.sort(stable=True)
        is_new = torch.ones_like(stream, dtype=torch.bool).scatter_(1, order[:, 1:], ordered.diff() != 0)
        slot = have[short, None] + is_new.cumsum(1) - 1
        which, place = (is_new & (slot < count)).nonzero(as_tuple=True)
        chosen[short[which], slot[which, place]] = stream[which, place]
        have += torch.bincount(short[which], minlength=cases)
        row, item = torch.cat([row, short[which]]), torch.cat([item, stream[which, place]])
        unfinished = have[row] < count
        row, item = row[unfinished], item[unfinished]


def shuffle_in(targets: Ragged, negatives: Tensor, generator: Generator) -> Candidates:
    """Rotate each case's list by a random amount, so that a slot says nothing about the target."""
    items = torch.cat([targets.padded(-1), negatives], dim=1)
    width = items.shape[1]
    shift = torch.randint(width, (len(items), 1), generator=generator).to(items.device)
    rotated = items.gather(1, (torch.arange(width, device=items.device) - shift) % width)
    return Candidates(rotated, Ragged((targets.columns + shift[targets.rows, 0]) % width, targets.offsets))
