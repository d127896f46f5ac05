"""Published logs of impressions and clicks."""

from dataclasses import replace

from recsys.core.source import Source
from recsys.data.log import Log
from recsys.data.readers import side
from recsys.data.readers.delimited import read_delimited
from recsys.data.readers.events import PART, Files, preset, read_parts, to_log
from recsys.data.readers.sheet import Kind


def read_criteo(source: Source, files: Files) -> Log:
    kinds: dict[str, Kind] = {f"I{at}": "number" for at in range(1, 14)}
    kinds |= {f"C{at}": "category" for at in range(1, 27)}
    source = preset(source, {"item": "none"}, features=list(kinds), header=["label", *kinds], quotes=False)
    sheet = read_parts(files, lambda path: read_delimited(path, source, source.header))
    return to_log(replace(sheet, kinds=kinds), source)


def read_avazu(source: Source, files: Files) -> Log:
    source = preset(source, {"item": "none", "time": "hour"}, time_format="%y%m%d%H", quotes=False)
    sheet = read_parts(files, lambda path: read_delimited(path, source))
    fields = [name for name in sheet.names if name not in ("id", "click", "hour", PART)]
    return to_log(sheet, preset(source, features=fields, categorical=fields))


def read_open_bandit(source: Source, files: Files) -> Log:
    context = ["position", *(f"user_feature_{at}" for at in range(4))]
    items = [f"item_feature_{at}" for at in range(4)] if "item_context" in files else []
    source = preset(source, features=context + items, categorical=context + items[1:])
    log = to_log(read_parts(files, lambda path: read_delimited(path, source)), source)
    if items:
        side.add_items(log, read_delimited(files["item_context"], source), source)
    return log
