"""A table as a file has it, which can still say where each row came from."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from pathlib import Path
from typing import Any, Literal, NoReturn, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recsys.core.errors import UserError

MAX_COLUMNS = 10_000

Column: TypeAlias = pa.ChunkedArray
Kind = Literal["category", "number", "list"]


@dataclass(frozen=True)
class Sheet:
    path: Path
    table: pa.Table
    where: Callable[[int], str]
    """A row's file and line. Called only for a message, so it may read the file again."""
    kinds: dict[str, Kind] = field(default_factory=dict)
    """What the format itself declares about its columns."""

    @property
    def names(self) -> list[str]:
        return self.table.column_names

    def __len__(self) -> int:
        return self.table.num_rows

    def __getitem__(self, name: str) -> "Cells":
        return Cells(self.table[name], lambda row: f"{self.where(row)}, column {name}")

    def find(self, spellings: Iterable[str]) -> str | None:
        """The column under the earliest of these names, whatever its case, spaces and punctuation."""
        for spelling in spellings:
            if spelling in self.names:
                return spelling
            found = [name for name in self.names if plain(name) == plain(spelling)]
            if len(found) > 1:
                raise UserError(f"{self.path}: {' and '.join(found)} could both be {spelling}. Rename one.")
            if found:
                return found[0]
        return None

    def lacks(self, what: str, mend: str) -> NoReturn:
        header = ", ".join(name[:40] for name in self.names[:50])
        raise UserError(f"{self.path} has no {what}. Its header was read as: {header}.\n{mend}")

    def filter(self, keep: Column) -> "Sheet":
        if pc.all(keep).as_py():
            return self
        where = self.where
        return replace(
            self, table=self.table.filter(keep), where=lambda row: where(pc.indices_nonzero(keep)[row].as_py())
        )

    def put(self, **columns: Column) -> "Sheet":
        """With these columns added or replaced."""
        return replace(self, table=pa.table(dict(zip(self.names, self.table.columns, strict=True)) | columns))


@dataclass(frozen=True)
class Cells:
    """One column of a sheet."""

    values: Column
    where: Callable[[int], str]

    def refuse(self, bad: Column | np.ndarray, problem: str) -> None:
        """Raise for the first bad row, if there is one."""
        bad = pa.array(bad) if isinstance(bad, np.ndarray) else bad
        if pc.any(bad).as_py():
            row = pc.index(bad, True).as_py()
            value = self.values[row].as_py()
            shown = "a blank" if value is None else repr(str(value)[:60])
            raise UserError(f"{self.where(row)}: {shown} {problem}")

    def flatten(self, lists: Column) -> "Cells":
        """The members of a list for each row."""
        return Cells(pc.list_flatten(lists), lambda at: self.where(pc.list_parent_indices(lists)[at].as_py()))


def plain(name: str) -> str:
    """`Item Id`, `itemId` and `item_id` are one name."""
    return re.sub(r"[\W_]+", "", name).casefold()


def check_width(path: Path, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise UserError(f"{path} has more than {MAX_COLUMNS:,} columns, the limit. Keep those you need.")


def distinct(header: Sequence[str]) -> list[str]:
    """A name of its own for each column. Repeats still match alike, so `find` refuses to pick one."""
    names = [" ".join(name.split()) or f"column {at}" for at, name in enumerate(header, 1)]
    counts = Counter(names)
    return [name + "'" * (names[:at].count(name) + 1) if counts[name] > 1 else name for at, name in enumerate(names)]


def tidy(column: Column) -> Column:
    """Text without the space around it, and null for a blank. Clean chunks are shared, not copied."""
    if column.type != pa.string():
        return column

    def one(chunk: pa.Array) -> pa.Array:
        trimmed = pc.utf8_trim_whitespace(chunk)
        blank = pc.equal(trimmed, "")
        if pc.any(blank).as_py():
            return pc.if_else(blank, None, trimmed)
        return chunk if trimmed.equals(chunk) else trimmed

    return pa.chunked_array(map(one, column.chunks), pa.string())


def without_filler(sheet: Sheet, header: Sequence[str] = ()) -> Sheet:
    """Without empty rows, and without the header where joining files repeated it."""
    columns = sheet.table.columns
    if columns and all(column.null_count for column in columns):
        sheet = sheet.filter(reduce(pc.or_, map(pc.is_valid, columns)))
    pairs = zip(sheet.table.columns, header, strict=False)
    differs = None
    for column, name in ((column, name.strip()) for column, name in pairs if name.strip()):
        other = pc.not_equal(column, name).fill_null(True)
        differs = other if differs is None else pc.or_(differs, other)
        if pc.all(differs).as_py():
            return sheet
    return sheet if differs is None else sheet.filter(differs)


def stack(sheets: Sequence[Sheet]) -> Sheet:
    """One after another, so that dates and numbers are read by one rule in all of them."""
    if len(sheets) == 1:
        return sheets[0]
    spelling = {plain(name): name for name in sheets[0].names}
    tables = [s.table.rename_columns([spelling.get(plain(name), name) for name in s.names]) for s in sheets]
    starts = np.cumsum([0, *map(len, sheets)])
    wheres = [sheet.where for sheet in sheets]

    def where(row: int) -> str:
        at = int(np.searchsorted(starts, row, side="right")) - 1
        return wheres[at](row - int(starts[at]))

    try:
        table = pa.concat_tables(tables, promote_options="default")
    except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
        paths = ", ".join(str(sheet.path) for sheet in sheets)
        raise UserError(f"The columns of {paths} do not agree ({error}). Save them in one way.") from error
    return replace(sheets[0], table=table, where=where)


def from_objects(values: Sequence[Any]) -> Column:
    """Python values of any mixture of types, as text or as lists of text."""
    types = set(map(type, values)) - {type(None)}
    if list in types:
        rows = [row if row is None or isinstance(row, list) else [row] for row in values]
        return pa.chunked_array([[row and [_text(v) for v in row] for row in rows]], pa.list_(pa.string()))
    return tidy(pa.chunked_array([values if types <= {str} else [_text(v) for v in values]], pa.string()))


def _text(value: Any) -> str | None:
    if isinstance(value, float) and value.is_integer():
        # Spreadsheets keep 15 digits; the exponent shows that to the check on ids.
        return str(int(value)) if abs(value) < 1e15 else f"{value:.16E}"
    return None if value is None else str(value)
