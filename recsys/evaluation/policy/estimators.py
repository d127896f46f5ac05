"""Estimates with 95% intervals."""

from collections.abc import Sequence
from math import sqrt
from statistics import NormalDist, fmean, stdev

from torch import Tensor

Z = NormalDist().inv_cdf(0.975)


def weighted_rate(name: str, clicks: Tensor, weights: Tensor) -> dict[str, float]:
    """sum(w * click) / sum(w), its interval, and the effective sample size sum(w)^2 / sum(w^2).

    The interval is Wilson's, which stays wide when there are no clicks. Its n is the effective size, or the
    smaller one that the delta method implies when the heavy rows are the clicked ones. Without any weight
    nothing is known: the rate is given as 0, in [0, 1].
    """
    if not weights.any():
        return {name: 0.0, f"{name}_low": 0.0, f"{name}_high": 1.0, f"{name}_ess": 0.0}
    share = weights.double() / weights.double().sum()
    rate, size = min(float(share @ clicks.double()), 1.0), float(1 / share.square().sum())
    variance = float((share * (clicks - rate)).square().sum())
    n = min(size, rate * (1 - rate) / variance) if variance > 1e-20 else size
    centre, half = rate + Z**2 / (2 * n), Z * sqrt(rate * (1 - rate) / n + (Z / (2 * n)) ** 2)
    low, high = ((centre + side * half) / (1 + Z**2 / n) for side in (-1, 1))
    return {name: rate, f"{name}_low": max(low, 0.0), f"{name}_high": min(high, 1.0), f"{name}_ess": size}


def mean_and_margin(values: Sequence[float]) -> tuple[float, float]:
    """The mean of two or more independent figures, and the half-width of Student's interval."""
    from scipy.special import stdtrit

    return fmean(values), float(stdtrit(len(values) - 1, 0.975)) * stdev(values) / sqrt(len(values))
