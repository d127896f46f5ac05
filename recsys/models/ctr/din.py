from typing import Literal

import torch
from torch import Tensor, nn

from recsys.core.history import History
from recsys.core.options import Count, Rate, Widths
from recsys.core.schema import Schema
from recsys.models.ctr.family import InterestModel
from recsys.nn.layers import MLP


class DIN(InterestModel):
    """interest = sum_j a_j e_j over the history, with a_j = MLP([e_j; c; c - e_j; c * e_j]) and no softmax.

    The attention MLP has sigmoids, as in the authors' code; the main one has Dice. Weight decay stands in
    for the mini-batch aware penalty. `pooling=mean` is the same network with a_j = 1 / the history's length.
    """

    paper = "Zhou et al., KDD 2018"

    def __init__(
        self,
        schema: Schema,
        *,
        dim: Count = 16,
        length: Count = 50,
        pooling: Literal["attention", "mean"] = "attention",
        attention: Widths = (80, 40),
        hidden: Widths = (200, 80),
        dropout: Rate = 0.3,
    ) -> None:
        super().__init__(schema, dim, length, hidden, dropout)
        self.attention = None
        if pooling == "attention":
            layers = MLP(4 * self.item_width, attention, activation=nn.Sigmoid)
            self.attention = nn.Sequential(layers, nn.Linear(layers.width, 1))
            self.pair_cost += length * 4 * self.item_width

    def interest(self, history: History, candidates: Tensor) -> Tensor:
        past = self.item_vectors(history.items)[:, None]
        if self.attention is None:
            return (history.sum(past) / history.lengths.clamp(min=1)[:, None, None]).expand_as(candidates)
        c = candidates.index_select(0, history.row)
        return history.sum(self.attention(torch.cat([past.expand_as(c), c, c - past, c * past], dim=2)) * past)
