"""Sheets of events to a Log."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recsys.core.errors import UserError, suggest
from recsys.core.source import Source
from recsys.data.log import TEST, TRAIN, VALID, Log
from recsys.data.readers import values
from recsys.data.readers.formats import read_table
from recsys.data.readers.headers import find_role
from recsys.data.readers.sheet import Cells, Column, Sheet, stack
from recsys.data.readers.times import times

Files = Mapping[str, Path]
"""A reader's files by what they hold. The events are `log`, with `valid` and `test` where they come split."""

PARTS = {"log": TRAIN, "valid": VALID, "test": TEST}
ROLES = ("user", "item", "session", "time", "rating", "label", "propensity", "negatives")
READING = {"anonymous", "missing", "header", "time_format", "separator", "decimal", "quotes", "encoding"}
PART = "\0part"
"""The column that says which file a row came from, under a name that no header has."""


def read_file(source: Source, files: Files) -> Log:
    return to_log(read_parts(files, lambda path: read_table(path, source, source.header)), source)


def read_parts(files: Files, read: Callable[[Path], Sheet]) -> Sheet:
    sheets = {part: read(files[key]) for key, part in PARTS.items() if key in files}
    if len(sheets) == 1:
        return sheets[TRAIN]
    return stack([s.put(**{PART: np.full(len(s), part, np.int8)}) for part, s in sheets.items()])


def preset(source: Source, columns: Mapping[str, str] | None = None, **settings: Any) -> Source:
    """With a format's own settings wherever the user chose none."""
    chosen = source.model_dump(exclude_defaults=True)
    chosen["categorical"] = [*settings.get("categorical", []), *source.categorical]
    chosen["columns"] = {**(columns or {}), **chosen.get("columns", {})}
    return Source(**settings | chosen)


def to_log(sheet: Sheet, source: Source) -> Log:
    used = {role: name for role in ROLES if (name := find_role(sheet, role, source))}
    headless = "If the file has no header, name its columns: data.header=[user,item,time]."
    if "item" not in used and not ("label" in used and source.columns.item == "none"):
        clicks = " For labelled rows without items, set it to none." if "label" in used else ""
        sheet.lacks("item column", f"Set data.columns.item to the column of item ids.{clicks} {headless}")
    if not used.keys() & {"user", "session", "label"}:
        sheet.lacks("user or session column", f"Set data.columns.user or data.columns.session. {headless}")
    if source.events:
        sheet, used["event"] = _chosen_events(sheet, source)
    if PART in sheet.names:
        _check_parts(sheet, [name for role, name in used.items() if role != "negatives"])
    log = Log(pa.table({}), used=used, reading=source.model_dump(include=READING, exclude_defaults=True))
    columns = {role: _convert(role, sheet, log, source) for role in ROLES if role in used}
    if PART in sheet.names:
        columns["part"] = sheet.table[PART]
        if "negatives" in columns:
            columns["negatives"] = pc.if_else(pc.equal(columns["part"], TRAIN), None, columns["negatives"])
    log.events = pa.table(columns)
    log.context = pa.table(found) if (found := features(sheet, log, source, used.values())) else None
    log.ignored = [name for name in sheet.names if name not in (*log.used.values(), PART)]
    if not source.events and (name := find_role(sheet, "event", source)) in log.ignored:
        log.notes.append(f"Every row counts as an event, whatever its {name}. data.events=[...] selects some.")
    return log


def features(sheet: Sheet, log: Log, source: Source, taken: Iterable[str]) -> dict[str, Column]:
    """Those of `data.features` that no earlier sheet had, among this one's columns that have no other use."""
    found, taken, earlier = {}, set(taken), feature_names(log)
    for feature in source.features:
        if feature not in earlier and (name := sheet.find([feature])) and name not in taken:
            found[feature] = values.feature(sheet[name], feature, source, sheet.kinds.get(name))
            log.used.setdefault(feature, name)
    return found


def feature_names(log: Log) -> list[str]:
    return [name for table in (log.context, log.items, log.users) if table is not None for name in table.column_names]


def read_role(role: str, name: str, sheet: Sheet, source: Source) -> Column:
    return _convert(role, sheet, Log(pa.table({}), used={role: name}), source)


def _convert(role: str, sheet: Sheet, log: Log, source: Source) -> Column:
    cells = sheet[log.used[role]]
    if role in ("user", "item", "session"):
        return values.ids(cells, required=role == "item")
    if role == "time":
        return times(_with_date(cells, sheet, log), source.time_format)
    if role == "label":
        return values.labels(cells)
    if role == "negatives":
        return values.lists(cells, r"[|,\s]+")
    mend = f"Mend it, or set data.columns.{role}=none."
    column = values.numbers(cells, source, mend)
    cells.refuse(pc.is_null(column), f"is not a {role}. {mend}")
    if role == "rating":
        column = column.cast(pa.float32())
        cells.refuse(pc.is_inf(column), f"is too large for a rating. {mend}")
        return column
    cells.refuse(pc.or_(pc.less_equal(column, 0), pc.greater(column, 1)), f"is not a probability above 0. {mend}")
    return column


def _with_date(cells: Cells, sheet: Sheet, log: Log) -> Cells:
    """Spreadsheets often keep the date and the time of day in two columns."""
    first = values.text(Cells(cells.values[:1], cells.where))
    if not values.matches(first, r"^\d\d?:\d\d")[0].as_py() or not (date := sheet.find(["date", "day"])):
        return cells
    log.used["date"] = date
    return Cells(pc.binary_join_element_wise(values.text(sheet[date]), values.text(cells), " "), cells.where)


def _chosen_events(sheet: Sheet, source: Source) -> tuple[Sheet, str]:
    name = find_role(sheet, "event", source) or sheet.lacks(
        "column of event types", "Set data.columns.event, or leave data.events out."
    )
    kinds = pc.utf8_lower(values.text(sheet[name]))
    present = pc.unique(kinds).drop_null().to_pylist()
    for event in source.events:
        if event.lower() not in present:
            mend = suggest(event, present[:50]) if present else "That column is blank."
            raise UserError(f"data.events: no row of {sheet.path} has {name} {event}. {mend}")
    return sheet.filter(values.among(kinds, [event.lower() for event in source.events])), name


def _check_parts(sheet: Sheet, names: list[str]) -> None:
    """A column that one of the files lacks would otherwise pass for blanks."""
    parts = sheet.table[PART]
    for name in (name for name in names if sheet.table[name].null_count):
        filled = pc.unique(parts.filter(pc.is_valid(sheet.table[name])))
        sheet[name].refuse(
            pc.invert(pc.is_in(parts, filled)), "fills this column of the file. Give the files one header."
        )
