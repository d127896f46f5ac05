"""Tables about items, users and relations, joined to a Log by id."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recsys.core.errors import UserError
from recsys.core.source import Source
from recsys.data.log import Log
from recsys.data.readers import values
from recsys.data.readers.events import features
from recsys.data.readers.formats import read_table
from recsys.data.readers.headers import SPELLINGS
from recsys.data.readers.sheet import Cells, Column, Sheet


def add_items(log: Log, sheet: Sheet, source: Source) -> None:
    key = _key(log, sheet, "item")
    columns = {}
    for role, convert in (("title", values.text), ("category", values.lists)):
        if (name := sheet.find(SPELLINGS[role])) and name != key:
            columns[role], log.used[role] = convert(sheet[name]), name
    columns |= features(sheet, log, source, [key, *(log.used[role] for role in columns)])
    log.items = _join(log, log.items, "item", sheet, key, columns)
    _ignore(log, sheet, key)


def add_users(log: Log, sheet: Sheet, source: Source) -> None:
    if "user" not in log.events.column_names:
        raise UserError(f"{sheet.path} describes users, but the log has none. Set data.columns.user.")
    key = _key(log, sheet, "user")
    log.users = _join(log, log.users, "user", sheet, key, features(sheet, log, source, [key]))
    _ignore(log, sheet, key)


def add_vectors(log: Log, sheet: Sheet, source: Source) -> None:
    """An id, and either a column of lists or a column for each dimension."""
    key = _key(log, sheet, "item")
    others = [name for name in sheet.names if name not in (key, "column 1")]  # pandas's unnamed index
    packed = sheet.find(["vector", "embedding", "vectors", "embeddings"]) or (len(others) == 1 and others[0])
    names = [packed] if packed else [n for n in others if values.guess_kind(sheet[n], n, source) == "number"]
    if packed:
        cells = sheet[packed]
        typed = values.is_list(cells.values)
        rows = cells.values if typed else values.lists(cells, r"\s*[|,]\s*|\s+")
        lengths = pc.list_value_length(rows).fill_null(0)
        size = pc.mode(lengths)[0]["mode"].as_py() or 1
        cells.refuse(pc.not_equal(lengths, size), f"does not have {size} numbers, as the other vectors do.")
        flat = _finite(cells.flatten(rows), source)
    elif names:
        size, flat = len(names), np.column_stack([_finite(sheet[name], source) for name in names]).ravel()
    else:
        sheet.lacks("vectors", "Give a column of lists, or a column for each dimension.")
    vectors = pa.chunked_array([pa.FixedSizeListArray.from_arrays(flat, size)])
    log.items = _join(log, log.items, "item", sheet, key, {"vector": vectors})
    log.used["vector"] = packed or f"{names[0]} to {names[-1]}"
    _ignore(log, sheet, key, *names)


def add_relations(log: Log, sheet: Sheet, source: Source) -> None:
    head, relation, tail = (sheet.find(SPELLINGS[role]) for role in ("head", "relation", "tail"))
    if not (head and relation and tail):
        sheet.lacks("head, relation and tail columns", "Give its columns those names.")
    heads, kinds, tails = (values.ids(sheet[name], required=True) for name in (head, relation, tail))
    items = pc.unique(log.events["item"]).cast(pa.string())
    from_items, to_items = (pc.sum(pc.is_in(end, items)).as_py() for end in (heads, tails))
    if not (from_items and to_items):
        log.notes.append(
            f"Of {len(sheet):,} relations, {from_items:,} start and {to_items:,} end at an item of the log. "
            "The other ends count as entities."
        )
    add_triples(log, heads, kinds, tails)
    log.used["relations"] = f"{head}, {relation}, {tail}"
    _ignore(log, sheet, head, relation, tail)


def add_lists(log: Log, heads: Column, relation: str, tails: Column) -> None:
    """A list of related items for each head."""
    flat = pc.list_flatten(tails)
    add_triples(log, heads.take(pc.list_parent_indices(tails)), pa.repeat(relation, len(flat)), flat)


def add_triples(log: Log, head: Column, relation: Column, tail: Column) -> None:
    table = pa.table({"head": head, "relation": relation, "tail": tail})
    log.relations = table if log.relations is None else pa.concat_tables([log.relations, table])


ADDERS = {"items": add_items, "users": add_users, "relations": add_relations, "vectors": add_vectors}


def add_table(log: Log, kind: str, path: Path, source: Source) -> None:
    # The log's separator is no guide: side tables often come from another program.
    ADDERS[kind](
        log, read_table(path, source.model_copy(update={"separator": None, "sheet": None}), likely_sheet=kind), source
    )


def _key(log: Log, sheet: Sheet, role: str) -> str:
    return sheet.find([log.used.get(role, role), *SPELLINGS[role], "id"]) or sheet.lacks(
        f"column of {role} ids", f"Name it {log.used.get(role, role)}, as in the log."
    )


def _ignore(log: Log, sheet: Sheet, *taken: str) -> None:
    known = {*taken, *log.used.values(), *log.ignored}
    log.ignored += [name for name in sheet.names if name not in known]


def _finite(cells: Cells, source: Source) -> np.ndarray:
    array = values.numbers(cells, source).cast(pa.float32()).to_numpy()
    cells.refuse(~np.isfinite(array), "is not a number that a vector can hold. Mend it or remove the row.")
    return array


def _join(
    log: Log, old: pa.Table | None, role: str, sheet: Sheet, key: str, columns: dict[str, Column]
) -> pa.Table | None:
    """`old` with the new columns, and a row for each id of either."""
    if not columns:
        return old
    ids = values.ids(sheet[key], required=True)
    first = pc.index_in(ids, ids).to_numpy()
    repeats = np.flatnonzero(first != np.arange(len(ids)))
    for column in columns.values():
        pairs = zip(column.take(repeats).to_pylist(), column.take(first[repeats]).to_pylist(), strict=True)
        differing = repeats[np.array([a != b for a, b in pairs], bool)]
        sheet[key].refuse(
            np.isin(np.arange(len(ids)), differing), f"was listed before with other values. Keep one row a {role}."
        )
    wanted = pc.unique(log.events[role]).drop_null().cast(pa.string())
    absent = len(wanted) - (pc.sum(pc.is_in(wanted, ids)).as_py() or 0)
    if absent and absent == len(wanted):
        raise UserError(
            f"{sheet.path} has none of the log's {role}s: its ids look like {ids[0].as_py()!r}, "
            f"the log's like {wanted[0].as_py()!r}. Write them in one way."
        )
    if absent:
        log.notes.append(f"{absent:,} of the log's {len(wanted):,} {role}s have no row for {', '.join(columns)}.")
    tables = [table for table in (old, pa.table({role: ids} | columns)) if table is not None]
    everyone = pc.unique(pa.chunked_array([chunk for table in tables for chunk in table[role].chunks]))
    joined: dict[str, Column] = {}
    for table in tables:
        rows = table.take(pc.index_in(everyone, table[role]))
        joined.update(zip(rows.column_names, rows.columns, strict=True))
    return pa.table(joined | {role: everyone})
