"""One request to the same owner's next: from a log as a view, and from online feedback as a replay memory."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
from torch import Generator, Tensor

from recsys.core.batch import Batch
from recsys.core.query import Query
from recsys.data.feedback import Feedback
from recsys.data.views import View

NANOSECONDS_PER_MINUTE = 60 * 10**9


@dataclass(frozen=True, kw_only=True)
class TransitionBatch(Batch):
    """`target` is [B, k], the items that were shown."""

    state: Tensor
    clicks: Tensor  # [B, k]
    activeness: Tensor  # [B], at the owner's next request, or when they were given up for gone
    continues: Tensor  # [B]; where False the next state and candidates mean nothing
    next_state: Tensor
    next_candidates: Tensor  # [B, C]


@dataclass(frozen=True)
class Activeness:
    """S begins at `start`, decays by exp(-decay * seconds), and rises by `rise` at each return, up to 1.

    A request is a return if it follows a pause of `visit_minutes`. One of `gone_hours` ends an episode.
    """

    start: float
    decay: float
    rise: float
    visit_minutes: float
    gone_hours: float

    @property
    def patience(self) -> int:
        return int(self.gone_hours * 60 * NANOSECONDS_PER_MINUTE)

    def follow(self, owner: Tensor, time: Tensor, initial: Tensor) -> tuple[Tensor, Tensor]:
        """For requests in time order: each one's successor or -1, and its S (`initial` for a first)."""
        owner, order = owner.sort(stable=True)
        is_first = owner.diff(prepend=owner[:1] - 1) != 0
        pause = time[order].diff(prepend=time[:1])
        is_return = pause >= self.visit_minutes * NANOSECONDS_PER_MINUTE
        # Each request maps S to min(a S + b, c). Such maps compose, so a scan takes log(requests) steps.
        a = self._left_after(pause).masked_fill(is_first, 0)
        b, c = torch.where(is_first, initial[order], self.rise * is_return), torch.ones_like(a)
        reach = 1
        while a.any():
            now, before = slice(reach, None), slice(-reach)
            c[now] = torch.minimum(a[now] * c[before] + b[now], c[now])
            b[now], a[now] = a[now] * b[before] + b[now], a[now] * a[before]
            reach *= 2
        successor, level = torch.empty_like(order), torch.empty_like(a)
        successor[order], level[order] = order.masked_fill(is_first, -1).roll(-1), torch.minimum(b, c)
        return successor, level

    def outcome(self, rows: Tensor, successor: Tensor, time: Tensor, level: Tensor) -> dict[str, Tensor]:
        """A batch's `continues` and `activeness`, for these rows of what `follow` gave."""
        later = successor[rows]
        continues = (later >= 0) & (time[later] - time[rows] <= self.patience)
        faded = level[rows] * self._left_after(time.new_tensor(self.patience))
        return {"continues": continues, "activeness": torch.where(continues, level[later], faded)}

    def _left_after(self, nanoseconds: Tensor) -> Tensor:
        return (nanoseconds * (-self.decay / 1e9)).exp()


@dataclass(kw_only=True)
class Transitions(View):
    """Logged impressions in random order. An owner's last row ends an episode.

    A log has no candidate lists, so the next candidates are the items of the owner's next rows.
    """

    observe: Callable[[Query], Tensor]
    activeness: Activeness
    candidates: int

    def index(self) -> int:
        train = self.train
        initial = torch.full((len(train),), self.activeness.start, device=train.device)
        self.successor, self.level = self.activeness.follow(train.owner, train.time, initial)
        # The last row follows itself, so that looking ahead never leaves its owner.
        self.ahead = self.successor.where(self.successor >= 0, torch.arange(len(train), device=train.device))
        return len(train)

    def epoch(self, generator: Generator) -> Iterator[TransitionBatch]:
        train = self.train
        for rows in self.shuffled(self.examples, generator):
            later = [self.ahead[rows]]
            for _ in range(self.candidates - 1):
                later.append(self.ahead[later[-1]])
            yield TransitionBatch(
                state=self.observe(train.query(rows)),
                target=train.item[rows, None],
                clicks=train.positive[rows, None].float(),
                next_state=self.observe(train.query(later[0])),
                next_candidates=train.item[torch.stack(later, dim=1)],
                **self.activeness.outcome(rows, self.successor, train.time, self.level),  # type: ignore[arg-type]
            )


class Memory:
    """The latest `capacity` requests. One can be replayed once its owner is back, or has been away too long.

    Each keeps `candidates` of its candidates: all if they fit, and otherwise a random subset.
    """

    def __init__(self, capacity: int, candidates: int, activeness: Activeness, generator: Generator) -> None:
        self.capacity, self.candidates, self.activeness = capacity, candidates, activeness
        self.generator, self.added, self.now = generator, 0, 0
        self.columns: dict[str, Tensor] = {}

    def add(self, feedback: Feedback, state: Tensor) -> None:
        time, device = feedback.query.time, state.device
        offered = torch.randperm(feedback.candidates.shape[1], generator=self.generator, device=device)
        kept = offered[torch.arange(self.candidates, device=device) % len(offered)]
        new = {
            "owner": feedback.owner,
            "time": time,
            "state": state,
            "candidates": feedback.candidates[:, kept],
            "shown": feedback.slate.items,
            "clicks": feedback.clicks,
            "level": torch.full_like(time, self.activeness.start, dtype=torch.float32),
            "successor": torch.zeros_like(time),
        }
        slots = (self.added + torch.arange(len(time), device=device))[-self.capacity :] % self.capacity
        self.added, self.now, columns = self.added + len(time), int(time[-1]), self.columns
        for name, values in new.items():
            if name not in columns:
                columns[name] = values.new_zeros(self.capacity, *values.shape[1:])
            columns[name][slots] = values[-self.capacity :]
        # The oldest go first, so a request never outlives its successor.
        chain = torch.cat([(columns["successor"] < 0).nonzero()[:, 0], slots])
        successor, level = self.activeness.follow(*(columns[name][chain] for name in ("owner", "time", "level")))
        columns["successor"][chain], columns["level"][chain] = (chain[successor].where(successor >= 0, -1), level)

    def sample(self, batches: int, size: int, waits: bool = True) -> Iterator[TransitionBatch]:
        """Uniformly with replacement. If it `waits` for outcomes, nothing while no request has one."""
        held = {name: values[: self.added] for name, values in self.columns.items()}
        is_gone = self.now - held["time"] >= self.activeness.patience * waits
        settled = ((held["successor"] >= 0) | is_gone).nonzero()[:, 0]
        for _ in range(batches if len(settled) else 0):
            rows = settled[torch.randint(len(settled), (size,), generator=self.generator, device=settled.device)]
            later = held["successor"][rows]
            yield TransitionBatch(
                state=held["state"][rows],
                target=held["shown"][rows],
                clicks=held["clicks"][rows],
                next_state=held["state"][later],
                next_candidates=held["candidates"][later],
                **self.activeness.outcome(rows, held["successor"], held["time"], held["level"]),  # type: ignore[arg-type]
            )
