from torch import Tensor

from recsys.core.corpus import Corpus
from recsys.core.options import Count
from recsys.core.query import Query
from recsys.core.schema import Schema
from recsys.models.base import Recommender
from recsys.nn.neighbours import cosine_neighbours
from recsys.nn.sparse import SparseRows, to_matrix


class ItemCF(Recommender):
    """w_ji = sum over shared users u of c_u / sqrt(|U(i)| |U(j)|); each history item j adds w_ji to its nearest i.

    c_u is 1, or 1 / ln(1 + |I(u)|) with `downweight_active` (IUF). `normalise` divides each item's
    weights by their maximum. With session histories, sessions stand for users.
    """

    paper = "Deshpande and Karypis, TOIS 2004"
    is_baseline = True
    needs = frozenset({"items", "history"})
    search = {"neighbours": [10, 20, 50, 100, 200, 500], "downweight_active": [False, True], "normalise": [False, True]}

    def __init__(
        self, schema: Schema, *, neighbours: Count = 100, downweight_active: bool = False, normalise: bool = False
    ) -> None:
        super().__init__(schema)
        self.neighbours, self.downweight_active, self.normalise = neighbours, downweight_active, normalise
        self.similarity = SparseRows(schema.n_items)

    def prepare(self, train: Corpus) -> None:
        had_by = to_matrix(train.seen, self.schema.n_items).T.tocsr()
        self.similarity.store(cosine_neighbours(had_by, self.neighbours, self.downweight_active, self.normalise))

    def score(self, query: Query, items: Tensor | None = None) -> Tensor:
        return self.pick(self.similarity.sum(len(query), *query.seen()), items)

    def can_answer(self, query: Query, known_user: Tensor) -> Tensor:
        return self.similarity.any(len(query), *query.seen())
