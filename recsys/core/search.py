"""How a model declares the values that tuning may try."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Between:
    low: float
    high: float
    log: bool = False


Space = dict[str, Between | list]
"""By argument name: a range, or a list of choices."""
