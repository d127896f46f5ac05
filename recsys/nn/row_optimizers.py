"""Optimisers that, in an embedding table, update only the rows that a step touched.

A table's gradient may be sparse or, as it is across ranks, dense.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor


class RowAdam(torch.optim.Adam):
    """Fused Adam, except that a step on a table marked `by_row` costs only as much as the rows it touched.

    Such a table has no momentum: a gradient moves its row at once by what momentum would add up to. The
    decay of the second moment and the weight decay that a row missed are made up when it is next touched.
    """

    def __init__(self, groups: list[dict[str, Any]], decoupled: bool) -> None:
        super().__init__(groups, fused=True, decoupled_weight_decay=decoupled)

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        all_groups = self.param_groups
        for group in all_groups:
            for weight in group["params"] if group["by_row"] else ():
                if weight.grad is not None:
                    self._update(group, weight, *_touched(weight.grad))
        self.param_groups = [group for group in all_groups if not group["by_row"]]
        try:
            super().step()
        finally:
            self.param_groups = all_groups

    def _update(self, group: dict[str, Any], weight: Tensor, rows: Tensor, gradient: Tensor) -> None:
        state, beta = self.state[weight], group["betas"][1]
        if not state:
            state.update(
                step=weight.new_zeros(()), squares=torch.zeros_like(weight), last=weight.new_zeros(len(weight), 1)
            )
        state["step"] += 1
        waited = state["step"] - state["last"].index_select(0, rows)
        squares = state["squares"].index_select(0, rows).mul_(beta**waited).addcmul_(gradient, gradient, value=1 - beta)
        state["squares"].index_copy_(0, rows, squares)
        state["last"].index_fill_(0, rows, state["step"])
        rate = group["lr"] / squares.div_(1 - beta ** state["step"]).sqrt_().add_(group["eps"])
        values = weight.index_select(0, rows)
        if group["weight_decay"]:
            values *= (
                -group["weight_decay"] * waited * (group["lr"] if group["decoupled_weight_decay"] else rate)
            ).exp()
        weight.index_copy_(0, rows, values.addcmul_(gradient, rate, value=-1))


class RowAdagrad(torch.optim.Optimizer):
    """GRU4Rec's optimiser: G += g^2; v = momentum * v - lr * g / sqrt(G + 1e-6); weight += v.

    In a table only the rows with a gradient change, momentum included.
    """

    def __init__(self, parameters: Iterable[Any], lr: float = 0.1, momentum: float = 0.0) -> None:
        super().__init__(parameters, {"lr": lr, "momentum": momentum, "weight_decay": 0.0, "by_row": False})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is None:
                    continue
                state = self.state[weight]
                if not state:
                    names = ["squares", "velocity"] if group["momentum"] else ["squares"]
                    state.update({name: torch.zeros_like(weight) for name in names})
                if not group["by_row"]:
                    self._update(group, weight.grad, weight, *state.values())
                    continue
                rows, gradient = _touched(weight.grad)
                wholes = [weight, *state.values()]
                parts = [whole.index_select(0, rows) for whole in wholes]
                self._update(group, gradient, *parts)
                for whole, part in zip(wholes, parts, strict=True):
                    whole.index_copy_(0, rows, part)

    @staticmethod
    def _update(
        group: dict[str, Any], gradient: Tensor, weight: Tensor, squares: Tensor, velocity: Tensor | None = None
    ) -> None:
        if group["weight_decay"]:
            gradient = gradient.add(weight, alpha=group["weight_decay"])
        scale = squares.addcmul_(gradient, gradient).add(1e-6).rsqrt_()
        if velocity is None:
            weight.addcmul_(gradient, scale, value=-group["lr"])
        else:
            weight += velocity.mul_(group["momentum"]).addcmul_(gradient, scale, value=-group["lr"])


def _touched(gradient: Tensor) -> tuple[Tensor, Tensor]:
    """The distinct rows that have a gradient, and those gradients."""
    if gradient.is_sparse:
        gradient = gradient.coalesce()
        return gradient.indices()[0], gradient.values()
    rows = gradient.any(1).nonzero()[:, 0]
    return rows, gradient[rows]
