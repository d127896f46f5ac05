"""JSON Lines."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import accumulate, chain
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from recsys.core.errors import UserError
from recsys.core.source import Source
from recsys.data.readers.delimited import read_lines
from recsys.data.readers.sheet import Cells, Column, Sheet, check_width, distinct, from_objects, without_filler

MAX_NESTING = 32
_JSON_BATCH = 20_000
# Numbers stay as they were typed, so that no long id is rounded.
_JSON = json.JSONDecoder(
    parse_int=str, parse_float=lambda number: number.removesuffix(".0"), parse_constant=lambda _: None
)


def read_json(path: Path, source: Source, keep: Sequence[str] = ()) -> Sheet:
    """An object on each line. Arrow's reader is no use: it rounds long ids and refuses 7 beside "7"."""
    lines = read_lines(path, source.encoding)
    _check_nesting(lines)
    tables, names = [], set()
    for start in range(0, len(lines.values), _JSON_BATCH):
        rows = _objects(lines, start)
        columns = {}
        try:
            for name, column in _columns(path, rows, keep):
                names.add(name)
                check_width(path, len(names))
                columns[name] = column if column.null_count < len(rows) else pa.nulls(len(rows))
        except UnicodeEncodeError as error:
            written = (json.dumps(row, ensure_ascii=False) for row in rows)
            at = next(at for at, text in enumerate(written) if error.object[error.start] in text)
            raise UserError(f"{lines.where(start + at)}: a \\u escape is half a character. Mend it.") from error
        tables.append(pa.table(columns or {"": pa.nulls(len(rows))}))
    try:
        table = pa.concat_tables(tables, promote_options="default")
    except pa.ArrowTypeError as error:
        raise UserError(f"{path}: a key holds lists on some lines and single values on others: {error}") from error
    return without_filler(Sheet(path, table.rename_columns(distinct(table.column_names)), lines.where))


def _objects(lines: Cells, start: int) -> list[dict[str, Any]]:
    texts = lines.values[start : start + _JSON_BATCH].to_pylist()

    def decode(batch: list[str]) -> list[dict[str, Any]] | None:
        try:
            rows = _JSON.decode(f"[{','.join(batch)}]")
        except ValueError:
            return None
        return rows if len(rows) == len(batch) and set(map(type, rows)) == {dict} else None

    rows = decode(texts)
    if rows is None:
        row = start + next(at for at, text in enumerate(texts) if decode([text]) is None)
        raise UserError(f"{lines.where(row)}: not a whole JSON object. JSON Lines has one on each line.")
    return rows


def _columns(
    path: Path, rows: list[dict[str, Any]], keep: Sequence[str] = (), prefix: str = ""
) -> Iterator[tuple[str, Column]]:
    """Inner objects become columns such as `user.id`."""
    keys = keep or dict.fromkeys(chain.from_iterable(rows))
    check_width(path, len(keys))
    for key in keys:
        values = [row.get(key) for row in rows]
        if set(map(type, values)) - {type(None)} == {dict}:
            yield from _columns(path, [value or {} for value in values], prefix=f"{prefix}{key}.")
        else:
            yield prefix + key, from_objects(values)


def _check_nesting(lines: Cells) -> None:
    brackets = pc.add(pc.count_substring(lines.values, "{"), pc.count_substring(lines.values, "["))
    for row in pc.indices_nonzero(pc.greater(brackets, MAX_NESTING)).to_pylist():
        bare = re.sub(r'"(?:[^"\\]++|\\.)*+"?|[^][{}"]+', "", lines.values[row].as_py())
        if any(depth > MAX_NESTING for depth in accumulate(1 if mark in "[{" else -1 for mark in bare)):
            raise UserError(f"{lines.where(row)}: nested deeper than the limit of {MAX_NESTING} levels.")
