"""Recurrent models that train in session-parallel lanes."""

from typing import Literal

import torch
from torch import Tensor
from torch.nn.functional import elu

from recsys.core.batch import LaneBatch
from recsys.core.history import History
from recsys.core.options import Natural, NonNegative
from recsys.data.samplers import Sampling
from recsys.data.views import Lanes
from recsys.models.sequential.family import SequentialModel
from recsys.models.stage import Recipe, Stage
from recsys.nn import losses
from recsys.nn.softmax import softmax_loss


class LaneRecipe(Recipe):
    loss: Literal["cross_entropy", "bpr", "top1", "top1_max", "bpr_max"] = "cross_entropy"
    negatives: Natural = 2048
    """Drawn by count^alpha and shared by the step, beside the other lanes' targets."""
    alpha: NonNegative = 0.75
    logq: NonNegative = 1.0
    """For cross_entropy: how much of an item's log sampling weight comes off its score."""
    bpr_penalty: NonNegative = 1.0
    elu: NonNegative = 0.5
    """For bpr_max: the penalty on the negatives' scores, and the ELU that scores pass through (0 for none)."""


class LaneModel(SequentialModel):
    """The author writes `step` and sets `state_width`. Gradients span one step, as in GRU4Rec."""

    family = "session"
    recipe = LaneRecipe()
    length = None
    state_width: int

    def step(self, clicked: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """One click [B] and the state before it, to the request's vector and the state after it."""
        raise NotImplementedError

    def stages(self) -> list[Stage]:
        return [Stage("main", self.view(), self.lane_loss, self.recipe, enter=self.open_lanes)]

    def view(self) -> Lanes:
        return Lanes(self.recipe.batch_size, Sampling("in_batch", self.recipe.negatives, self.recipe.alpha))

    def open_lanes(self) -> None:
        self.lane_states = torch.zeros(self.recipe.batch_size, self.state_width, device=self.device)

    def advance(self, batch: LaneBatch) -> Tensor:
        """Feed each lane its click, from a zero state where a session starts. Returns the requests' vectors."""
        requests, state = self.step(batch.clicked, self.lane_states[batch.lane] * ~batch.is_start[:, None])
        self.lane_states[batch.lane] = state.detach()
        return requests

    def lane_loss(self, batch: LaneBatch) -> Tensor:
        return self.rank_targets(self.advance(batch), self.item_vectors(batch.negatives.items[0]), batch)

    def rank_targets(self, requests: Tensor, candidates: Tensor, batch: LaneBatch) -> Tensor:
        """Each lane's target against the other columns. Accidental copies of it stay, as in the paper."""
        recipe, own = self.recipe, batch.column[:, None]
        if not len(batch):  # a rank whose lanes have all finished
            return requests.sum() + candidates[:0].sum()
        if recipe.loss == "cross_entropy":
            assert batch.negatives.log_q is not None
            return softmax_loss(
                requests,
                candidates,
                batch.column,
                self.product_dtype,
                -recipe.logq * batch.negatives.log_q[0],
            )
        scores = requests @ candidates.T
        if recipe.loss in ("top1", "top1_max"):
            scores = scores.tanh()
        elif recipe.loss == "bpr_max" and recipe.elu:
            scores = elu(scores, recipe.elu)
        positive, negative = scores.gather(1, own)[:, 0], scores.scatter(1, own, -torch.inf)
        if recipe.loss == "bpr_max":
            return losses.bpr_max(positive, negative, recipe.bpr_penalty).mean()
        return losses.SAMPLED_LOSSES[recipe.loss](positive, negative).mean()

    def encode_events(self, history: History) -> Tensor:
        # Sequences come longest first, so those still running at each step are the first rows.
        order = history.position.argsort(stable=True)
        state = torch.zeros(len(history.lengths), self.state_width, device=self.device)
        outputs = []
        for clicked in history.items[order].split(torch.bincount(history.position, minlength=1).tolist()):
            output, state = self.step(clicked, state[: len(clicked)])
            outputs.append(output)
        return torch.cat(outputs).index_select(0, order.argsort())
