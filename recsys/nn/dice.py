"""DIN's activation."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from recsys.nn.layers import MLP


class Dice(nn.Module):
    """g x + (1 - g) alpha x, with g = sigmoid(standardised x): a PReLU whose bend follows the data's mean."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.standardise = nn.BatchNorm1d(width, eps=1e-8, affine=False)
        self.alpha = nn.Parameter(torch.zeros(width))

    def forward(self, x: Tensor) -> Tensor:
        return x * (self.alpha + (1 - self.alpha) * self.standardise(x).sigmoid())


def dice_mlp(inputs: int, hidden: Sequence[int], dropout: float) -> MLP:
    widths = iter(hidden)
    return MLP(inputs, hidden, dropout, activation=lambda: Dice(next(widths)))
