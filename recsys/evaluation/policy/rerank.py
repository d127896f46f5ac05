"""Logged impressions, re-ranked in time order."""

import torch
from torch import Tensor

from recsys.core.errors import UserError
from recsys.core.ragged import Ragged, offsets_of
from recsys.data.feedback import LOGGED, Feedback, Slate
from recsys.evaluation.cases import Cases
from recsys.evaluation.evaluator import Evaluation, count_ranks
from recsys.evaluation.metrics import RankMetrics
from recsys.evaluation.policy.agent import Agent, PolicyEvaluator, deployed
from recsys.evaluation.scorer import Scorer


class Rerank(PolicyEvaluator):
    """A list is what one owner was shown without a long pause. It is ranked for the request of its first row.

    By then the policy has learned only from rows before that one. A list counts if it has a click and a
    non-click; items outside it play no part.
    """

    def build_cases(self) -> Cases:
        self.rows = rows = self.logged_cases()
        assert rows.truth is not None
        owner, order = rows.owner.sort(stable=True)
        opens = torch.ones_like(owner, dtype=torch.bool)
        pause = rows.query.time[order].diff()
        opens[1:] = (owner.diff() != 0) | (pause > int(self.options.list_gap_minutes * 60e9))
        self.list_of = torch.empty_like(order)
        self.first, self.list_of[order] = order[opens][opens.cumsum(0) - 1].unique(return_inverse=True)
        self.lists = Ragged(self.list_of.argsort(stable=True), offsets_of(torch.bincount(self.list_of)))
        clicked = torch.bincount(self.list_of, rows.truth).long()
        self.counted = (clicked > 0) & (clicked < self.lists.lengths)
        if not self.counted.any():
            raise UserError(
                "eval.policy.method=rerank found no held-out list with both a click and a non-click. "
                "It needs a user or session column, and perhaps a longer eval.policy.list_gap_minutes."
            )
        members, first = self.lists.values, self.first[self.counted]
        self.is_target = rows.truth.bool() & self.counted[self.list_of]
        self.targets = members[self.is_target[members]]
        targets = Ragged(rows.targets.values[self.targets], offsets_of(clicked[self.counted]))
        counts = {"lists_without_both_labels": int((~self.counted).sum())}
        return Cases(rows.query[first], rows.owner[first], targets, counts=counts)

    def evaluate(self, scorer: Scorer, lists: bool = False) -> Evaluation:
        rank, learned = torch.zeros(len(self.rows), device=self.data.device), 0
        everything = torch.arange(len(self.first), device=self.data.device)
        with deployed(scorer, self.seed) as agent:
            for batch in everything.split(self.options.update_every):
                now = int(self.first[batch[0]])
                if now > learned:
                    self._teach(agent, slice(learned, now))
                learned = now
                if len(ranked := batch[self.counted[batch]]):
                    members, real = self._members(ranked)
                    scores = agent.scores(self.rows.query[self.first[ranked]], self.rows.targets.values[members])
                    case, column = (self.is_target[members] & real).nonzero(as_tuple=True)
                    # A row for each target, as a list may have several.
                    rivals = scores.masked_fill(~real, -torch.inf)[case]
                    each = torch.arange(len(case), device=case.device)
                    rank[members[case, column]] = count_ranks(rivals, each, column)
        cases, rank = self.cases, rank[self.targets].cpu()
        cutoffs = list(dict.fromkeys([1, *self.protocol.cutoffs, int(self.protocol.monitor.split("@")[1])]))
        metric = RankMetrics(cutoffs, sync_on_compute=False)
        metric.update(Ragged(rank, cases.targets.offsets.cpu()), self.lists.lengths[self.counted].cpu())
        case = cases.targets.rows
        outcome = {"case": case, "user": cases.query.user[case], "target": cases.targets.values, "rank": rank}
        return Evaluation({name: float(value) for name, value in metric.compute().items()}, outcome)

    def _members(self, lists: Tensor) -> tuple[Tensor, Tensor]:
        """The lists' rows [B, longest], where a short list repeats itself, and which are no repeats."""
        lengths = self.lists.lengths[lists, None]
        columns = torch.arange(int(lengths.max()), device=lists.device)
        return self.lists.values[self.lists.offsets[lists, None] + columns % lengths], columns < lengths

    def _teach(self, agent: Agent, span: slice) -> None:
        rows = self.rows
        assert rows.truth is not None
        shown = rows.targets.values[span, None]
        candidates = rows.targets.values[self._members(self.list_of[span])[0]]
        slate = Slate(shown, torch.full_like(shown, LOGGED))
        agent.learn(Feedback(rows.owner[span], rows.query[span], candidates, slate, rows.truth[span, None]))
