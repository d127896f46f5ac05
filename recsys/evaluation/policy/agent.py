"""What the three policy evaluations share: how a model is driven, and how its outcome is kept."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import pyarrow as pa
import torch
from torch import Tensor

from recsys.core.query import Query
from recsys.core.ragged import Ragged
from recsys.data.feedback import Feedback, Slate
from recsys.data.module import DataModule
from recsys.evaluation import protocol as protocols
from recsys.evaluation.cases import Cases
from recsys.evaluation.evaluator import Evaluation, Evaluator
from recsys.evaluation.scorer import Scorer


@runtime_checkable
class Learner(Protocol):
    """The part of the policy contract that evaluation uses."""

    def online(self, seed: int) -> AbstractContextManager: ...
    def act(self, query: Query, candidates: Tensor, k: int) -> Slate: ...
    def learn(self, feedback: Feedback) -> None: ...


@dataclass(frozen=True)
class Agent:
    """A policy at work. Popularity, which is printed beside it, only ranks."""

    scorer: Scorer
    learner: Learner | None

    def scores(self, query: Query, candidates: Tensor) -> Tensor:
        with self.scorer.model.scoring():
            return torch.cat([block.clone() for _, block in self.scorer.blocks(query, candidates, False)])

    def act(self, query: Query, candidates: Tensor, k: int) -> Slate:
        if self.learner:
            return self.learner.act(query, candidates, k)
        return Slate.best(candidates, self.scores(query, candidates), k)

    def learn(self, feedback: Feedback) -> None:
        if self.learner and len(feedback.query):
            self.learner.learn(feedback)


@contextmanager
def deployed(scorer: Scorer, seed: int) -> Iterator[Agent]:
    """Afterwards the model is as it was, so that no episode learns from another."""
    if isinstance(scorer.model, Learner):
        with scorer.model.online(seed):
            yield Agent(scorer, scorer.model)
    else:
        yield Agent(scorer, None)


class PolicyEvaluator(Evaluator, ABC):
    """An outcome's entries are the columns of cases.parquet."""

    def __init__(self, data: DataModule, part: int, protocol: protocols.Protocol) -> None:
        self.data, self.part, self.protocol = data, part, protocol
        self.options = protocol.options.policy
        self.seed = protocol.options.seed * 3 + part
        self.cases = self.build_cases()

    @abstractmethod
    def build_cases(self) -> Cases: ...

    @abstractmethod
    def evaluate(self, scorer: Scorer, lists: bool = False) -> Evaluation: ...

    def table(self, evaluation: Evaluation) -> pa.Table:
        schema = self.data.schema
        ids = {"user": schema.users["user"], "target": schema.items["item"], "chosen": schema.items["item"]}
        columns = {name: values.cpu().numpy() for name, values in evaluation.outcome.items()}
        return pa.table({name: ids[name].take(values) if name in ids else values for name, values in columns.items()})

    def logged_cases(self) -> Cases:
        """Every row of this part, in time order, with its click."""
        corpus, events = self.data.corpus(self.part), self.data.events_of(self.part)
        shown = Ragged(corpus.item[events], torch.arange(len(events) + 1, device=events.device))
        return Cases(corpus.query(events), corpus.owner[events], shown, corpus.positive[events].float())
