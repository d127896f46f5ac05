"""Metrics as torchmetrics classes. Sums are in float64, and no result depends on how cases are batched."""

from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from recsys.core.ragged import Ragged
from recsys.evaluation.protocol import POOLED_METRICS, RANK_METRICS


def case_metrics(ranks: Ragged, cutoffs: list[int]) -> dict[str, Tensor]:
    """Each metric as [cases that have targets, cut-offs]."""
    case, targets = ranks.rows, ranks.lengths
    by_rank = ranks.values.argsort(stable=True)
    rank = ranks.values[by_rank[case[by_rank].argsort(stable=True)]].double()[:, None]
    place = ranks.columns.double()[:, None] + 1
    k = rank.new_tensor(cutoffs)
    hit = rank <= k

    def per_case(values: Tensor) -> Tensor:
        return values.new_zeros(len(ranks), len(k)).index_add_(0, case, values)[targets > 0]

    hits, relevant = per_case(hit.double()), targets[targets > 0, None]
    return {
        "hits": hits,
        "hr": (hits > 0).double(),
        "recall": hits / relevant,
        "precision": hits / k,
        "ndcg": per_case(hit / (rank + 1).log2()) / per_case((place <= k) / (place + 1).log2()),
        "mrr": per_case(hit * (place == 1) / rank),
        "map": per_case(hit * place / rank) / torch.minimum(relevant, k),
    }


class RankMetrics(Metric):
    """From the ranks of each case's targets (inf for a miss). A case without targets is left out.

    NDCG and MAP are divided by what the best list of length k would reach.
    """

    sums: Tensor
    pooled: Tensor
    cases: Tensor

    def __init__(self, cutoffs: list[int], pooled: bool = False, **options: Any) -> None:
        super().__init__(**options)
        self.cutoffs, self.reports_pooled = cutoffs, pooled
        self.add_state("sums", torch.zeros(len(RANK_METRICS), len(cutoffs), dtype=torch.float64), "sum")
        self.add_state("pooled", torch.zeros(3, len(cutoffs), dtype=torch.float64), "sum")
        self.add_state("cases", torch.tensor(0), "sum")

    def update(self, ranks: Ragged, candidates: Tensor) -> None:
        """`candidates` is the number of items that each case could list."""
        values, targets = case_metrics(ranks, self.cutoffs), ranks.lengths
        k = self.sums.new_tensor(self.cutoffs)
        hits, relevant = values["hits"], targets[targets > 0]
        listed = torch.minimum(candidates[targets > 0, None], k)
        self.sums += torch.stack([values[name].sum(0) for name in RANK_METRICS])
        self.pooled += torch.stack([hits.sum(0), listed.sum(0), relevant.sum().expand(len(k))])
        self.cases += len(hits)

    def compute(self) -> dict[str, Tensor]:
        rows = dict(zip(RANK_METRICS, self.sums / self.cases, strict=True))
        if self.reports_pooled:
            rows |= zip(POOLED_METRICS, self.pooled[0] / self.pooled[1:].clamp(min=1), strict=True)
        return {f"{name}@{k}": row[index] for name, row in rows.items() for index, k in enumerate(self.cutoffs)}


