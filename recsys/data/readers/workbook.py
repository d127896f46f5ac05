"""Spreadsheet workbooks."""

import re
import zipfile
from collections.abc import Sequence
from functools import reduce
from pathlib import Path
from typing import Any

import pyarrow as pa

from recsys.core.errors import UserError, suggest
from recsys.core.source import Source
from recsys.data.readers.headers import HEAD_ROWS, find_header
from recsys.data.readers.sheet import Sheet, check_width, distinct, from_objects, plain, without_filler

MAX_CELLS = 50_000_000


def read_workbook(path: Path, source: Source, names: Sequence[str], likely_sheet: str) -> Sheet:
    pages = _pages(path, source.sheet, likely_sheet)
    found = {
        title: find_header([[str(cell).strip() for cell in row] for row in rows[:HEAD_ROWS]], source)
        for title, (_, rows) in pages.items()
    }
    titles = [title for title in pages if found[title][1] > 1] or list(pages)
    if len(titles) > 1:
        mend = f"Name the right one {likely_sheet}" if likely_sheet else "Set data.sheet to one"
        raise UserError(f"{path} has several sheets of data: {', '.join(titles)}. {mend}.")
    title = titles[0]
    first, rows = pages[title]
    start = 0 if names else found[title][0] + 1
    header = list(names) or [name or "" for name in from_objects(rows[start - 1]).to_pylist()]
    if len(header) != len(rows[0]):
        raise UserError(f"{path} has {len(rows[0])} columns, but data.header names {len(header)}.")
    columns = [from_objects([row[at] for row in rows[start:]]) for at in range(len(header))]
    sheet = Sheet(
        path, pa.table(columns, distinct(header)), lambda row: f"{path}, sheet {title}, row {first + start + row}"
    )
    return without_filler(sheet, header)


def _pages(path: Path, chosen: str | None, likely: str) -> dict[str, tuple[int, list[list[Any]]]]:
    """The sheets that may hold the table: the number of each one's first row, and its rows."""
    from python_calamine import CalamineError, CalamineWorkbook

    pages = {}
    try:
        _check_size(path)
        with CalamineWorkbook.from_path(path) as book:
            titles = [title for title in book.sheet_names if plain(title) == plain(chosen or likely)]
            if chosen and not titles:
                raise UserError(f"data.sheet: {path} has no sheet {chosen}. {suggest(chosen, book.sheet_names)}")
            for title in titles or book.sheet_names:
                page = book.get_sheet_by_name(title, load_merged_cells=path.suffix.lower() != ".ods")
                check_width(path, page.width)
                if page.start is not None:
                    pages[title] = (page.start[0] + 1, _rows(page))
    except (CalamineError, OSError, zipfile.BadZipFile) as error:
        raise UserError(f"{path} cannot be read as a workbook: {error}") from error
    if not pages:
        raise UserError(f"{path} is empty.")
    return pages


def _rows(page: Any) -> list[list[Any]]:
    """A cell merged down a column, such as one user beside all their items, holds for each of its rows."""
    rows, (top, left) = page.to_python(), page.start
    for (first, column), (last, last_column) in page.merged_cell_ranges or []:
        if column == last_column and first >= top and 0 <= column - left < page.width:
            block = rows[first - top : last - top + 1]
            for row in block[1:]:
                if any(cell != "" for cell in row):
                    row[column - left] = block[0][column - left]
    return rows


def _check_size(path: Path) -> None:
    """calamine holds a sheet as a full rectangle, so one stray cell far away would exhaust the memory."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        for name in (name for name in archive.namelist() if name.startswith("xl/worksheets/")):
            with archive.open(name) as part:
                corner = re.search(rb'dimension ref="\w+:([A-Z]+)(\d+)"', part.read(4096))
            column, row = (corner[1].decode(), int(corner[2])) if corner else ("", 0)
            if row * reduce(lambda number, letter: 26 * number + ord(letter) - 64, column, 0) > MAX_CELLS:
                raise UserError(
                    f"{path} reaches cell {column}{row}, past the limit of {MAX_CELLS:,} cells. "
                    "Delete the unused rows and columns, or save it as CSV."
                )
