"""One evaluator for every model and protocol."""

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from scipy import sparse
from torch import Tensor, distributed
from torch.nn.functional import normalize
from torchmetrics import Metric

from recsys.core.errors import UserError
from recsys.core.ragged import Ragged
from recsys.core.schema import Schema
from recsys.data.module import DataModule
from recsys.evaluation.cases import Cases, build_cases
from recsys.evaluation.metrics import ClickMetrics, ListMetrics, RankMetrics, RatingMetrics
from recsys.evaluation.protocol import Protocol
from recsys.evaluation.scorer import Scorer, best_items

# Ranks take whole chunks in turn, so that each case is scored exactly as a single process would score it.
CHUNK = 4096
LONG_SECONDS = 30

Outcome = dict[str, Tensor]


@dataclass(frozen=True)
class Evaluation:
    metrics: dict[str, float]
    outcome: Outcome


class Evaluator:
    """Holds the cases of one part. Under several ranks, all must call `evaluate` together."""

    def __init__(self, data: DataModule, part: int, protocol: Protocol, chunk: int = 0) -> None:
        self.data, self.protocol, self.has_estimated = data, protocol, False
        self.cases: Cases = build_cases(data, part, protocol, chunk)
        if protocol.mode == "ctr" and self.cases.truth is not None and len(self.cases.truth.unique()) < 2:
            raise UserError("AUC needs both labels, and a held-out part has only one. Use a larger part, or eval=full.")

    def evaluate(self, scorer: Scorer, lists: bool = False) -> Evaluation:
        """`lists` adds the metrics that need the recommended items themselves, which cost more."""
        cases, protocol = self.cases, self.protocol
        with scorer.model.scoring():
            if protocol.is_ranking:
                outcome = _gathered(len(cases), lambda rows: self._rank(scorer, rows, lists))
            else:
                items = cases.targets.values
                outcome = _gathered(len(cases), lambda rows: {"score": scorer.values(cases.query[rows], items[rows])})
        return Evaluation(self._metrics(scorer, outcome), outcome)

    def table(self, evaluation: Evaluation) -> pa.Table:
        """A row for each target, in the user's own ids."""
        cases, schema = self.cases, self.data.schema
        case = cases.targets.rows.cpu()
        user = schema.users["user"].take(cases.query.user.cpu()[case].numpy())
        owner = self.data.dataset.owners["id"].take(cases.owner.cpu()[case].numpy())
        columns = {"case": case.numpy(), "user": user if "users" in schema.traits else owner}
        if self.protocol.record["history"] == "session":
            columns["session"] = owner
        columns["target"] = schema.items["item"].take(cases.targets.values.cpu().numpy())
        if cases.truth is None:
            columns["rank"] = evaluation.outcome["rank"].double().numpy()
            columns["history"] = cases.query.lengths.cpu()[case].numpy()
            columns["popularity"] = self.data.train.support.popularity[cases.targets.values].cpu().numpy()
        else:
            columns["label" if self.protocol.mode == "ctr" else "rating"] = cases.truth.cpu().numpy()
            columns["score"] = evaluation.outcome["score"].numpy()
        return pa.table(columns)

    def _rank(self, scorer: Scorer, chunk: slice, lists: bool) -> Outcome:
        cases, protocol, n_items = self.cases, self.protocol, self.data.schema.n_items
        query, targets = cases.query[chunk], cases.targets.slice(chunk.start, chunk.stop)
        items = None if cases.candidates is None else cases.candidates.items[chunk]
        slots = targets if cases.candidates is None else cases.candidates.target_slots.slice(chunk.start, chunk.stop)
        parts: list[Outcome] = []
        started = time.perf_counter()
        for rows, scores in scorer.blocks(query, None if items is None else items.clamp(min=0)):
            answers = slots.slice(rows.start, rows.stop)
            case = answers.rows
            if items is None:
                if cases.barred is not None:
                    scores.index_fill_(1, cases.barred, -torch.inf)
                if protocol.exclude_seen:
                    scores[query[rows].seen()] = -torch.inf
            else:
                scores.masked_fill_(items[rows] < 0, -torch.inf)
                if protocol.exclude_seen:
                    # Only the target: a file's own negatives stand as they are, and sampled ones are unseen.
                    row, item = query[rows].seen()
                    seen = torch.isin(case * n_items + items[rows][case, answers.values], row * n_items + item)
                    scores[case[seen], answers.values[seen]] = -torch.inf
            part = {}
            if protocol.targets == "set":
                part["candidates"] = (scores > -torch.inf).sum(1)
            if lists:
                best = best_items(scores, max(protocol.cutoffs))[1]
                part["lists"] = best if items is None else items[rows].gather(1, best.clamp(min=0)).where(best >= 0, -1)
            parts.append(part | {"rank": count_ranks(scores, case, answers.values)})
            self._estimate(time.perf_counter() - started, rows.stop)
        return _joined(parts)

    def _estimate(self, seconds: float, done: int) -> None:
        """Says once, after a second's work, how long a long evaluation will take."""
        total = seconds * len(self.cases) / done
        if seconds > 1 and total > LONG_SECONDS and not self.has_estimated:
            self.has_estimated = True
            print(
                f"Ranking {len(self.cases):,} cases will take about {total / 60:.1f} minutes on one rank. "
                "eval.valid_cases=N validates on a subset.",
                file=sys.stderr,
            )

    def _metrics(self, scorer: Scorer, outcome: Outcome) -> dict[str, float]:
        cases, protocol = self.cases, self.protocol
        # Every rank already holds the whole outcome.
        options: dict[str, Any] = {"sync_on_compute": False}
        if cases.truth is None:
            cutoffs = list(dict.fromkeys([*protocol.cutoffs, int(protocol.monitor.split("@")[1])]))
            ranks = Ragged(outcome["rank"], cases.targets.offsets.cpu())
            candidates = outcome.get("candidates", ranks.lengths)
            metrics = _computed(RankMetrics(cutoffs, protocol.targets == "set", **options), [(ranks, candidates)])
            if "lists" in outcome:
                popularity, likeness = scorer.support.popularity.cpu(), _likeness(self.data.schema)
                chunks = [(chunk,) for chunk in outcome["lists"].split(CHUNK)]
                metrics |= _computed(ListMetrics(protocol.cutoffs, popularity, likeness, **options), chunks)
            return metrics
        if protocol.mode == "rating":
            return _computed(RatingMetrics(**options), [(outcome["score"], cases.truth.cpu())])
        clicks = ClickMetrics(scorer.model.output == "logit", **options)
        return _computed(clicks, [(outcome["score"], cases.truth.cpu(), cases.query.user.cpu())])


