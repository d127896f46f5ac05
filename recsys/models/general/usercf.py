from torch import Tensor

from recsys.core.corpus import Corpus
from recsys.core.options import Count
from recsys.core.query import Query
from recsys.core.schema import Schema
from recsys.models.base import Recommender
from recsys.nn.neighbours import cosine_neighbours
from recsys.nn.sparse import SparseRows, to_matrix


class UserCF(Recommender):
    """w_uv = sum over shared items i of c_i / sqrt(|I(u)| |I(v)|); s(u, i) adds w_uv over u's nearest v who have i.

    c_i is 1, or 1 / ln(1 + |U(i)|) with `downweight_popular` (IIF). `normalise` divides each user's
    weights by their maximum, which makes users' scores comparable and leaves each one's order alone.
    """

    paper = "Breese et al., UAI 1998"
    is_baseline = True
    needs = frozenset({"users", "items"})
    search = {"neighbours": [10, 20, 40, 80, 160, 320], "downweight_popular": [False, True]}

    def __init__(
        self, schema: Schema, *, neighbours: Count = 80, downweight_popular: bool = False, normalise: bool = False
    ) -> None:
        super().__init__(schema)
        self.neighbours, self.downweight_popular, self.normalise = neighbours, downweight_popular, normalise
        self.similarity = SparseRows(schema.n_users)
        self.has = SparseRows(schema.n_items)

    def prepare(self, train: Corpus) -> None:
        has = to_matrix(train.seen_by_user, self.schema.n_items)
        self.has.store(has)
        self.similarity.store(cosine_neighbours(has, self.neighbours, self.downweight_popular, self.normalise))

    def score(self, query: Query, items: Tensor | None = None) -> Tensor:
        return self.pick(self.has.sum(len(query), *self.similarity.entries(query.user)), items)

    def can_answer(self, query: Query, known_user: Tensor) -> Tensor:
        return self.similarity.offsets[query.user + 1] > self.similarity.offsets[query.user]
