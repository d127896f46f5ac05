"""Rows to score, read as the training log was, but with no need of a label and no guessing of kinds."""

from collections.abc import Mapping
from pathlib import Path

import pyarrow as pa

from recsys.core.errors import UserError
from recsys.core.fields import Field
from recsys.core.source import Source
from recsys.data.readers import values
from recsys.data.readers.events import read_role
from recsys.data.readers.formats import ending, read_table
from recsys.data.readers.headers import find_role
from recsys.data.readers.sheet import Column, Kind, Sheet
from recsys.data.readers.toolkits import read_atomic_sheet, read_libfm_sheet


def read_new_rows(
    path: Path, source: Source, used: Mapping[str, str], roles: Mapping[str, bool], fields: list[Field]
) -> tuple[pa.Table, pa.Table, int]:
    """The roles' columns, the fields' columns, and the number of rows, in the file's order.

    `used` has the training log's name for each column, and `roles` says which roles must be present.
    """
    if not path.is_file():
        raise UserError(f"There is no file {path}.")
    sheet = _sheet(path, source, used, fields)
    found = {}
    for role, required in roles.items():
        # The training log's name comes first, unless the role's column was set anew.
        name = None if getattr(source.columns, role) else sheet.find([used.get(role, role)])
        if name := name or find_role(sheet, role, source):
            found[role] = read_role(role, name, sheet, source)
        elif required:
            sheet.lacks(f"{role} column", f"Name it {used.get(role, role)}, or set data.columns.{role}.")
    context = {field.name: _feature(sheet, field, source) for field in fields}
    return pa.table(found), pa.table(context), len(sheet)


def _feature(sheet: Sheet, field: Field, source: Source) -> Column:
    name = sheet.find([field.name]) or sheet.lacks(
        f"column {field.name}", "The model was trained with it. Add it, blank where it is not known."
    )
    cells = sheet[name]
    kind: Kind = "number" if field.edges is not None else "list" if field.many else "category"
    if values.is_list(cells.values) and not field.many:
        raise UserError(f"{cells.where(0)}: holds lists, but had one value a row in training.")
    return values.feature(cells, field.name, source, kind)


def _sheet(path: Path, source: Source, used: Mapping[str, str], fields: list[Field]) -> Sheet:
    if ending(path) == ".libfm":
        numeric = [field.name for field in fields if field.edges is not None]
        return read_libfm_sheet(path, source, [field.name for field in fields], numeric, needs_target=False)
    if ending(path) == ".inter":
        return read_atomic_sheet(path, source)
    if not source.header:
        return read_table(path, source)
    # The training log had no header. These rows may have one, or its columns, or those without the answer.
    unanswered = [name for name in source.header if name not in (used.get("label"), used.get("rating"))]
    problems = []
    for names in ([], source.header, unanswered):
        try:
            sheet = read_table(path, source, names)
        except UserError as error:
            problems.append(str(error))
        else:
            if names or sheet.find([*source.header, *used]):
                return sheet
    raise UserError("\n".join([f"{path} fits neither a header nor the training log's columns.", *problems]))