def count_ranks(scores: Tensor, case: Tensor, column: Tensor) -> Tensor:
    """1 + the other candidates that score at least as high, or inf for a masked target. Overwrites `scores`."""
    own = scores[case, column][:, None]
    if len(case) == len(scores):
        # Comparing in place, as floats, is several times faster than summing booleans.
        ranks = scores.ge_(own).sum(1)
    else:
        parts = zip(case.split(len(scores)), own.split(len(scores)), strict=True)
        ranks = torch.cat([scores.index_select(0, rows).ge_(values).sum(1) for rows, values in parts])
    return ranks.masked_fill_(own[:, 0].isneginf(), torch.inf)


def _gathered(cases: int, work: Callable[[slice], Outcome]) -> Outcome:
    """Do this rank's chunks, and return every rank's in the cases' order."""
    rank, ranks = (distributed.get_rank(), distributed.get_world_size()) if distributed.is_initialized() else (0, 1)
    starts = range(0, cases, CHUNK)
    done = {
        start: {name: values.cpu() for name, values in work(slice(start, min(start + CHUNK, cases))).items()}
        for start in starts[rank::ranks]
    }
    if ranks > 1:
        everyone: list[Any] = [None] * ranks
        distributed.all_gather_object(everyone, done)
        done = {start: outcome for share in everyone for start, outcome in share.items()}
    return _joined([done[start] for start in starts])


def _joined(parts: list[Outcome]) -> Outcome:
    return {name: torch.cat([part[name] for part in parts]) for name in parts[0]}


def _computed(metric: Metric, updates: list[tuple]) -> dict[str, float]:
    for arguments in updates:
        metric.update(*arguments)
    return {name: float(value) for name, value in metric.compute().items()}


def _likeness(schema: Schema) -> sparse.csr_array | np.ndarray | None:
    """Unit vectors for diversity: the user's own item vectors, or else the items' sets of categories."""
    if "vectors" in schema.traits:
        return normalize(schema.item_vectors).numpy()
    if "categories" not in schema.traits:
        return None
    lists = schema.categories
    values = lists.lengths.double().rsqrt()[lists.rows].numpy()
    shape = (schema.n_items, schema.n_categories)
    return sparse.csr_array((values, lists.values.numpy(), lists.offsets.numpy()), shape=shape)
