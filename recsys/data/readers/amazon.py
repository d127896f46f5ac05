"""The 2014 Amazon review and metadata dumps."""

import ast
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from recsys.core.errors import UserError
from recsys.core.source import Source
from recsys.data.log import Log
from recsys.data.readers import side, values
from recsys.data.readers.delimited import read_lines
from recsys.data.readers.events import Files, read_parts, to_log
from recsys.data.readers.json_lines import read_json
from recsys.data.readers.sheet import Sheet, from_objects

RELATIONS = {"complement": "also_bought", "substitute": "also_viewed"}


def read_amazon(source: Source, files: Files) -> Log:
    keep = ["reviewerID", "asin", "overall", "unixReviewTime"]
    log = to_log(read_parts(files, lambda path: read_json(path, source, keep)), source)
    if "meta" in files:
        items = pc.unique(log.events["item"])
        sheet = _metadata(files["meta"], items)
        for relation, name in RELATIONS.items():
            related = sheet.table[name].cast(pa.list_(pa.string()))
            tails = pc.list_flatten(related)
            reviewed = values.regroup(related, pc.if_else(pc.is_in(tails, items), tails, None))
            side.add_lists(log, sheet.table["asin"], relation, reviewed)
            log.used[relation] = name
        side.add_items(log, sheet, source)
    return log


def _metadata(path: Path, items: pa.Array) -> Sheet:
    """Lines are Python literals, which are slow to parse, so only the reviewed items' lines are."""
    lines = read_lines(path)
    asins = pc.struct_field(pc.extract_regex(lines.values, r"""['"]asin['"]: *['"](?P<id>[^'"]+)"""), "id")
    lines.refuse(pc.is_null(asins), "names no asin. Use the 2014 metadata file.")
    sheet = Sheet(path, pa.table({"line": lines.values}), lines.where).filter(pc.is_in(asins, items))
    if not len(sheet):
        raise UserError(f"{path} describes none of the reviewed items. Use the same category's metadata.")
    rows = []
    for row, line in enumerate(sheet.table["line"].to_pylist()):
        try:
            rows.append(_product(ast.literal_eval(line)))
        except (ValueError, SyntaxError, TypeError, AttributeError, LookupError, RecursionError) as error:
            raise UserError(f"{sheet.where(row)}: not a product's record. Fetch the file again.") from error
    table = pa.table({name: from_objects([row[name] for row in rows]) for name in rows[0]})
    return Sheet(path, table, sheet.where)


def _product(record: dict[str, Any]) -> dict[str, Any]:
    # The first level is the whole data set's, so the second is the category, as in ReChorus.
    category = (record.get("categories") or [[]])[0][1:2]
    related = {name: record.get("related", {}).get(name, []) for name in RELATIONS.values()}
    return {name: record.get(name) for name in ("asin", "title", "brand", "price")} | {"categories": category} | related
