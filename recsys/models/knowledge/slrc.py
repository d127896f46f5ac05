import torch
from torch import Tensor, nn

from recsys.core.options import Count
from recsys.core.query import Query
from recsys.core.schema import Schema
from recsys.core.search import Between
from recsys.models.general.family import RankingRecipe
from recsys.models.knowledge.family import RelationalModel, item_triples, scale_of
from recsys.nn.layers import Table, dot
from recsys.nn.relations import RelationIndex, exponential_density, normal_density


class SLRC(RelationalModel):
    """s = p_u . q_i + b_i + sum_r alpha [pi Exp(D_r; beta) + (1 - pi) N(D_r; mu, sigma)].

    This is ReChorus's SLRC+. D_r is the time since the latest history item related to the candidate by r,
    and "the same item again" is one more relation. The five parameters belong to a candidate and a
    relation. b_u is the same for every item, so it is left out.
    """

    paper = "Wang et al., WWW 2019"
    recipe = RankingRecipe(lr=5e-3, l2=1e-5, batch_size=2048)
    search = {"lr": Between(1e-3, 2e-2, log=True), "l2": Between(1e-6, 1e-4, log=True), "negatives": [1, 4]}

    def __init__(self, schema: Schema, *, dim: Count = 64, length: Count = 20) -> None:
        super().__init__(schema)
        triples, names = item_triples(schema)
        item = torch.arange(schema.n_items)
        again = torch.stack([item, torch.full_like(item, len(names)), item], dim=1)
        self.length, self.n_relations = length, len(names) + 1
        self.related = RelationIndex(torch.cat([triples, again]), schema.n_items)
        self.users, self.items = Table(schema.n_users, dim), Table(schema.n_items, dim)
        self.item_bias = Table(schema.n_items, 1, std=0)
        self.alpha = nn.Parameter(torch.tensor(0.0))
        self.offsets = Table(schema.n_items * self.n_relations, 5)
        self.pair_cost = dim

    def score(self, query: Query, items: Tensor | None = None) -> Tensor:
        base = dot(self.taste(query), self.items(items)) + self.item_bias(items)[..., 0]
        links = self.related(query, items, self.length, latest_only=True)
        alpha, pi, beta, mu, sigma = self.offsets(links.item * self.n_relations + links.relation).unbind(1)
        soon, later = (
            exponential_density(links.age, scale_of(beta)),
            normal_density(links.age, 1 + mu, scale_of(sigma)),
        )
        return links.add_to(base, (self.alpha + alpha) * torch.lerp(later, soon, 0.5 + pi))

    def can_answer(self, query: Query, known_user: Tensor) -> Tensor:
        return known_user | (query.lengths > 0)
