"""Feature columns as integer codes. Code 0 is a missing value, or one that fitting never met."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor

from recsys.core.ragged import Ragged, offsets_of

NUMERIC_BUCKETS = 32
MOST_VALUES = 64

Side = Literal["user", "item", "context"]


def to_tensor(column: pa.Array | pa.ChunkedArray, dtype: torch.dtype = torch.int64) -> Tensor:
    return torch.tensor(column.to_numpy(zero_copy_only=False), dtype=dtype)


def flatten(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """The text values of a single- or many-valued column."""
    return (pc.list_flatten(column) if pa.types.is_list(column.type) else column).cast(pa.string())


@dataclass(frozen=True)
class Field:
    name: str
    side: Side
    values: pa.Array | None = None  # a categorical field's vocabulary
    edges: list[float] | None = None  # a numeric field's quantiles
    slots: int = 1  # above 1 for a many-valued field

    @classmethod
    def fit(cls, name: str, side: Side, column: pa.ChunkedArray) -> Self:
        if pa.types.is_floating(column.type):
            numbers = column.drop_null().to_numpy()
            levels = np.arange(1, NUMERIC_BUCKETS) / NUMERIC_BUCKETS
            edges = np.unique(np.quantile(numbers, levels, method="lower")) if len(numbers) else np.empty(0)
            return cls(name, side, edges=edges.tolist())
        longest = pc.max(pc.list_value_length(column)).as_py() if pa.types.is_list(column.type) else 1
        values = flatten(column).unique().drop_null().sort()
        return cls(name, side, values=values, slots=min(longest or 1, MOST_VALUES))

    @property
    def size(self) -> int:
        return len(self.edges or []) + 2 if self.values is None else len(self.values) + 1

    def encode(self, column: pa.ChunkedArray) -> Tensor:
        """[rows, slots]"""
        if self.values is None:
            numbers = column.to_numpy()
            buckets = np.where(np.isnan(numbers), 0, 1 + np.searchsorted(self.edges or [], numbers))
            return torch.tensor(buckets, dtype=torch.int32)[:, None]
        codes = to_tensor(pc.index_in(flatten(column), self.values).fill_null(-1), torch.int32) + 1
        if not pa.types.is_list(column.type):
            return codes[:, None]
        lists = Ragged(codes, offsets_of(to_tensor(pc.list_value_length(column).fill_null(0))))
        fits = lists.columns < self.slots
        table = torch.zeros(len(column), self.slots, dtype=torch.int32)
        table[lists.rows[fits], lists.columns[fits]] = codes[fits]
        return table


def encode_fields(fields: list[Field], table: pa.Table, rows: int) -> Tensor:
    """[rows, all the fields' slots]"""
    none = torch.zeros(rows, 0, dtype=torch.int32)
    return torch.cat([none, *(field.encode(table[field.name]) for field in fields)], dim=1)
