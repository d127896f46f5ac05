"""Feature columns as integer codes. Code 0 is a missing value, or one that fitting never met."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
import xxhash
from torch import Tensor

from recsys.core.field_settings import FieldSettings, Scaling
from recsys.core.ragged import Ragged, offsets_of

# A scaled number v in [0, 1] has the code 1 + v * SCALE_STEPS.
SCALE_STEPS = 2**16
# Each part of the clock: its unit in nanoseconds, its period, and its value at the start of 1970.
CLOCK = {"hour": (3_600 * 10**9, 24, 0), "weekday": (86_400 * 10**9, 7, 3)}

# Fields of the first three sides are columns. The others are worked out for each request.
Side = Literal["user", "item", "context", "time", "history", "cross"]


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
    slots: int = 1  # the most values in a row
    many: bool = False  # whether its cells are lists
    unnamed: int = 0  # codes after the vocabulary's: hashed values, or all those of a field without one
    scaling: Scaling | None = None  # None for buckets
    parts: list[str] | None = None  # the fields that a cross combines

    @classmethod
    def fit(
        cls, name: str, side: Side, column: pa.ChunkedArray, settings: FieldSettings, uses: np.ndarray | None = None
    ) -> Self:
        """`uses` says how many training rows each cell stands for, where that is not one."""
        if pa.types.is_floating(column.type):
            scaled = settings.scaled == "all" or name in settings.scaled
            numbers, levels = (column.drop_null().to_numpy(), np.arange(settings.buckets + 1) / settings.buckets)
            edges = np.quantile(numbers, levels, method="lower") if len(numbers) else np.empty(0)
            if scaled:
                return cls(name, side, edges=edges.tolist(), scaling=settings.scaling)
            return cls(name, side, edges=np.unique(edges[1:-1]).tolist())
        many, cells = pa.types.is_list(column.type), flatten(column)
        values = cells.unique().drop_null().sort()
        if settings.min_count > 1:
            if many and uses is not None:
                uses = uses[pc.list_parent_indices(column).to_numpy()]
            counts = np.bincount(_look_up(cells, values), uses, minlength=len(values) + 1)
            values = values.filter(counts[1:] >= settings.min_count)
        longest = pc.max(pc.list_value_length(column)).as_py() if many else 1
        slots = min(longest or 1, settings.max_values)
        return cls(name, side, values=values, slots=slots, many=many, unnamed=settings.hash_size)

    @property
    def size(self) -> int:
        """The rows that it needs in a table. A scaled field has one for "missing" and one for its number."""
        if self.edges is not None:
            return 2 if self.scaling else len(self.edges) + 2
        return 1 + (0 if self.values is None else len(self.values)) + self.unnamed

    def encode(self, column: pa.ChunkedArray) -> Tensor:
        """[rows, slots]"""
        if self.edges is not None:
            numbers = column.to_numpy()
            steps = self._scale(numbers) if self.scaling else np.searchsorted(self.edges, numbers)
            return torch.tensor(np.where(np.isnan(numbers), 0, 1 + steps), dtype=torch.int32)[:, None]
        codes = self._categories(flatten(column))
        if not pa.types.is_list(column.type):
            return torch.nn.functional.pad(codes[:, None], (0, self.slots - 1))
        lists = Ragged(codes, offsets_of(to_tensor(pc.list_value_length(column).fill_null(0))))
        fits = lists.columns < self.slots
        table = torch.zeros(len(column), self.slots, dtype=torch.int32)
        table[lists.rows[fits], lists.columns[fits]] = codes[fits]
        return table

    def _categories(self, cells: pa.ChunkedArray) -> Tensor:
        codes = _look_up(cells, self.values)
        if self.unnamed:
            rare = (codes == 0) & cells.is_valid().to_numpy()
            codes[rare] = self.size - self.unnamed + _hashes(cells.filter(rare)) % self.unnamed
        return torch.from_numpy(codes)

    def _scale(self, numbers: np.ndarray) -> np.ndarray:
        """Numbers outside the training range count as its ends."""
        if not self.edges:
            return np.zeros(len(numbers))
        knots, tie = np.unique(self.edges, return_inverse=True)
        if self.scaling == "quantile":
            # A number that spans several quantiles takes their middle.
            levels = np.bincount(tie, np.linspace(0, 1, len(tie))) / np.bincount(tie)
        else:
            knots, levels = knots[[0, -1]], np.array([0.0, 1.0])
        if self.scaling == "log":
            knots, numbers = (np.sign(x) * np.log1p(np.abs(x)) for x in (knots, numbers))
        return np.rint(np.interp(numbers, knots, levels) * SCALE_STEPS)


def encode_fields(fields: list[Field], table: pa.Table, rows: int) -> Tensor:
    """[rows, all the fields' slots]"""
    codes = torch.empty(rows, sum(field.slots for field in fields), dtype=torch.int32)
    for field, part in zip(fields, codes.split([field.slots for field in fields], dim=1), strict=True):
        part.copy_(field.encode(table[field.name]))
    return codes


def _look_up(cells: pa.ChunkedArray, values: pa.Array) -> np.ndarray:
    return pc.index_in(cells, values).fill_null(-1).to_numpy() + 1


def _hashes(cells: pa.ChunkedArray) -> np.ndarray:
    """The same in every process. Only one block's distinct values are Python objects at a time."""
    hashes, block = np.empty(len(cells), np.int64), 2**20
    for start in range(0, len(cells), block):
        encoded = cells.slice(start, block).combine_chunks().dictionary_encode()
        distinct = [xxhash.xxh32_intdigest(value.encode()) for value in encoded.dictionary.to_pylist()]
        hashes[start : start + block] = np.array(distinct)[encoded.indices.to_numpy()]
    return hashes
