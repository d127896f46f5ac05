"""Cross-entropy over a whole catalogue, without ever holding the [targets, items] matrix."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

# Logits per chunk: what stays in a CPU's cache, and what keeps a GPU busy.
CPU_CELLS, GPU_CELLS = 3_000_000, 2**27
# oneDNN compiles a kernel for each new shape, so row counts are rounded up to a multiple of this.
ROW_MULTIPLE = 32


def softmax_loss(
    requests: Tensor,
    items: Tensor,
    target: Tensor,
    dtype: torch.dtype = torch.float32,
    shift: Tensor | None = None,
) -> Tensor:
    """`cross_entropy(requests @ items.T + shift, target)` for a constant shift, with products in `dtype`."""
    with torch.autocast(requests.device.type, enabled=False):
        return _SoftmaxLoss.apply(requests.float(), items.float(), target, dtype, shift)


class _SoftmaxLoss(torch.autograd.Function):
    """Forms both gradients during the forward pass, while each chunk of probabilities is at hand."""

    @staticmethod
    def forward(
        context: Any,
        requests: Tensor,
        items: Tensor,
        target: Tensor,
        dtype: torch.dtype,
        shift: Tensor | None,
    ) -> Tensor:
        count, spare = len(target), -len(target) % ROW_MULTIPLE
        cells = CPU_CELLS if requests.device.type == "cpu" else GPU_CELLS
        step = max(cells // len(items) // ROW_MULTIPLE, 2) * ROW_MULTIPLE
        # The spare rows are zeros, so they add nothing to the items' gradient.
        rows, target = pad(requests.to(dtype), (0, 0, 0, spare)), pad(target, (0, spare))[:, None]
        table = items.to(dtype)
        buffer = rows.new_empty(min(step, len(rows)), len(items))
        request_gradient, item_gradient = torch.empty_like(rows), torch.zeros_like(items)
        likelihood = rows.new_empty(len(rows), 1)
        for start in range(0, len(rows), step):
            chunk = slice(start, start + step)
            error = torch.mm(rows[chunk], table.T, out=buffer[: len(rows[chunk])])
            if shift is not None:
                error += shift.to(dtype)
            torch.softmax(error, dim=1, out=error)
            likelihood[chunk] = error.gather(1, target[chunk])
            error.scatter_(1, target[chunk], likelihood[chunk] - 1)
            torch.mm(error, table, out=request_gradient[chunk])
            item_gradient += error.T @ rows[chunk]
        context.save_for_backward(request_gradient[:count].float(), item_gradient)
        return -likelihood[:count].float().clamp(min=1e-37).log().mean()

    @staticmethod
    def backward(context: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:  # type: ignore[override]
        request_gradient, item_gradient = context.saved_tensors
        scale = upstream / len(request_gradient)
        return request_gradient * scale, item_gradient * scale, None, None, None
