from typing import Literal

import torch
from torch import Tensor, nn

from recsys.core.batch import TripleBatch
from recsys.core.errors import UserError
from recsys.core.options import Count, NonNegative, Positive
from recsys.core.query import Query
from recsys.core.schema import Schema
from recsys.core.search import Between
from recsys.data.views import Triples
from recsys.models.general.family import RankingRecipe
from recsys.models.knowledge.family import RelationalModel, item_triples, scale_of
from recsys.models.stage import Recipe, Stage
from recsys.nn.layers import Table, dot
from recsys.nn.relations import RelationIndex, exponential_density, normal_density
from recsys.nn.translation import translation_loss


class ChorusRecipe(RankingRecipe):
    pretrain_epochs: Count = 8
    pretrain_lr: Positive = 5e-3
    pretrain_l2: NonNegative = 1e-5
    pretrain_batch_size: Count = 4096
    margin: Positive = 1.0
    pretrained_lr_scale: NonNegative = 0.1
    """After TransE, items and relations keep learning at this share of `lr`."""


class Chorus(RelationalModel):
    """A candidate's vector moves with the history: v = q_i + sum_r f_r (q_i + e_r), with q and e from TransE.

    f_r is the sum of a kernel k_r(D) over the related history items, as the authors describe it, or with
    `combine=latest` its value for the latest one, as in their code and figures. The head is p_u . v + b_i
    (`bpr`) or h . (p_u * v) (`gmf`). Our reading of the ablations: `use_relations=false` skips TransE and
    puts a free table per relation in place of q_i + e_r; `use_time=false` sets k = 1.
    """

    paper = "Wang et al., SIGIR 2020"
    recipe = ChorusRecipe(lr=5e-3, batch_size=2048)
    search = {
        "lr": Between(1e-3, 2e-2, log=True),
        "pretrained_lr_scale": Between(0.02, 0.5, log=True),
        "table_l2": Between(1e-8, 1e-5, log=True),
        "combine": ["sum", "latest"],
    }
    category: Tensor
    is_complement: Tensor
    is_substitute: Tensor

    def __init__(
        self,
        schema: Schema,
        *,
        dim: Count = 64,
        length: Count = 20,
        head: Literal["bpr", "gmf"] = "bpr",
        combine: Literal["sum", "latest"] = "sum",
        use_relations: bool = True,
        use_time: bool = True,
        complements: tuple[str, ...] = ("complement", "also_bought"),
        substitutes: tuple[str, ...] = ("substitute", "also_viewed"),
    ) -> None:
        super().__init__(schema)
        self.triples, self.relation_names = item_triples(schema)
        if not self.relation_names:
            raise UserError(
                "model=chorus needs relations between two items of the catalogue, and data.relations has none."
            )
        self.length, self.latest_only, self.use_time = length, combine == "latest", use_time
        self.n_relations = len(self.relation_names)
        self.related = RelationIndex(self.triples, schema.n_items)
        self.users, self.items = Table(schema.n_users, dim), Table(schema.n_items, dim)
        self.relations = Table(self.n_relations, dim)
        self.free_vectors = None if use_relations else Table(schema.n_items * self.n_relations, dim)
        self.item_bias = Table(schema.n_items, 1, std=0) if head == "bpr" else None
        self.gmf = nn.Parameter(torch.ones(dim)) if head == "gmf" else None
        self.kernel_offsets = Table(schema.n_categories * self.n_relations, 3)
        self.register_buffer("category", schema.main_category, persistent=False)
        for name, kinds in (("is_complement", complements), ("is_substitute", substitutes)):
            self.register_buffer(name, torch.tensor([kind in kinds for kind in self.relation_names]), persistent=False)
        self.pair_cost = dim

    def kernel(self, category: Tensor, relation: Tensor, age: Tensor) -> Tensor:
        """A complement's effect fades, a substitute's turns from negative to positive, and any other decays."""
        if not self.use_time:
            return torch.ones_like(age)
        beta, mu, sigma = self.kernel_offsets(category * self.n_relations + relation).unbind(-1)
        fading = normal_density(age, 0, scale_of(beta))
        returning = normal_density(age, 1 + mu, scale_of(sigma)) - fading
        other = torch.where(self.is_substitute[relation], returning, exponential_density(age, scale_of(beta)))
        return torch.where(self.is_complement[relation], fading, other).clamp(-1, 1)

    def score(self, query: Query, items: Tensor | None = None) -> Tensor:
        taste = self.taste(query) if self.gmf is None else self.taste(query) * self.gmf
        static = dot(taste, self.items(items))
        links = self.related(query, items, self.length, self.latest_only)
        # Both heads are linear in v, so each link adds f (p . q_i + p . e_r), and v itself is never built.
        if self.free_vectors is None:
            towards = (
                (taste @ self.relations().T)
                .flatten()
                .index_select(0, links.request * self.n_relations + links.relation)
            )
            relational = static.flatten().index_select(0, links.cell) + towards
        else:
            vectors = self.free_vectors(links.item * self.n_relations + links.relation)
            relational = (taste.index_select(0, links.request) * vectors).sum(1)
        scores = links.add_to(static, self.kernel(self.category[links.item], links.relation, links.age) * relational)
        return scores if self.item_bias is None else scores + self.item_bias(items)[..., 0]

    def stages(self) -> list[Stage]:
        recipe = self.recipe
        if self.free_vectors is not None:
            return super().stages()
        # Reversed: where t is on h's list, q_t + e_r is to lie close to q_h.
        reversed_triples = self.triples.flip(1).to(self.device)
        graph = Triples(recipe.pretrain_batch_size, triples=reversed_triples, kind_ends=[self.schema.n_items])
        slower = dict.fromkeys(["items", "relations"], recipe.pretrained_lr_scale) | recipe.lr_scale
        return [
            Stage(
                "transe",
                graph,
                self.transe_loss,
                Recipe(lr=recipe.pretrain_lr, l2=recipe.pretrain_l2),
                recipe.pretrain_epochs,
            ),
            Stage("main", self.view(), self.loss, recipe.model_copy(update={"lr_scale": slower})),
        ]

    def transe_loss(self, batch: TripleBatch) -> Tensor:
        return translation_loss(self.items, self.relations, batch, self.recipe.margin)

    def can_answer(self, query: Query, known_user: Tensor) -> Tensor:
        return known_user  # every term but the bias is a product with p_u

    def side_information(self) -> list[str]:
        return ["relations", *(sorted({"categories", "time"} & self.schema.traits) if self.use_time else [])]
