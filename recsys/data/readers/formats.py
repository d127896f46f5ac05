"""A user's table in any of the formats, chosen by the file's ending."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import accumulate, chain, zip_longest
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from recsys.core.errors import UserError, suggest
from recsys.core.source import Source
from recsys.data.readers.delimited import read_delimited, read_lines
from recsys.data.readers.headers import find_header
from recsys.data.readers.sheet import Cells, Column, Sheet, check_width, distinct, tidy, without_filler

MAX_NESTING = 32
_JSON_BATCH = 20_000
# Numbers stay as they were typed, so that no long id is rounded.
_JSON = json.JSONDecoder(
    parse_int=str, parse_float=lambda number: number.removesuffix(".0"), parse_constant=lambda _: None
)


def ending(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read_table(path: Path, source: Source, names: Sequence[str] = ()) -> Sheet:
    """`names` are for a file without a header."""
    if ending(path) in (".parquet", ".pq"):
        sheet = _parquet(path)
    elif ending(path) in (".jsonl", ".ndjson", ".json"):
        sheet = read_json(path, source)
    elif ending(path) in (".xlsx", ".xlsm", ".xls", ".ods"):
        sheet = _workbook(path, source, names)
    else:
        sheet = read_delimited(path, source, names)
    if not len(sheet):
        raise UserError(f"{path} has no rows.")
    return sheet


def from_objects(values: Sequence[Any]) -> Column:
    """Python values of any mixture of types, as text or as lists of text."""
    types = set(map(type, values)) - {type(None)}
    if list in types:
        rows = [row if row is None or isinstance(row, list) else [row] for row in values]
        return pa.chunked_array([[row and [_text(v) for v in row] for row in rows]], pa.list_(pa.string()))
    return tidy(pa.chunked_array([values if types <= {str} else [_text(v) for v in values]], pa.string()))


def _text(value: Any) -> str | None:
    if isinstance(value, float) and value.is_integer():
        # Past 2^53 the digits are lost; the exponent shows that to the check on ids.
        return str(int(value)) if abs(value) < 2**53 else f"{value:.16E}"
    return None if value is None else str(value)


def _parquet(path: Path) -> Sheet:
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(path) as file:
            check_width(path, len(file.schema_arrow))
            table = file.read()
    except (OSError, pa.ArrowException) as error:
        raise UserError(f"{path} cannot be read as Parquet: {error}") from error
    while any(pa.types.is_struct(field.type) for field in table.schema):
        table = table.flatten()
    columns = []
    for column in table.columns:
        if pa.types.is_dictionary(column.type):
            column = column.cast(column.type.value_type)
        if column.type in (pa.string(), pa.large_string(), pa.string_view(), pa.null()):
            column = tidy(column.cast(pa.string()))
        columns.append(column.cast(pa.float32()) if column.type == pa.float16() else column)
    table = pa.table(columns, distinct(table.column_names))
    return without_filler(Sheet(path, table, lambda row: f"{path}, row {row + 1}"))


def _workbook(path: Path, source: Source, names: Sequence[str]) -> Sheet:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_path(path)
        # A side table may be a workbook of its own, without the log's sheet.
        if source.sheet and source.sheet not in book.sheet_names and len(book.sheet_names) > 1:
            raise UserError(f"{path} has no sheet {source.sheet}. {suggest(source.sheet, book.sheet_names)}")
        pages = {}
        for title in [source.sheet] if source.sheet in book.sheet_names else book.sheet_names:
            page = book.get_sheet_by_name(title)
            check_width(path, page.width)
            if page.start is not None:
                pages[title] = (page.start[0] + 1, page.to_python())
    except (CalamineError, OSError) as error:
        raise UserError(f"{path} cannot be read as a workbook: {error}") from error
    if not pages:
        raise UserError(f"{path} is empty.")
    found = {
        title: find_header([[str(cell).strip() for cell in row] for row in rows[:100]], source)
        for title, (_, rows) in pages.items()
    }
    tables = [title for title in pages if found[title][1] > 1] or list(pages)
    if len(tables) > 1:
        raise UserError(f"{path} has several sheets of data. Set data.sheet to one of: {', '.join(tables)}.")
    title = tables[0]
    first, rows = pages[title]
    start = 0 if names else found[title][0] + 1
    header = list(names) or [_text(cell) or "" for cell in rows[start - 1]]
    columns = [from_objects(cells) for cells in zip_longest(*rows[start:])] or [from_objects([])] * len(
        header
    )
    if len(columns) != len(header):
        raise UserError(f"{path} has {len(columns)} columns, but data.header names {len(header)}.")
    table = pa.table(columns, distinct(header))
    sheet = Sheet(path, table, lambda row: f"{path}, sheet {title}, row {first + start + row}")
    return without_filler(sheet, header)


def read_json(path: Path, source: Source, keep: Sequence[str] = ()) -> Sheet:
    """An object on each line. Arrow's reader is no use: it rounds long ids and refuses 7 beside "7"."""
    lines = read_lines(path, source.encoding)
    _check_nesting(lines)
    tables, names = [], set()
    for start in range(0, len(lines.values), _JSON_BATCH):
        rows = _objects(lines, start)
        columns = {}
        for name, column in _columns(path, rows, keep):
            names.add(name)
            check_width(path, len(names))
            columns[name] = column if column.null_count < len(rows) else pa.nulls(len(rows))
        tables.append(pa.table(columns or {"": pa.nulls(len(rows))}))
    try:
        table = pa.concat_tables(tables, promote_options="default")
    except pa.ArrowTypeError as error:
        raise UserError(
            f"{path}: a key holds lists on some lines and single values on others: {error}"
        ) from error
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
