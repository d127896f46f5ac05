"""Intervals and paired tests that allow for both sources of chance: the seeds, and the users or sessions."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from scipy import stats

from recsys.core.ragged import Ragged, offsets_of
from recsys.evaluation.metrics import case_metrics
from recsys.evaluation.protocol import RANK_METRICS

RESAMPLES = 2000


@dataclass(frozen=True)
class Sample:
    """A metric's total for each seed and unit, a unit being a user or a session, whose cases are not independent."""

    totals: np.ndarray  # [seeds, units]
    sizes: np.ndarray  # [units], cases in each

    @property
    def by_seed(self) -> np.ndarray:
        return self.totals.sum(1) / self.sizes.sum()


def case_values(cases: pd.DataFrame, metric: str) -> pd.DataFrame | None:
    """A row for each case, with a `value` whose mean is the metric; None for a metric that is no such mean.

    AUC and RMSE are not means, so a case's value is its first-order influence on them (for AUC, DeLong's).
    """
    name, _, cutoff = metric.partition("@")
    if name in RANK_METRICS and "rank" in cases:
        keys = cases.filter(["fold", "chunk", "case"])
        starts = keys.ne(keys.shift()).any(axis=1).to_numpy()
        ranks = Ragged(
            torch.tensor(cases["rank"].to_numpy()), offsets_of(torch.bincount(torch.tensor(starts.cumsum() - 1)))
        )
        return cases[starts].assign(value=case_metrics(ranks, [int(cutoff)])[name][:, 0].numpy())
    if name in ("auc", "logloss") and {"label", "score"} <= set(cases):
        score, clicked = cases["score"].to_numpy(float), cases["label"].to_numpy() == 1
        if name == "logloss":
            return cases.assign(value=np.logaddexp(0, np.where(clicked, -score, score)))
        own = np.where(clicked, clicked.sum(), (~clicked).sum())
        rivals_below = (stats.rankdata(score) - pd.Series(score).groupby(clicked).rank().to_numpy()) / (len(own) - own)
        placement = np.where(clicked, rivals_below, 1 - rivals_below)
        return cases.assign(value=placement.mean() + (placement - placement.mean()) * len(own) / own)
    if name in ("rmse", "mae") and {"rating", "score"} <= set(cases):
        errors = (cases["score"] - cases["rating"]).abs().to_numpy(float)
        rmse = max(np.sqrt(np.mean(errors**2)), 1e-12)
        return cases.assign(value=errors if name == "mae" else (rmse + errors**2 / rmse) / 2)
    return None


def sample_of(seeds: list[pd.DataFrame]) -> Sample:
    """From each seed's `case_values`. A case without a user or session is a unit of its own."""
    unit = pd.factorize(seeds[0]["user"])[0]
    unit = np.where(unit < 0, unit.max() + np.cumsum(unit < 0), unit)
    return Sample(np.stack([np.bincount(unit, cases["value"]) for cases in seeds]), np.bincount(unit))


def interval(sample: Sample) -> tuple[float, float]:
    """95% percentile bootstrap, drawing seeds and units with replacement."""
    random, (seeds, units) = np.random.default_rng(0), sample.totals.shape
    means = []
    for _ in range(RESAMPLES):
        weights = np.bincount(random.integers(units, size=units), minlength=units)
        means.append((sample.totals @ weights)[random.integers(seeds, size=seeds)].mean() / (sample.sizes @ weights))
    low, high = np.quantile(means, [0.025, 0.975])
    return float(low), float(high)


def paired_p(first: Sample, second: Sample) -> float:
    """Two-sided, for equal means. Units are paired, and seeds are not.

    The difference's variance is that over units plus that over each model's seeds, with Satterthwaite's
    degrees of freedom: Clark's min F' (1973). Noise that belongs to one seed and one unit is in both
    terms, so the test errs on the safe side.
    """
    sizes, units = first.sizes, len(first.sizes)
    if units < 2:
        return 1.0
    gaps = first.totals.mean(0) - second.totals.mean(0)
    difference = gaps.sum() / sizes.sum()
    terms = [(np.sum((gaps - difference * sizes) ** 2) / sizes.sum() ** 2 * units / (units - 1), units - 1)]
    terms += [
        (each.var(ddof=1) / len(each), len(each) - 1) for each in (first.by_seed, second.by_seed) if len(each) > 1
    ]
    variance = sum(term for term, _ in terms)
    if variance < 1e-30:
        return float(abs(difference) < 1e-12)
    freedom = variance**2 / sum(term**2 / count for term, count in terms)
    return float(2 * stats.t.sf(abs(difference) / np.sqrt(variance), freedom))


def holm(p_values: list[float]) -> list[float]:
    """Adjusted so that the chance of any false finding among them stays below the level that they are read at."""
    order = np.argsort(p_values)
    adjusted = np.maximum.accumulate(np.array(p_values)[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return adjusted[np.argsort(order)].tolist()
