"""`trainer.watch`: statistics of chosen tensors after each epoch, for debugging a model."""

from fnmatch import filter as matching
from functools import partial
from typing import Any

from torch import Tensor, nn

from recsys.core.errors import UserError, suggest


class Watch:
    """A name, or a pattern with *, selects parameters (with their gradients) and layers (their last outputs)."""

    def __init__(self, model: nn.Module, patterns: list[str]) -> None:
        parts: dict[str, Any] = dict(model.named_parameters()) | dict(list(model.named_modules())[1:])
        self.tensors: dict[str, Tensor] = {}
        for pattern in patterns:
            if not matching(parts, pattern):
                raise UserError(f"trainer.watch: the model has no part {pattern!r}. {suggest(pattern, parts)}")
            for name in matching(parts, pattern):
                if isinstance(parts[name], Tensor):
                    self.tensors[name] = parts[name]
                else:
                    parts[name].register_forward_hook(partial(self._keep_output, name))

    def statistics(self) -> dict[str, Any]:
        gradients = {f"{name}.grad": tensor.grad for name, tensor in self.tensors.items() if tensor.grad is not None}
        found: dict[str, float] = {}
        for name, tensor in (self.tensors | gradients).items():
            values = tensor.detach().to_dense().float()
            measures = {
                "mean": values.mean(),
                "std": values.std(correction=0),
                "min": values.min(),
                "max": values.max(),
            }
            found |= {f"{name}/{measure}": float(value) for measure, value in measures.items()}
        return {"watch": found} if found else {}

    def _keep_output(self, name: str, layer: nn.Module, inputs: Any, output: Any) -> None:
        if layer.training and isinstance(output, Tensor) and output.numel():
            self.tensors[name] = output.detach()
