"""The `eval.policy.*` settings."""

from typing import Literal

from recsys.core.options import Count, NonNegative, Options, Positive


class World(Options):
    """The simulator's size, and whether what is shown changes what users do later."""

    delayed: bool = True
    users: Count = 800
    """At most this many of the log's users, or sessions, take part."""
    days: Count = 20
    steps_a_day: Count = 12
    visits_a_day: Positive = 1.5
    """The median user's rate, at full trust."""
    candidates: Count = 20
    slate: Count = 3


class PolicySettings(Options):
    method: Literal["auto", "simulator", "replay", "rerank"] = "auto"
    """`auto` is replay where the log has propensities, and otherwise the simulator."""
    world: World = World()
    episodes: Count = 3
    """Simulated worlds for validation, and as many others for test."""
    update_every: Count = 100
    """On a log: rows (replay) or lists (rerank) answered before the policy hears of their clicks."""
    list_gap_minutes: NonNegative = 30
    """For rerank: one history's rows form a list until a longer pause than this."""
