"""Tables for the terminal and for CSV, in which users' text stays text."""

from collections.abc import Iterable, Sequence
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

# A spreadsheet runs a cell that starts with one of these.
FORMULA = r"^([=+\-@\t\r])"
# Ids such as -7, -abc or @ann cannot call anything, and must still join with the user's own files.
ID_FORMULA = r"(?s)^(=|[+\-@\t\r].*[(|!])"


def aligned(rows: Sequence[Sequence[object]], text_columns: int = 1) -> str:
    """Columns of text to the left, then columns of figures to the right."""
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join(
            cell.ljust(width) if index < text_columns else cell.rjust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in cells
    )


def write_csv(tables: Iterable[pa.Table], file: BinaryIO, id_columns: Sequence[str] = ("user", "item")) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    for index, table in enumerate(tables):
        columns = {
            name: pc.replace_substring_regex(column, ID_FORMULA if name in id_columns else FORMULA, r"'\1")
            if pa.types.is_string(column.type) or pa.types.is_large_string(column.type)
            else column
            for name, column in zip(table.column_names, table.columns, strict=True)
        }
        pa.table(columns).to_pandas().to_csv(file, index=False, header=index == 0)
