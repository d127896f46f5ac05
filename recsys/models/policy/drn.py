from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, field

import torch
from torch import Tensor

from recsys.core.batch import Batch
from recsys.core.errors import ScoreError
from recsys.core.options import Count, Natural, NonNegative, Positive, Rate
from recsys.core.query import Query
from recsys.core.schema import Schema
from recsys.core.search import Between
from recsys.data.feedback import EXPLOITED, EXPLORED, Feedback, Slate
from recsys.data.transitions import NANOSECONDS_PER_MINUTE, Activeness, Memory, TransitionBatch, Transitions
from recsys.models.policy.family import Policy
from recsys.models.stage import Recipe, Stage
from recsys.nn.dueling import DuelingNetwork
from recsys.nn.interleaving import interleave
from recsys.nn.optimizers import build_optimizer
from recsys.nn.sides import field_names


class DRNRecipe(Recipe):
    epochs: Count | None = 2
    """Of pre-training. None stops on validation, which under eval=policy runs episodes after each epoch."""
    target_every: Count = 20
    """Gradient steps between copies to the target network."""
    online_lr: Positive = 1e-3
    online_batch_size: Count = 256
    memory: Count = 20_000
    major_steps: Natural = 2
    major_minutes: NonNegative = 60
    minor_minutes: NonNegative = 30


@dataclass
class Episode:
    memory: Memory
    optimizer: torch.optim.Optimizer
    explorer: DuelingNetwork
    noise: list[Tensor] = field(default_factory=list)
    lead: int = 0  # the explorer's clicks less the current network's, since the last minor update
    steps: int = 0
    last: dict[str, int] = field(default_factory=dict)  # when each kind of update was made


