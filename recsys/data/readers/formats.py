"""A user's table in any of the formats, chosen by the file's ending."""

from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa

from recsys.core.errors import UserError
from recsys.core.source import Source
from recsys.data.readers.delimited import read_delimited
from recsys.data.readers.json_lines import read_json
from recsys.data.readers.sheet import Sheet, check_width, distinct, tidy, without_filler
from recsys.data.readers.workbook import read_workbook


def ending(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read_table(path: Path, source: Source, names: Sequence[str] = (), likely_sheet: str = "") -> Sheet:
    """`names` are for a file without a header."""
    if ending(path) in (".zip", ".7z", ".tar", ".rar"):
        raise UserError(f"{path} is an archive. Unpack it, and name the file inside.")
    if ending(path) in (".parquet", ".pq"):
        sheet = _parquet(path)
    elif ending(path) in (".jsonl", ".ndjson", ".json"):
        sheet = read_json(path, source)
    elif ending(path) in (".xlsx", ".xlsm", ".xls", ".ods"):
        sheet = read_workbook(path, source, names, likely_sheet)
    else:
        sheet = read_delimited(path, source, names)
    if not len(sheet):
        raise UserError(f"{path} has no rows.")
    return sheet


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
