"""The optimiser choices, and how parameters are grouped for them."""

from collections.abc import Iterable
from typing import Any, Literal

import torch
from torch import Tensor, nn

from recsys.core.errors import UserError, suggest
from recsys.core.options import NonNegative, Options, Positive, Rate
from recsys.nn.layers import Table


class OptimizerOptions(Options):
    optimizer: Literal["adam", "adamw", "sgd", "adagrad", "adadelta", "rprop", "row_adagrad"] = "adam"
    lr: Positive = 1e-3
    l2: NonNegative = 0.0
    """Weight decay. Biases and normalisation weights never get any."""
    table_l2: NonNegative | None = None
    """Replaces `l2` for embedding tables."""
    momentum: Rate = 0.0
    """For sgd and row_adagrad."""
    lr_scale: dict[str, NonNegative] = {}
    """A factor on `lr` for the parameters of each named part of the model."""


def build_optimizer(model: nn.Module, options: OptimizerOptions) -> torch.optim.Optimizer:
    if options.optimizer == "rprop" and (options.l2 or options.table_l2):
        raise UserError(
            "model.optimizer=rprop has no weight decay. Set model.l2=0, or choose another optimizer."
        )
    if options.momentum and options.optimizer not in ("sgd", "row_adagrad"):
        raise UserError(
            f"model.momentum is for sgd and row_adagrad, not for {options.optimizer}. Set it to 0."
        )
    groups = _groups(model, options)
    match options.optimizer:
        case "adam":
            return torch.optim.Adam(groups, fused=True)
        case "adamw":
            return torch.optim.AdamW(groups, fused=True)
        case "sgd":
            return torch.optim.SGD(groups, momentum=options.momentum, fused=True)
        case "adagrad":
            return torch.optim.Adagrad(groups)
        case "adadelta":
            return torch.optim.Adadelta(groups)
        case "rprop":
            return torch.optim.Rprop(groups)
        case "row_adagrad":
            return RowAdagrad(groups, momentum=options.momentum)


def _groups(model: nn.Module, options: OptimizerOptions) -> list[dict[str, Any]]:
    parts = {name.split(".")[0] for name, _ in model.named_parameters()}
    for part in options.lr_scale.keys() - parts:
        raise UserError(f"model.lr_scale.{part}: the model has no such part. {suggest(part, parts)}")
    tables = {id(module.weight) for module in model.modules() if isinstance(module, Table)}
    groups: dict[tuple[float, float, bool], list[Tensor]] = {}
    for name, parameter in model.named_parameters():
        is_table = id(parameter) in tables
        decay = options.table_l2 if is_table and options.table_l2 is not None else options.l2
        if "bias" in name or parameter.ndim < 2:
            decay = 0.0
        lr = options.lr * options.lr_scale.get(name.split(".")[0], 1.0)
        groups.setdefault((lr, decay, is_table), []).append(parameter)
    return [
        {"params": parameters, "lr": lr, "weight_decay": decay, "is_table": is_table}
        for (lr, decay, is_table), parameters in groups.items()
    ]


class RowAdagrad(torch.optim.Optimizer):
    """GRU4Rec's optimiser: G += g^2; v = momentum * v - lr * g / sqrt(G + 1e-6); weight += v.

    In a table only the rows with a gradient change, momentum included. The gradient may be sparse or,
    as it is across ranks, dense.
    """

    def __init__(self, parameters: Iterable[Any], lr: float = 0.1, momentum: float = 0.0) -> None:
        super().__init__(parameters, {"lr": lr, "momentum": momentum, "weight_decay": 0.0, "is_table": False})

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
                if not group["is_table"]:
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
        group: dict[str, Any],
        gradient: Tensor,
        weight: Tensor,
        squares: Tensor,
        velocity: Tensor | None = None,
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
