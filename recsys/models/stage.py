"""Training is a list of stages: none for a closed-form model, several for one that pre-trains."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from recsys.core.options import Count, Positive, Rate
from recsys.data.views import View
from recsys.nn.optimizers import OptimizerOptions


class Recipe(OptimizerOptions):
    """How a model trains. Each field is also a `model.*` setting."""

    batch_size: Count = 1024
    """Examples in a step, over all ranks together. `trainer.batch_size` replaces it."""
    init_std: Positive | None = None
    """Starts every matrix and table from N(0, init_std^2), as ReChorus does, in place of the model's own choice."""
    averaging: Rate = 0.0
    """Above 0, the weights that are validated and kept are a moving average, with this decay for each epoch."""
    plateau_factor: Positive = 1.0
    """Multiplies the learning rate after each epoch that sets no validation record."""


@dataclass(frozen=True)
class Stage:
    name: str
    view: View
    loss: Callable[[Any], Tensor]
    """A batch's mean loss."""
    recipe: Recipe
    epochs: int | None = None
    """Train this long and keep the last weights. By default, stop on validation and keep the best."""
    enter: Callable[[], object] = lambda: None
    """Runs first; may copy or freeze weights. On resuming it runs again, and then the weights are loaded."""
