"""An optimiser that sets weights to exactly zero, and a way to give it one table of a model."""

from typing import Any

import torch
from torch import Tensor
from torch.optim import Optimizer


class Ftrl(Optimizer):
    """FTRL-Proximal (McMahan et al., KDD 2013) for mean loss + l1 sum|w| + l21 sum_rows |row|_2.

    With both penalties 0 it is Adagrad. A row has one step size, which makes the L2,1 step exact.
    """

    def __init__(self, weight: Tensor, lr: float, l1: float, l21: float = 0.0) -> None:
        super().__init__([weight], {"lr": lr, "l1": l1, "l21": l21, "steps": 0})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        (weight,) = group["params"]
        state, gradient = self.state[weight], weight.grad.to_dense()
        if not state:
            state["pull"] = torch.zeros_like(weight)  # the paper's -z
            state["squares"], state["curvature"] = (weight.new_zeros(len(weight), 1) for _ in range(2))
        group["steps"] += 1
        state["squares"] += gradient.square().mean(1, keepdim=True)
        # Keeping the last curvature, where the paper works it out, lets `lr` change and weights start random.
        curvature = state["squares"].sqrt().add_(1e-6).div_(group["lr"])
        pull = state["pull"].sub_(gradient).addcmul_(curvature - state["curvature"], weight)
        state["curvature"] = curvature
        kept = torch.nn.functional.softshrink(pull, group["steps"] * group["l1"])
        if group["l21"]:
            kept *= (1 - group["steps"] * group["l21"] / kept.norm(dim=1, keepdim=True)).clamp(min=0)
        torch.div(kept, curvature, out=weight)


class Joint(Optimizer):
    """Two optimisers that step as one. `special` takes its parameters away from `rest`."""

    def __init__(self, rest: Optimizer, special: Optimizer) -> None:
        for weight in (weight for group in special.param_groups for weight in group["params"]):
            rest.state.pop(weight, None)
            for group in rest.param_groups:
                group["params"] = [other for other in group["params"] if other is not weight]
        rest.param_groups = [group for group in rest.param_groups if group["params"]]
        self.parts = (rest, special)
        super().__init__(self._groups(), {})

    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for part in self.parts:
            part.step()

    def state_dict(self) -> dict[str, Any]:
        return {"parts": [part.state_dict() for part in self.parts]}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        for part, state in zip(self.parts, state_dict["parts"], strict=True):
            part.load_state_dict(state)
        self.param_groups = self._groups()  # loading replaced them

    def _groups(self) -> list[dict[str, Any]]:
        return [group for part in self.parts for group in part.param_groups]
