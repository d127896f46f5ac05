from torch import Tensor

from recsys.core.corpus import Corpus
from recsys.core.options import Count, NonNegative
from recsys.core.query import Query
from recsys.core.ragged import Ragged
from recsys.core.schema import Schema
from recsys.models.base import Recommender
from recsys.nn.neighbours import nearest
from recsys.nn.sparse import SparseRows, scaled, to_matrix


class SessionItemKNN(Recommender):
    """s(j) = co(i, j) / sqrt((n_i + shrinkage) (n_j + shrinkage)) for the nearest j to the last click i.

    n counts events, and co(i, j) the events of i whose session holds j. An item is not its own neighbour.
    """

    paper = "Hidasi et al., ICLR 2016"
    family = "session"
    is_baseline = True
    needs = frozenset({"items", "history", "order"})
    search = {"neighbours": [50, 100, 200, 500], "shrinkage": [0, 5, 20, 50, 200]}

    def __init__(self, schema: Schema, *, neighbours: Count = 100, shrinkage: NonNegative = 20) -> None:
        super().__init__(schema)
        self.neighbours, self.shrinkage = neighbours, shrinkage
        self.similarity = SparseRows(schema.n_items)

    def prepare(self, train: Corpus) -> None:
        timeline, n_items = train.timeline, self.schema.n_items
        clicks = to_matrix(Ragged(timeline.items, timeline.offsets), n_items).T.tocsr()
        clicks.sum_duplicates()
        scale = (clicks.sum(1) + self.shrinkage).clip(min=1) ** -0.5
        holds = scaled(to_matrix(train.seen, n_items), 1.0, scale)
        self.similarity.store(nearest(scaled(clicks, scale, 1.0), holds, self.neighbours))

    def score(self, query: Query, items: Tensor | None = None) -> Tensor:
        last = query.history(1)
        return self.pick(self.similarity.sum(len(query), last.row, last.items), items)

    def can_answer(self, query: Query, known_user: Tensor) -> Tensor:
        last = query.history(1)
        return self.similarity.any(len(query), last.row, last.items)
