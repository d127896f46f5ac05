"""The layouts of other toolkits: ReChorus folders, RecBole's atomic files and libFM rows."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from recsys.core.source import Source
from recsys.data.log import Log
from recsys.data.readers import side, values
from recsys.data.readers.delimited import read_delimited, read_lines
from recsys.data.readers.events import Files, preset, read_parts, to_log
from recsys.data.readers.sheet import Cells, Kind, Sheet

FRAPPE_FIELDS = ["daytime", "weekday", "isweekend", "homework", "cost", "weather", "country", "city"]


def read_rechorus(source: Source, files: Files) -> Log:
    """Columns that begin c_, i_ or u_ are features, numeric if they end _f; r_ columns are relations."""
    declared: list[str] = []

    def load(path: Path) -> Sheet:
        sheet = read_delimited(path, source)
        names = [name for name in sheet.names if name[:2] in ("c_", "i_", "u_") and name != "i_category"]
        declared.extend(names)
        return replace(sheet, kinds={name: "number" if name.endswith("_f") else "category" for name in names})

    events = read_parts(files, load)
    meta = {key: load(files[key]) for key in ("item_meta", "titles", "user_meta") if key in files}
    source = preset(source, features=list(dict.fromkeys(declared)))
    log = to_log(events, source)
    for key, sheet in meta.items():
        for name in (name for name in sheet.names if name.startswith("r_") and key == "item_meta"):
            heads = sheet.find(["item_id"]) or sheet.lacks("column item_id", "ReChorus's layout needs it.")
            side.add_lists(log, values.ids(sheet[heads], required=True), name[2:], values.lists(sheet[name]))
            log.used[name[2:]] = name
        (side.add_users if key == "user_meta" else side.add_items)(log, sheet, source)
    return log


def read_atomic(source: Source, files: Files) -> Log:
    log = to_log(read_parts(files, lambda path: read_atomic_sheet(path, source)), source)
    if "item" in files:
        side.add_items(log, read_atomic_sheet(files["item"], source), source)
    if "user" in files:
        side.add_users(log, read_atomic_sheet(files["user"], source), source)
    if "kg" in files:
        graph = read_atomic_sheet(files["kg"], source)
        link = read_atomic_sheet(files["link"], source) if "link" in files else None
        side.add_relations(log, _linked(graph, link, log), source)
    return log


def read_atomic_sheet(path: Path, source: Source) -> Sheet:
    """The header gives each column as name:type."""
    sheet = read_delimited(path, source)
    columns, kinds = {}, dict[str, Kind]()
    for header in sheet.names:
        name, _, kind = header.partition(":")
        listed = kind.endswith("_seq") and not name.endswith(("title", "name"))
        columns[name] = values.lists(sheet[header], " ") if listed else sheet.table[header]
        if kind in ("token", "float"):
            kinds[name] = "category" if kind == "token" else "number"
    return replace(sheet, table=pa.table(columns), kinds=kinds)


def _linked(graph: Sheet, link: Sheet | None, log: Log) -> Sheet:
    """Linked entities under their items' ids; the others under a prefix that no item's id has."""

    def column(sheet: Sheet, name: str) -> pa.ChunkedArray:
        found = sheet.find([name]) or sheet.lacks(f"column {name}", "RecBole's layout needs it.")
        return values.ids(sheet[found], required=True)

    ends = {name: column(graph, name) for name in ("head_id", "relation_id", "tail_id")}
    none = pa.chunked_array([], pa.string())
    items, entities = (none, none) if link is None else (column(link, "item_id"), column(link, "entity_id"))
    known = [items, log.events["item"], *([] if log.items is None else [log.items["item"]])]
    prefix = "entity:"
    while any(pc.any(pc.starts_with(ids, prefix)).as_py() for ids in known):
        prefix = "_" + prefix
    # A join, because several items may share one entity.
    table = pa.table(ends | {"row": pa.array(range(len(graph)))})
    for end in ("head_id", "tail_id"):
        table = table.join(pa.table({end: entities, "item": items}), end, use_threads=False)
        named = pc.coalesce(table["item"], pc.binary_join_element_wise(prefix, table[end], ""))
        table = table.drop_columns([end, "item"]).append_column(end, named)
    return replace(graph, table=table.sort_by([(n, "ascending") for n in ("row", *ends)]).select(list(ends)))


def read_libfm(source: Source, files: Files, names: list[str] | None = None) -> Log:
    """Rows of `target index:value ...`, one index for each field: the user, the item, then the context."""
    sheet = read_parts(files, lambda path: read_libfm_sheet(path, source, names or []))
    targets = values.numbers(sheet["target"], source)
    binary = pc.all(pc.is_in(targets, pa.array([-1.0, 0.0, 1.0]))).as_py()
    context = [name for name in sheet.kinds if name not in ("user", "item")]
    return to_log(sheet, preset(source, {"label" if binary else "rating": "target"}, features=context))


def read_frappe(source: Source, files: Files) -> Log:
    return read_libfm(source, files, FRAPPE_FIELDS)


def read_libfm_sheet(
    path: Path, source: Source, context: list[str], numeric: Sequence[str] = (), needs_target: bool = True
) -> Sheet:
    """`numeric` names fields that are known to be numbers, whatever these rows hold."""
    lines = read_lines(path, source.encoding)
    rows = lines.values if needs_target else pc.replace_substring_regex(lines.values, r"^(\d+:)", r"? \1")
    tokens = pc.utf8_split_whitespace(rows)
    lengths = pc.list_value_length(tokens)
    width = max(pc.mode(lengths)[0]["mode"].as_py(), 3)
    lines.refuse(
        pc.not_equal(lengths, width),
        f"does not have {width - 1} index:value pairs: one for each field, the user and item first.",
    )
    names = ["user", "item", *context, *(f"field_{at}" for at in range(len(context) + 3, width))]
    columns, kinds = {"target": pc.list_element(tokens, 0)}, dict[str, Kind]()
    for at, name in enumerate(names[: width - 1], 1):
        cells = Sheet(path, pa.table({name: pc.list_element(tokens, at)}), lines.where)[name]
        pairs = pc.extract_regex(cells.values, r"^(?P<index>\d+):(?P<value>.+)$")
        cells.refuse(pc.is_null(pairs), "is not of the form index:value.")
        index, value = pairs.flatten()
        weighted = pc.not_equal(values.numbers(Cells(value, cells.where), source), 1).fill_null(True)
        if name in numeric or (at > 2 and pc.any(weighted).as_py() and len(pc.unique(index)) == 1):
            columns[name], kinds[name] = value, "number"
        else:
            cells.refuse(weighted, "weights a category. A field is either one index with a value, or has value 1.")
            columns[name], kinds[name] = index, "category"
    return Sheet(path, pa.table(columns), lines.where, kinds)
