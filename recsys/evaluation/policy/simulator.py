"""A population of simulated users, as a Gymnasium environment.

    P(click) = sigmoid(BASE + taste . style + quality + LURE * bait - PLACE * place - DISTRUST * (1 - trust))
    visits come at the user's own rate times (LOYAL + (1 - LOYAL) * trust)

With delayed effects, a click on bait multiplies trust by LET_DOWN, and trust then recovers towards 1. Without
them trust stays 1, so that the most clickable slate is also the best in the long run.
"""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from scipy import sparse
from scipy.special import expit

from recsys.core.policy_settings import World

BASE, LURE, PLACE, DISTRUST = -2.5, 1.2, 0.3, 2.0
BAIT_SHARE, LET_DOWN, RECOVERY_DAYS, LOYAL = 0.25, 0.7, 4.0, 0.25
TASTES, QUALITY_SPREAD, RATE_SPREAD = 16, 0.5, 0.4
# Shares of variance: of a style that is its category's, and of a taste that follows from logged clicks.
FROM_CATEGORY, FROM_LOG = 0.7, 0.8

Observation = dict[str, np.ndarray]


class Simulator(gymnasium.Env):
    """A step serves everyone who visits in it. The reset's seed draws a whole new hidden world.

    Observation: `present` [users], their `candidates` [users, C], and the last step's `clicks` [users, k].
    Action: [users, k] columns of `candidates`; absent users' rows and repeats within a row are ignored.
    Reward: the step's clicks. `info` counts those on bait, and is for reports only.

    `logged` is [users, items] of past clicks, and `category` has each item's, or 0 for none.
    """

    def __init__(self, world: World, logged: sparse.csr_array, category: np.ndarray) -> None:
        self.world, self.logged = world, logged
        self.users, self.items = logged.shape
        # Bait goes by kind. An item is its own kind if it has no category, or there are too few of those.
        grouped = (category > 0) & (len(np.unique(category)) * BAIT_SHARE >= 1)
        self.kind = np.unique(np.where(grouped, category, -1 - np.arange(self.items)), return_inverse=True)[1]
        self.width = min(world.candidates, self.items)
        self.slate = min(world.slate, self.width)
        self.steps = world.days * world.steps_a_day
        self.action_space = spaces.MultiDiscrete(np.full((self.users, self.slate), self.width))
        self.observation_space = spaces.Dict(
            present=spaces.MultiBinary(self.users),
            candidates=spaces.MultiDiscrete(np.full((self.users, self.width), self.items)),
            clicks=spaces.MultiBinary((self.users, self.slate)),
        )

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        random, kinds = self.np_random, self.kind.max() + 1
        self._style = self._blurred(random.normal(size=(kinds, TASTES))[self.kind], FROM_CATEGORY)
        self._taste = self._blurred(self.logged @ (self._style - self._style.mean(0)), FROM_LOG)
        self._bait = (random.permutation(kinds) < round(BAIT_SHARE * kinds))[self.kind]
        self._appeal = BASE + random.normal(0, QUALITY_SPREAD, self.items) + LURE * self._bait
        self._rate = self.world.visits_a_day * random.lognormal(0, RATE_SPREAD, self.users)
        self._trust, self._step = np.ones(self.users), 0
        return self._arrivals(np.zeros((self.users, self.slate), bool)), {}

    def step(self, action: np.ndarray) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        users = np.flatnonzero(self._present)
        shown = np.take_along_axis(self._candidates[users], action[users], axis=1)
        repeated = np.tril(shown[:, :, None] == shown[:, None], -1).any(2)
        # Drawn for absent users too, so that all policies meet the same luck under one seed.
        luck = self.np_random.random((self.users, self.slate))
        clicks = np.zeros_like(luck, bool)
        clicks[users] = (luck[users] < self.click_chance(users, shown, np.arange(self.slate))) & ~repeated
        on_bait = (clicks[users] & self._bait[shown]).sum(1)
        if self.world.delayed:
            self._trust[users] *= LET_DOWN**on_bait
            self._trust = 1 - (1 - self._trust) * np.exp(-1 / (RECOVERY_DAYS * self.world.steps_a_day))
        self._step += 1
        info = {"bait_clicks": int(on_bait.sum())}
        return self._arrivals(clicks), float(clicks.sum()), False, self._step >= self.steps, info

    def click_chance(self, users: np.ndarray, items: np.ndarray, place: np.ndarray | int = 0) -> np.ndarray:
        """The hidden truth for [B] users and [B, C] items. No policy is given this."""
        liking = np.einsum("bd,bcd->bc", self._taste[users], self._style[items]) * np.sqrt(TASTES)
        return expit(liking + self._appeal[items] - PLACE * place - DISTRUST * (1 - self._trust[users, None]))

    def _arrivals(self, clicks: np.ndarray) -> Observation:
        random = self.np_random
        rate = self._rate * (LOYAL + (1 - LOYAL) * self._trust) / self.world.steps_a_day
        self._present = random.random(self.users) < -np.expm1(-rate)
        # A window on a fresh shuffle gives each user distinct candidates.
        window = random.integers(self.items, size=(self.users, 1)) + np.arange(self.width)
        self._candidates = random.permutation(self.items)[window % self.items]
        return {
            "present": self._present.astype(np.int8),
            "candidates": self._candidates.copy(),
            "clicks": clicks.astype(np.int8),
        }

    def _blurred(self, vectors: np.ndarray, kept: float) -> np.ndarray:
        """Unit vectors, each part the given direction and part a random one."""
        noise = _unit(self.np_random.normal(size=vectors.shape))
        return _unit(np.sqrt(kept) * _unit(vectors) + np.sqrt(1 - kept) * noise)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-12)
