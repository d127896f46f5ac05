import torch
from torch import Tensor
from torch.nn.functional import normalize, pad

from recsys.core.corpus import Corpus
from recsys.core.limits import require_memory
from recsys.core.options import Count, NonNegative, Positive
from recsys.core.query import Query
from recsys.core.schema import Schema
from recsys.core.search import Between
from recsys.data.feedback import Feedback, Slate
from recsys.models.policy.family import Policy
from recsys.nn.layers import with_one
from recsys.nn.sides import ItemFields, RequestFields, field_names


class LinUCB(Policy):
    """Ridge regression of the click on z . beta + x . theta_i; acts on that + alpha * its standard error.

    x describes the request, and z the request and the item together. This is the paper's hybrid model
    (Algorithm 2); `hybrid=false` zeroes z, which leaves the disjoint one (Algorithm 1).

    Departures: the paper's features are cluster memberships. Here an item's profile is its `dim` singular
    vectors of the training clicks and a random projection of its fields, and a taste is the mean profile of
    the user's clicks. x is the taste's first part, a projection of the request's fields, and 1; z is the
    profile, its product with the taste, and 1. The fit starts from the log, takes a batch at a time, and may
    have a ridge other than 1. `score` has no bonus.
    """

    paper = "Li et al., WWW 2010"
    search = {"alpha": Between(0.01, 2, log=True), "ridge": Between(0.3, 300, log=True), "hybrid": [True, False]}
    profiles: Tensor
    own: Tensor  # [n_items, x, x + z + 1]: each item's A, B and b, side by side
    own_solved: Tensor  # A^-1 [I, B, b]
    shared: Tensor  # [z, z + 1]: A0 and b0
    shared_solved: Tensor  # A0^-1 [I, b0]

    def __init__(
        self,
        schema: Schema,
        *,
        alpha: NonNegative = 1.0,
        ridge: Positive = 10.0,
        hybrid: bool = True,
        dim: Count = 8,
        item_field_dim: Count = 16,
        request_field_dim: Count = 6,
        length: Count = 50,
    ) -> None:
        super().__init__(schema)
        self.alpha, self.ridge, self.hybrid, self.dim, self.length = alpha, ridge, hybrid, dim, length
        self.x, self.z = dim + request_field_dim + 1, 2 * (dim + item_field_dim) + 1
        self.pair_cost = 2 * self.x * (self.x + self.z + 1)
        require_memory(16 * self.pair_cost * schema.n_items, f"LinUCB on {schema.n_items:,} items")
        self.item_fields = ItemFields(schema, item_field_dim, with_id=False).requires_grad_(False)
        self.request_fields = RequestFields(schema, request_field_dim).requires_grad_(False)
        for name in ("own", "own_solved", "shared", "shared_solved"):
            self.register_buffer(name, torch.zeros(0, dtype=torch.float64))
        self.register_buffer("profiles", torch.zeros(0))

    def prepare(self, train: Corpus) -> None:
        described = self.item_fields(self.catalogue(None)[0])
        parts = self._singular_vectors(train), described - described.mean(0)
        # Where all items are described alike, only rounding is left, and it must not be scaled up.
        self.profiles = torch.cat([normalize(part, eps=1e-3) for part in parts], dim=1)
        self.own = self.ridge * self._identity(self.x, self.z + 1).repeat(self.schema.n_items, 1, 1)
        self.own_solved = self._identity(self.x, self.z + 1).repeat(self.schema.n_items, 1, 1) / self.ridge
        self.shared = self.ridge * self._identity(self.z, 1)
        events = torch.arange(len(train), device=self.device)
        for rows in self.blocks(len(train), self.pair_cost):
            self._absorb(train.query(events[rows]), train.item[rows, None], train.positive[rows, None])

    def features(self, query: Query, items: Tensor) -> tuple[Tensor, Tensor]:
        """x [B, x] and z [B, C, z]."""
        history = query.history(self.length)
        taste = history.sum(self.profiles[history.items]) / history.lengths.clamp(min=1)[:, None]
        asking = normalize(self.request_fields(self.request_fields.codes(query)))
        profiles = self.profiles[items].expand(len(query), -1, -1)
        z = with_one(torch.cat([profiles, profiles * taste[:, None]], dim=2)) * self.hybrid
        return with_one(torch.cat([taste[:, : self.dim], asking], dim=1)).double(), z.double()

    def estimate(self, query: Query, items: Tensor) -> tuple[Tensor, Tensor]:
        """The expected click and its standard error, each [B, C]."""
        x, z = self.features(query, items)
        solved = self.own_solved.index_select(0, items.flatten()).unflatten(0, items.shape)
        spread, explained, own = (x[:, None, None] @ solved)[:, :, 0].split([self.x, self.z, 1], dim=2)
        # With u = z - B' A^-1 x, the paper's four terms are x' A^-1 x + u' A0^-1 u.
        u = z - explained
        shared_spread, shared = (u @ self.shared_solved).split([self.z, 1], dim=2)
        variance = (spread * x[:, None]).sum(2) + (shared_spread * u).sum(2)
        return (own + shared)[..., 0], variance.sqrt()

    def score(self, query: Query, items: Tensor | None = None) -> Tensor:
        return self.estimate(query, self.catalogue(items))[0].float()

    def side_information(self) -> list[str]:
        return field_names(self.schema)

    def act(self, query: Query, candidates: Tensor, k: int) -> Slate:
        blocks = self.blocks(len(query), self.floats_per_request(candidates))
        estimates = (self.estimate(query[rows], candidates[rows]) for rows in blocks)
        return Slate.best(candidates, torch.cat([mean + self.alpha * error for mean, error in estimates]), k)

    def learn(self, feedback: Feedback) -> None:
        self._absorb(feedback.query, feedback.slate.items, feedback.clicks)

    def _absorb(self, query: Query, items: Tensor, clicks: Tensor) -> None:
        x, z = self.features(query, items)
        rows = torch.cat([x[:, None].expand(-1, items.shape[1], -1), z, clicks[..., None]], dim=2).flatten(0, 1)
        touched = items.unique()
        self.shared += self._explained(touched) + rows[:, self.x : -1].T @ rows[:, self.x :]
        self.own.index_add_(0, items.flatten(), rows[:, : self.x, None] * rows[:, None])
        self.own_solved[touched] = self._solve(self.own[touched])
        self.shared -= self._explained(touched)
        self.shared_solved = self._solve(self.shared)

    def _explained(self, items: Tensor) -> Tensor:
        """The sum of these items' B' A^-1 [B, b]."""
        return self.own[items, :, self.x : -1].flatten(0, 1).T @ self.own_solved[items, :, self.x :].flatten(0, 1)

    @staticmethod
    def _solve(system: Tensor) -> Tensor:
        """[A, rest] to A^-1 [I, rest]."""
        square, rest = system.tensor_split([system.shape[-2]], dim=-1)
        inverse = torch.linalg.inv(square)
        return torch.cat([inverse, inverse @ rest], dim=-1)

    def _identity(self, size: int, extra_columns: int) -> Tensor:
        return torch.eye(size, size + extra_columns, dtype=torch.float64, device=self.device)

    def _singular_vectors(self, train: Corpus) -> Tensor:
        owner, item = train.seen.rows, train.seen.values
        shape = train.n_owners, self.schema.n_items
        weights = (train.seen.lengths[owner] * torch.bincount(item, minlength=1)[item]).rsqrt()
        clicks = torch.sparse_coo_tensor(torch.stack([owner, item]), weights, shape, check_invariants=False)
        _, values, vectors = torch.svd_lowrank(clicks, min(2 * self.dim, *shape), niter=8)
        return pad((vectors * values)[:, : self.dim], (0, max(self.dim - len(values), 0)))