class ListMetrics(Metric):
    """From each case's recommended items, best first, with -1 for an empty slot.

    `likeness` has a unit or zero row for each item; diversity is one minus the mean cosine within a list.
    """

    exposure: Tensor
    diversity: Tensor

    def __init__(
        self, cutoffs: list[int], popularity: Tensor, likeness: sparse.csr_array | np.ndarray | None, **options: Any
    ) -> None:
        super().__init__(**options)
        self.cutoffs, self.popularity, self.likeness = cutoffs, popularity, likeness
        self.add_state("exposure", torch.zeros(len(cutoffs), len(popularity), dtype=torch.int64), "sum")
        self.add_state("diversity", torch.zeros(len(cutoffs), 2, dtype=torch.float64), "sum")

    def update(self, lists: Tensor) -> None:
        for index, k in enumerate(self.cutoffs):
            case, slot = (lists[:, :k] >= 0).nonzero(as_tuple=True)
            items = lists[case, slot]
            self.exposure[index] += torch.bincount(items, minlength=len(self.popularity))
            if self.likeness is not None:
                shape = (len(lists), len(self.popularity))
                listed = sparse.csr_array((np.ones(len(items)), (case.numpy(), items.numpy())), shape=shape)
                # |sum of unit vectors|^2 is their number plus the sum of all pairs' cosines.
                described = (listed @ (self.likeness * self.likeness).sum(1)).round()
                total = listed @ self.likeness
                cosines, pairs = (total * total).sum(1) - described, described * (described - 1)
                spread = 1 - cosines[pairs > 0] / pairs[pairs > 0]
                self.diversity[index] += self.diversity.new_tensor([spread.sum(), len(spread)])

    def compute(self) -> dict[str, Tensor]:
        exposure, n_items = self.exposure.double(), len(self.popularity)
        share = exposure / exposure.sum(1, keepdim=True).clamp(min=1)
        rows = {
            "coverage": (exposure > 0).double().mean(1),
            "popularity": share @ self.popularity.double().log1p(),
            "gini": share.sort(1).values @ (2 * torch.arange(1, n_items + 1).double() - n_items - 1) / n_items,
        }
        if self.likeness is not None:
            rows["diversity"] = self.diversity[:, 0] / self.diversity[:, 1].clamp(min=1)
        return {f"{name}@{k}": row[index] for name, row in rows.items() for index, k in enumerate(self.cutoffs)}


class ClickMetrics(Metric):
    """Exact AUC from raw scores, with half credit for a tie. `gauc` is the mean of the users' own AUCs,
    weighted by their rows, over the known users who have both labels."""

    scores: list[Tensor]
    labels: list[Tensor]
    users: list[Tensor]

    def __init__(self, logits: bool = True, **options: Any) -> None:
        super().__init__(**options)
        self.logits = logits
        for name in ("scores", "labels", "users"):
            self.add_state(name, [], "cat")

    def update(self, scores: Tensor, labels: Tensor, users: Tensor) -> None:
        self.scores.append(scores.double())
        self.labels.append(labels.double())
        self.users.append(users)

    def compute(self) -> dict[str, Tensor]:
        scores, labels, users = (dim_zero_cat(state) for state in (self.scores, self.labels, self.users))
        levels = scores.unique(return_inverse=True)[1]
        results = {"auc": _mean_auc(levels, labels, torch.zeros_like(users))}
        gauc = _mean_auc(levels[users > 0], labels[users > 0], users[users > 0])
        if gauc.isfinite():
            results["gauc"] = gauc
        if self.logits:
            results["logloss"] = binary_cross_entropy_with_logits(scores, labels)
        return results


def _mean_auc(levels: Tensor, labels: Tensor, groups: Tensor) -> Tensor:
    """Mann-Whitney within each group. `levels` are integers in the scores' order."""
    if not len(levels):
        return labels.new_tensor(torch.nan)
    _, tie, tied = (groups * (levels.max() + 1) + levels).unique(return_inverse=True, return_counts=True)
    rows = torch.bincount(groups)
    rank = (tied.cumsum(0) - (tied.double() - 1) / 2)[tie] - (rows.cumsum(0) - rows)[groups]
    positives = torch.bincount(groups, labels)
    pairs = positives * (rows - positives)
    auc = (torch.bincount(groups, rank * labels) - positives * (positives + 1) / 2) / pairs
    return (auc * rows)[pairs > 0].sum() / rows[pairs > 0].sum()


class RatingMetrics(Metric):
    totals: Tensor

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.add_state("totals", torch.zeros(3, dtype=torch.float64), "sum")

    def update(self, predictions: Tensor, ratings: Tensor) -> None:
        errors = predictions.double() - ratings.double()
        self.totals += torch.stack([errors.square().sum(), errors.abs().sum(), errors.new_tensor(len(errors))])

    def compute(self) -> dict[str, Tensor]:
        squared, absolute, count = self.totals
        return {"rmse": (squared / count).sqrt(), "mae": absolute / count}
