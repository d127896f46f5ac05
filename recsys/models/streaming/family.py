"""Session models with a vector for each user. They still answer a user whom training has not met."""

from torch import Tensor

from recsys.core.query import Query
from recsys.models.session.family import PrefixModel
from recsys.nn.layers import Table


class StreamingModel(PrefixModel):
    """The author writes `encode` and `priorities`."""

    family = "streaming"
    needs = frozenset({"users", "items", "history", "order"})
    users: Table

    def can_answer(self, query: Query, known_user: Tensor) -> Tensor:
        return query.lengths > 0

    def taste(self, user: Tensor) -> Tensor:
        """p_u, or zeros for a visitor who is not a user."""
        return self.users(user) * (user > 0)[:, None]


def session_means(values: Tensor, session: Tensor, sessions: int) -> Tensor:
    """0 for a session that has no value."""
    return values.new_zeros(sessions).scatter_reduce_(0, session, values, "mean", include_self=False)


def by_rank(difficulty: Tensor) -> Tensor:
    """Log weights of rank / n, where the most difficult of n sessions has rank n."""
    return (difficulty.argsort(stable=True).argsort() + 1) / len(difficulty)
