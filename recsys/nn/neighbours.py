"""Nearest neighbours by co-occurrence, in memory that follows the edges."""

from itertools import pairwise

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from recsys.core.ragged import Ragged, offsets_of, spans

# The most co-occurrences that one block of rows may produce.
BLOCK_CELLS = 4_000_000


def to_matrix(lists: Ragged, width: int) -> sparse.csr_array:
    """A 0/1 matrix with a row for each list."""
    indices, offsets = lists.values.cpu().numpy(), lists.offsets.cpu().numpy()
    return sparse.csr_array((np.ones(len(indices), np.float32), indices, offsets), shape=(len(lists), width))


def scaled(
    matrix: sparse.csr_array, rows: np.ndarray | float, columns: np.ndarray | float
) -> sparse.csr_array:
    """Each entry times its row's factor and its column's."""
    by_row = np.repeat(np.broadcast_to(rows, matrix.shape[0]), np.diff(matrix.indptr))
    values = matrix.data * by_row * np.broadcast_to(columns, matrix.shape[1])[matrix.indices]
    return sparse.csr_array((values.astype(np.float32), matrix.indices, matrix.indptr), shape=matrix.shape)


def nearest(left: sparse.csr_array, right: sparse.csr_array, count: int) -> sparse.csr_array:
    """The `count` largest entries in each row of the square matrix left @ right, its diagonal aside."""
    size = left.shape[0]
    products = (left != 0) @ np.diff(right.indptr).astype(np.int64)
    cells = np.cumsum(np.minimum(products, size))
    bounds = np.unique([0, *np.searchsorted(cells, np.arange(0, cells[-1], BLOCK_CELLS)), size])
    # A dense product runs some hundred times more multiplications a second than a sparse one.
    is_dense = size * size * left.shape[1] < 200 * products.sum() and right.shape[0] * size < 64 * BLOCK_CELLS
    dense = torch.from_numpy(right.toarray()) if is_dense else None
    blocks = [
        _sparse_top(left[first:stop] @ right, first, count)
        if dense is None
        else _dense_top(torch.from_numpy(left[first:stop].toarray()) @ dense, first, count)
        for first, stop in pairwise(bounds.tolist())
    ]
    return sparse.vstack(blocks, format="csr")


def _dense_top(block: Tensor, first: int, count: int) -> sparse.csr_array:
    block.diagonal(first).zero_()
    values, columns = block.topk(min(count, block.shape[1]), sorted=False)
    offsets = np.arange(len(block) + 1) * values.shape[1]
    top = sparse.csr_array((values.numpy().ravel(), columns.numpy().ravel(), offsets), shape=block.shape)
    top.eliminate_zeros()
    return top


def _sparse_top(block: sparse.csr_array, first: int, count: int) -> sparse.csr_array:
    rows = np.repeat(np.arange(block.shape[0]), np.diff(block.indptr))
    block.data[block.indices == rows + first] = 0
    # Non-negative floats order as their bits do, so one integer sort ranks every row.
    order = np.argsort(rows << 32 | (2**31 - 1 - block.data.view(np.int32)))
    block.data[order[np.arange(len(order)) - block.indptr[rows] >= count]] = 0
    block.eliminate_zeros()
    return block


class SparseRows(nn.Module):
    """A fitted sparse matrix, held in buffers so that it is saved and moved with its model."""

    offsets: Tensor
    columns: Tensor
    values: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width
        self.register_buffer("offsets", torch.empty(0, dtype=torch.int64))
        self.register_buffer("columns", torch.empty(0, dtype=torch.int64))
        self.register_buffer("values", torch.empty(0))

    def store(self, matrix: sparse.csr_array) -> None:
        self.offsets = self.offsets.new_tensor(matrix.indptr)
        self.columns = self.columns.new_tensor(matrix.indices)
        self.values = self.values.new_tensor(matrix.data)

    def entries(self, rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """For every entry of the given rows: its row's place in `rows`, its column and its value."""
        place, index = spans(self.offsets[rows], self.offsets[rows + 1])
        return place, self.columns[index], self.values[index]

    def sum(self, requests: int, request: Tensor, rows: Tensor, weights: Tensor | None = None) -> Tensor:
        """[requests, width]: each of `rows`, times its weight, added to its request."""
        total = self.values.new_zeros(requests * self.width)
        cells = offsets_of(self.offsets[rows + 1] - self.offsets[rows])
        step = max(len(rows) * BLOCK_CELLS // max(int(cells[-1]), 1), 1)
        for start in range(0, len(rows), step):
            part = slice(start, start + step)
            place, columns, values = self.entries(rows[part])
            values = values if weights is None else values * weights[part][place]
            total.index_add_(0, request[part][place] * self.width + columns, values)
        return total.view(requests, self.width)