class DRN(Policy):
    """Dueling double DQN: y = click + beta * activeness + gamma * Q_target(s', argmax Q(s', .)).

    Pre-trains on the log. Online it interleaves its ranking with that of W~ = W + alpha * uniform(-1, 1) * W.
    A minor update steps towards W~ if W~'s items got more clicks; a major update replays remembered requests.

    Departures: the step is W + eta (W~ - W), as the printed W + eta W~ inflates the weights at every win. The
    target network is copied, not swapped. The advantage is centred over a fixed sample of items, so that a
    score does not depend on its rivals. Features are learned embeddings. A user away for `gone_hours` ends an
    episode. Each update is made at most once per batch of feedback, and on data without times after every
    batch. The squared loss, the sizes and the interleaving weights 1 / rank^3 are our choices.
    """

    paper = "Zheng et al., WWW 2018"
    recipe = DRNRecipe(lr=3e-3, batch_size=256)
    search = {
        "gamma": [0.0, 0.4, 0.7, 0.9],
        "beta": [0.0, 0.05, 0.5, 2.0],
        "lr": Between(1e-3, 1e-2, log=True),
        "online_lr": Between(3e-4, 1e-2, log=True),
        "epochs": [1, 2, 4, 8],
    }

    def __init__(
        self,
        schema: Schema,
        *,
        gamma: Rate = 0.4,
        beta: NonNegative = 0.05,
        explore: bool = True,
        alpha: NonNegative = 0.1,
        eta: Rate = 0.05,
        sharpness: NonNegative = 3.0,
        dim: Count = 16,
        hidden: Count = 64,
        length: Count = 30,
        next_candidates: Count = 20,
        activeness_start: Rate = 0.5,
        activeness_decay: NonNegative = 1.2e-5,
        activeness_rise: NonNegative = 0.32,
        visit_minutes: NonNegative = 30,
        gone_hours: Positive = 96,
    ) -> None:
        super().__init__(schema)
        self.gamma, self.beta, self.next_candidates = gamma, beta, next_candidates
        self.explore, self.alpha, self.eta, self.sharpness = explore, alpha, eta, sharpness
        self.activeness = Activeness(activeness_start, activeness_decay, activeness_rise, visit_minutes, gone_hours)
        self.network = DuelingNetwork(schema, dim, hidden, length)
        # In a list, so that it is neither trained nor saved. Every epoch and episode starts with a new copy.
        self.target: list[DuelingNetwork] = []
        self.pair_cost = 4 * dim + 2 * hidden + length

    def score(self, query: Query, items: Tensor | None = None) -> Tensor:
        return self.network(self.network.observe(query), self.catalogue(items))

    def side_information(self) -> list[str]:
        return [*field_names(self.schema), *self.schema.traits & {"time"}]

    def stages(self) -> list[Stage]:
        view = Transitions(
            self.recipe.batch_size,
            observe=self.network.observe,
            activeness=self.activeness,
            candidates=self.next_candidates,
        )
        return [Stage("pretrain", view, self.loss, self.recipe, self.recipe.epochs, self.copy_to_target)]

    def on_train_batch_start(self, batch: Batch, batch_idx: int) -> None:
        if batch_idx % self.recipe.target_every == 0:
            self.copy_to_target()

    def copy_to_target(self) -> None:
        self.target = [deepcopy(self.network)]

    def loss(self, batch: TransitionBatch) -> Tensor:
        return (self.network(batch.state, batch.target) - self.targets(batch)).square().mean()

    @torch.no_grad()
    def targets(self, batch: TransitionBatch) -> Tensor:
        """[B, k]"""
        reward = batch.clicks + self.beta * batch.activeness[:, None]
        if not self.gamma:
            return reward
        best = self.network(batch.next_state, batch.next_candidates).argmax(1, keepdim=True)
        future = self.target[0](batch.next_state, batch.next_candidates.gather(1, best))
        return reward + self.gamma * future * batch.continues[:, None]

    @contextmanager
    def online(self, seed: int) -> Iterator[None]:
        with super().online(seed):
            recipe = self.recipe
            memory = Memory(recipe.memory, self.next_candidates, self.activeness, self.generator)
            optimizer = build_optimizer(self, recipe.model_copy(update={"lr": recipe.online_lr}))
            self.episode = Episode(memory, optimizer, deepcopy(self.network))
            self._draw_explorer()
            yield
            del self.episode

    @torch.no_grad()
    def act(self, query: Query, candidates: Tensor, k: int) -> Slate:
        if not self.explore:
            return super().act(query, candidates, k)
        state = self.network.observe(query)
        blocks = list(self.blocks(len(query), self.floats_per_request(candidates)))
        rankings = [
            torch.cat([network(state[rows], candidates[rows]) for rows in blocks])
            for network in (self.network, self.episode.explorer)
        ]
        columns, source = interleave(torch.stack(rankings), k, self.sharpness, self.generator)
        return Slate(candidates.gather(1, columns), torch.where(source == 1, EXPLORED, EXPLOITED))

    def learn(self, feedback: Feedback) -> None:
        episode, source, clicks = self.episode, feedback.slate.source, feedback.clicks
        episode.memory.add(feedback, self.network.observe(feedback.query))
        episode.lead += int(clicks[source == EXPLORED].sum() - clicks[source == EXPLOITED].sum())
        if self._is_due("minor", self.recipe.minor_minutes) and self.explore:
            self.minor_update()
        if self._is_due("major", self.recipe.major_minutes):
            self.major_update()

    @torch.no_grad()
    def minor_update(self) -> None:
        if self.episode.lead > 0:
            for own, tried in zip(self.network.parameters(), self.episode.explorer.parameters(), strict=True):
                own.lerp_(tried, self.eta)
        self._draw_explorer()

    @torch.enable_grad()
    def major_update(self) -> None:
        episode, recipe = self.episode, self.recipe
        # Without histories nobody returns, so there is nothing to wait for.
        waits = "history" in self.schema.traits
        for batch in episode.memory.sample(recipe.major_steps, recipe.online_batch_size, waits):
            if episode.steps % recipe.target_every == 0:
                self.copy_to_target()
            episode.steps += 1
            loss = self.loss(batch)
            if not loss.isfinite():
                raise ScoreError("DRN diverged online. Lower model.online_lr, or model.lr.")
            episode.optimizer.zero_grad()
            loss.backward()
            episode.optimizer.step()
        self._place_explorer()

    def _draw_explorer(self) -> None:
        self.episode.lead = 0
        self.episode.noise = [2 * self.chance(*weight.shape) - 1 for weight in self.network.parameters()]
        self._place_explorer()

    @torch.no_grad()
    def _place_explorer(self) -> None:
        """Keeps W~ around the current W, so that a duel that spans a major update tests only the noise."""
        weights = self.network.parameters(), self.episode.explorer.parameters(), self.episode.noise
        for own, tried, noise in zip(*weights, strict=True):
            torch.addcmul(own, noise, own, value=self.alpha, out=tried)

    def _is_due(self, update: str, minutes: float) -> bool:
        now, last = self.episode.memory.now, self.episode.last
        if "time" in self.schema.traits and now - last.setdefault(update, now) < minutes * NANOSECONDS_PER_MINUTE:
            return False
        last[update] = now
        return True
