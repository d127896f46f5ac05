"""Held-out requests with their answers. Only the evaluator sees these."""

from dataclasses import dataclass, field

import pyarrow.compute as pc
import torch
from torch import Tensor

from recsys.core.errors import UserError
from recsys.core.fields import to_tensor
from recsys.core.query import Query
from recsys.core.ragged import Ragged, offsets_of
from recsys.data.log import TRAIN, VALID
from recsys.data.module import DataModule
from recsys.evaluation.candidates import Candidates, sample_negatives, shuffle_in
from recsys.evaluation.protocol import Protocol


@dataclass
class Cases:
    query: Query
    owner: Tensor
    targets: Ragged
    truth: Tensor | None = None  # each case's click or rating
    candidates: Candidates | None = None  # None for the whole catalogue
    barred: Tensor | None = None  # the items that full ranking leaves out for everyone
    counts: dict[str, int] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.query)


def build_cases(data: DataModule, part: int, protocol: Protocol, chunk: int = 0) -> Cases:
    """The cases of a held-out part, or of a stream's chunk. They depend on the data and the protocol alone."""
    corpus, events = data.corpus(part), data.events_of(part)
    truth = {"ctr": corpus.positive.float(), "rating": corpus.rating}.get(protocol.mode)
    usable = corpus.positive[events] if truth is None else truth[events].isfinite()
    if truth is None and protocol.targets == "next" and protocol.record["history"] == "session":
        usable &= corpus.query(events).lengths > 0  # nothing comes before a session's first click
    n_items = data.schema.n_items
    if admitted := data.dataset.facts["admitted_items"]:
        n_items = admitted[chunk]
        usable &= to_tensor(data.dataset.events["chunk"])[data.part == part].to(usable.device) == chunk
    rows = usable.nonzero()[:, 0]
    if part == VALID and protocol.options.valid_cases:
        # A case is an event, or with many targets all of an owner's events.
        units, unit = (corpus.owner[events[rows]] if protocol.groups_targets else rows).unique(return_inverse=True)
        draw = torch.randperm(len(units), generator=torch.Generator().manual_seed(protocol.options.seed))
        rows = rows[draw.to(unit.device)[unit] < protocol.options.valid_cases]
    if protocol.is_ranking:
        # One owner's cases side by side let a causal model answer them in one pass.
        rows = rows[corpus.owner[events[rows]].argsort(stable=True)]
    events = events[rows]
    if not len(events):
        raise UserError(f"The split leaves no {'validation' if part == VALID else 'test'} cases. Choose another.")

    owner, counts = corpus.owner[events], {}
    targets = Ragged(corpus.item[events], torch.arange(len(events) + 1, device=events.device))
    if protocol.targets == "next":
        query = corpus.query(events)
    else:
        earlier = data.corpus(part - 1)
        if protocol.groups_targets:
            owner, case, sizes = owner.unique_consecutive(return_inverse=True, return_counts=True)
            targets = Ragged.from_pairs(case, targets.values, len(owner), data.schema.n_items)
            events = events[offsets_of(sizes)[:-1]]
            active = earlier.timeline.offsets.diff() > 0
            counts["skipped_without_targets"] = int(active.sum() - active[owner].sum())
        query = earlier.query_after(owner, corpus.user[events], corpus.time[events], corpus.context[events])

    cases = Cases(query, owner, targets, None if truth is None else truth[events], counts=counts)
    popularity = data.corpus(TRAIN).support.popularity[:n_items]
    cases.barred = torch.arange(n_items, data.schema.n_items, device=events.device)
    if protocol.options.top_items:
        unpopular = popularity.argsort(descending=True, stable=True)[protocol.options.top_items :]
        cases.barred = torch.cat([cases.barred, unpopular])
    if protocol.mode in ("sampled", "given"):
        generator = torch.Generator().manual_seed(protocol.options.seed * 3 + part)
        if protocol.mode == "sampled":
            weights = popularity if protocol.options.sampler == "popularity" else None
            negatives = sample_negatives(query, targets, n_items, weights, protocol, generator)
            counts["cases_short_of_negatives"] = int((negatives < 0).any(1).sum())
        else:
            negatives = _own_negatives(data, part, rows)
        cases.candidates = shuffle_in(targets, negatives.to(events.device), generator)
    return cases


def _own_negatives(data: DataModule, part: int, rows: Tensor) -> Tensor:
    in_part = (data.part[data.part != TRAIN] == part).nonzero()[:, 0]
    lists = data.dataset.negatives["items"].take(in_part[rows.cpu()].numpy())
    lengths = to_tensor(pc.list_value_length(lists))
    if not lengths.all():
        raise UserError(
            f"eval=given: {int((lengths == 0).sum()):,} held-out events have no negatives. Use eval=sampled."
        )
    return Ragged(to_tensor(pc.list_flatten(lists)), offsets_of(lengths)).padded(-1)
