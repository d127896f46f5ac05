from itertools import accumulate

import torch
from torch import Tensor

from recsys.core.batch import TripleBatch
from recsys.core.corpus import Corpus
from recsys.core.options import Count, Positive
from recsys.core.query import Query
from recsys.core.ragged import Ragged
from recsys.core.schema import Schema
from recsys.core.search import Between
from recsys.data.views import Triples
from recsys.models.general.family import DotProduct
from recsys.models.stage import Recipe, Stage
from recsys.nn.layers import Table, with_one
from recsys.nn.translation import translation_loss


class CFKG(DotProduct):
    """TransE on one graph of purchases and item relations; s(u, i) = -|e_u + e_buy - e_i|^2.

    As in ReChorus: a margin loss, no norm constraint, and with `categories` an entity for each category.
    The paper's word and brand entities are whatever else the data's relation table names.
    """

    paper = "Ai et al., Algorithms 2018"
    family = "knowledge"
    needs = frozenset({"users", "items", "relations"})
    recipe = Recipe(lr=1e-3, l2=1e-7, batch_size=4096, averaging=0.8)
    search = {
        "dim": [64, 128],
        "lr": Between(1e-3, 2e-2, log=True),
        "l2": Between(1e-8, 3e-5, log=True),
        "margin": Between(0.5, 4, log=True),
    }

    def __init__(self, schema: Schema, *, dim: Count = 128, margin: Positive = 0.7, categories: bool = True) -> None:
        super().__init__(schema)
        self.margin, self.categories = margin, categories and "categories" in schema.traits
        sizes = [schema.n_items, schema.n_entities - schema.n_items, schema.n_categories - 1, schema.n_users]
        self.kind_ends = list(accumulate(sizes))
        self.first_category, self.first_user = self.kind_ends[1:3]
        self.buy, self.belongs_to = len(schema.relation_names), len(schema.relation_names) + 1
        self.entities, self.relations = Table(self.kind_ends[-1], dim), Table(self.belongs_to + 1, dim)

    def prepare(self, train: Corpus) -> None:
        def triples(lists: Ragged, first_head: int, relation: int, first_tail: int) -> Tensor:
            parts = [lists.rows + first_head, torch.full_like(lists.values, relation), lists.values + first_tail]
            return torch.stack(parts, dim=1).to(self.device)

        graph = [self.schema.triples.to(self.device), triples(train.seen_by_user, self.first_user, self.buy, 0)]
        if self.categories:
            graph.append(triples(self.schema.categories, 0, self.belongs_to, self.first_category - 1))
        self.graph = torch.cat(graph)

    def update(self, window: Corpus, so_far: Corpus) -> list[Stage]:
        self.prepare(window)
        return self.stages()

    def view(self) -> Triples:
        return Triples(self.recipe.batch_size, triples=self.graph, kind_ends=self.kind_ends)

    def loss(self, batch: TripleBatch) -> Tensor:
        return translation_loss(self.entities, self.relations, batch, self.margin)

    # -|x - e|^2 = [2x, -|x|^2, 1] . [e, 1, -|e|^2]
    def encode(self, query: Query) -> Tensor:
        wanted = self.entities(self.first_user + query.user) + self.relations()[self.buy]
        return with_one(torch.cat([2 * wanted, -wanted.square().sum(-1, keepdim=True)], -1))

    def item_vectors(self, items: Tensor | None = None) -> Tensor:
        vectors = self.entities()[: self.schema.n_items] if items is None else self.entities(items)
        return torch.cat([with_one(vectors), -vectors.square().sum(-1, keepdim=True)], -1)

    def side_information(self) -> list[str]:
        return ["categories", "relations"] if self.categories else ["relations"]
