"""Episodes in the simulator, which takes its users, their pasts and its items from the training part."""

from statistics import fmean

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from recsys.core.corpus import NANOSECONDS_PER_DAY
from recsys.core.limits import require_memory
from recsys.core.query import Query, Timeline
from recsys.core.ragged import Ragged, offsets_of
from recsys.data.feedback import Feedback
from recsys.data.log import TRAIN
from recsys.evaluation.cases import Cases
from recsys.evaluation.evaluator import Evaluation
from recsys.evaluation.policy.agent import Agent, PolicyEvaluator, deployed
from recsys.evaluation.policy.estimators import mean_and_margin
from recsys.evaluation.policy.simulator import Simulator
from recsys.evaluation.scorer import Scorer

TALLIES = ("visits", "clicks", "bait_clicks")


class Simulated(PolicyEvaluator):
    """Worlds follow from `eval.seed` and the part, so all models meet the same ones and test's are its own.

    Reward is clicks per user per day, whether or not the user came. Late reward is the second half's.
    """

    def build_cases(self) -> Cases:
        """Each simulated user's request as the training part ends. Requests have no context."""
        train = self.data.corpus(TRAIN)
        owners = train.owner.unique()
        drawn = torch.randperm(len(owners), generator=torch.Generator().manual_seed(self.seed))
        owners = owners[drawn[: self.options.world.users].sort().values]
        user = train.owner.new_zeros(train.n_owners).scatter_reduce_(0, train.owner, train.user, "amax")[owners]
        context = train.context.new_zeros(len(owners), train.context.shape[1])
        query = train.query_after(owners, user, train.time.max().expand(len(owners)), context)
        row, item = (values.cpu().numpy() for values in query.seen())
        logged = sparse.csr_array((np.ones(len(row)), (row, item)), (len(owners), train.schema.n_items))
        self.simulator = Simulator(self.options.world, logged, train.schema.main_category.numpy())
        return Cases(query, owners, Ragged(owners[:0], owners.new_zeros(len(owners) + 1)))

    def evaluate(self, scorer: Scorer, lists: bool = False) -> Evaluation:
        world, episodes = self.options.world, []
        for seed in np.random.SeedSequence(self.seed).generate_state(self.options.episodes).tolist():
            with deployed(scorer, seed) as agent:
                episodes.append(self._episode(agent, seed))
        figures = [self._figures(tallies) for tallies in episodes]
        metrics = {name: fmean(episode[name] for episode in figures) for name in figures[0]}
        if len(figures) > 1:
            mean, margin = mean_and_margin([episode["reward"] for episode in figures])
            metrics = {"reward": mean, "reward_low": mean - margin, "reward_high": mean + margin} | metrics
        daily = torch.from_numpy(np.stack(episodes)).view(-1, world.steps_a_day, len(TALLIES)).sum(1)
        row = torch.arange(len(daily))
        outcome = {"episode": row // world.days, "day": row % world.days + 1}
        outcome |= {f"simulated_{name}": values for name, values in zip(TALLIES, daily.T, strict=True)}
        return Evaluation({f"simulated_{name}": value for name, value in metrics.items()}, outcome)

    def _episode(self, agent: Agent, seed: int) -> np.ndarray:
        """[steps, TALLIES]"""
        simulator, device = self.simulator, self.data.device
        histories = _Histories(self.cases.query, simulator.steps * simulator.slate)
        tallies = np.zeros((simulator.steps, len(TALLIES)), np.int64)
        seen, _ = simulator.reset(seed=seed)
        for step in range(simulator.steps):
            present = np.flatnonzero(seen["present"])
            action = np.zeros((simulator.users, simulator.slate), np.int64)
            if not len(present):
                seen = simulator.step(action)[0]
                continue
            users, candidates = (torch.from_numpy(a).to(device) for a in (present, seen["candidates"][present]))
            query = histories.query(users, (step + 1) * NANOSECONDS_PER_DAY // simulator.world.steps_a_day)
            slate = agent.act(query, candidates, simulator.slate)
            action[present] = (slate.items[:, :, None] == candidates[:, None]).byte().argmax(2).cpu().numpy()
            seen, reward, _, _, info = simulator.step(action)
            clicks = torch.from_numpy(seen["clicks"][present]).to(device)
            agent.learn(Feedback(self.cases.owner[users], query, candidates, slate, clicks.float()))
            histories.add(users, query.time, slate.items, clicks.bool())
            tallies[step] = len(present), reward, info["bait_clicks"]
        return tallies

    def _figures(self, tallies: np.ndarray) -> dict[str, float]:
        simulator, (visits, clicks, bait) = self.simulator, tallies.T
        to_daily = simulator.world.steps_a_day / simulator.users
        return {
            "reward": clicks.mean() * to_daily,
            "late_reward": clicks[len(clicks) // 2 :].mean() * to_daily,
            "ctr": clicks.sum() / max(visits.sum() * simulator.slate, 1),
            "visits": visits.mean() * to_daily,
            "bait_share": bait.sum() / max(clicks.sum(), 1),
        }


class _Histories:
    """The users' logged clicks, each followed by room for simulated ones."""

    def __init__(self, start: Query, room: int) -> None:
        self.start, past = start, start.history()
        self.offsets = offsets_of(past.lengths + room)
        require_memory(16 * int(self.offsets[-1]), f"A simulation of {len(start):,} users")
        self.items, self.times = past.items.new_zeros(2, int(self.offsets[-1]))
        slots = self.offsets[past.row] + past.position
        self.items[slots], self.times[slots] = past.items, past.times
        self.end = self.offsets[:-1] + past.lengths

    def query(self, users: Tensor, elapsed: int) -> Query:
        start, timeline = self.start[users], Timeline(self.items, self.times, self.offsets)
        return Query(start.user, start.time + elapsed, start.context, timeline, self.offsets[users], self.end[users])

    def add(self, users: Tensor, time: Tensor, shown: Tensor, clicked: Tensor) -> None:
        slots = (self.end[users, None] + clicked.cumsum(1) - 1)[clicked]
        self.items[slots], self.times[slots] = shown[clicked], time[:, None].expand_as(shown)[clicked]
        self.end[users] += clicked.sum(1)
