"""The `data.fields.*` settings: how feature columns become fields."""

from typing import Annotated, Literal

from pydantic import Field

from recsys.core.options import Count, Natural, Options

Scaling = Literal["quantile", "log", "linear"]


class FieldSettings(Options):
    min_count: Count = 1
    """A value in fewer training rows than this is rare. Rare, unseen and missing values share one code."""
    hash_size: Natural = 0
    """Hash each field's rare and unseen values into this many codes instead."""
    max_values: Count = 64
    """A many-valued field keeps this many of a row's values, the first."""
    buckets: Annotated[int, Field(ge=2)] = 32
    """Quantile buckets for a numeric field."""
    scaled: list[str] | Literal["all"] = []
    """Numeric fields that enter as one vector times a value in [0, 1], and not as buckets."""
    scaling: Scaling = "quantile"
    time: list[Literal["hour", "weekday"]] = []
    """Fields made from the request's time, in UTC."""
    history: Natural = 0
    """Makes the latest this many positive items a many-valued field."""
    crosses: list[Annotated[list[str], Field(min_length=2)]] = []
    """Each list of fields becomes one more, whose values are the combinations of theirs."""
    cross_size: Count = 2**16
    """A cross with more combinations than this is hashed."""
