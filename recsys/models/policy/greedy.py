import torch
from torch import Tensor

from recsys.core.corpus import Corpus
from recsys.core.options import Positive, Rate
from recsys.core.query import Query
from recsys.core.schema import Schema
from recsys.core.search import Between
from recsys.data.feedback import Feedback, Slate
from recsys.models.policy.family import Policy


class Greedy(Policy):
    """s(i) = (clicks_i + prior * the overall rate) / (impressions_i + prior), the same for everyone.

    With chance `epsilon` a request gets a random slate. The paper's estimate has no prior.
    """

    paper = "Li et al., WWW 2010 (baseline)"
    personalised = False
    search = {"prior": Between(1, 300, log=True), "epsilon": [0.0, 0.02, 0.05, 0.1]}
    counts: Tensor  # [2, n_items]: clicks and impressions

    def __init__(self, schema: Schema, *, prior: Positive = 10.0, epsilon: Rate = 0.0) -> None:
        super().__init__(schema)
        self.prior, self.epsilon = prior, epsilon
        self.register_buffer("counts", torch.zeros(2, schema.n_items, dtype=torch.int64))

    def prepare(self, train: Corpus) -> None:
        self.counts.zero_()
        self._count(train.item, train.positive)

    def score(self, query: Query, items: Tensor | None = None) -> Tensor:
        clicks, impressions = self.counts
        rates = (clicks + self.prior * clicks.sum() / impressions.sum()) / (impressions + self.prior)
        return self.pick(rates.expand(len(query), -1), items)

    def act(self, query: Query, candidates: Tensor, k: int) -> Slate:
        explores = self.chance(len(query), 1) < self.epsilon
        scores = torch.where(explores, self.chance(*candidates.shape), self.current_scores(query, candidates))
        return Slate.best(candidates, scores, k)

    def learn(self, feedback: Feedback) -> None:
        self._count(feedback.slate.items.flatten(), feedback.clicks.flatten())

    def _count(self, items: Tensor, clicks: Tensor) -> None:
        self.counts.index_add_(1, items, torch.stack([clicks.long(), torch.ones_like(items)]))
