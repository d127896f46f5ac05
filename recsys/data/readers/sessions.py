"""Published logs of sessions, check-ins and plays."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from recsys.core.source import Source
from recsys.data.log import Log
from recsys.data.readers import values
from recsys.data.readers.delimited import read_delimited, read_lines
from recsys.data.readers.events import Files, preset, read_parts, to_log
from recsys.data.readers.sheet import Sheet
from recsys.data.readers.times import times


def read_session_lines(source: Source, files: Files) -> Log:
    """A session on each line. Sessions are numbered from 1 through all the files."""
    count = 0

    def load(path: Path) -> Sheet:
        nonlocal count
        lines = read_lines(path, source.encoding)
        items = pc.utf8_split_whitespace(lines.values)
        sessions = pc.add(pc.list_parent_indices(items), count + 1).cast(pa.string())
        count += len(items)
        cells = lines.flatten(items)
        return Sheet(path, pa.table({"session": sessions, "item": cells.values}), cells.where)

    return to_log(read_parts(files, load), source)


def read_yoochoose(source: Source, files: Files) -> Log:
    # The category belongs to the click, not the item: S marks a special offer.
    source = preset(source, categorical=["category"])
    return to_log(_headless(source, files, ",", ["session", "time", "item", "category"], 3), source)


def read_item_views(source: Source, files: Files) -> Log:
    """Diginetica's raw log: a date, and the milliseconds since the session's first query."""
    source = preset(source, {"time": "eventdate"})
    sheet = read_parts(files, lambda path: read_delimited(path, source))
    if user := sheet.find(["user_id"]):
        sheet = sheet.put(**{user: values.blanked(sheet.table[user], ["NA"])})
    log = to_log(sheet, source)
    if source.columns.time == "eventdate":
        name = sheet.find(["timeframe"]) or sheet.lacks("column timeframe", "Use train-item-views.csv.")
        stamps = pc.add(log.events["time"], times(sheet[name], "ms"))
        log.events = log.events.set_column(log.events.column_names.index("time"), "time", stamps)
        log.used["timeframe"] = name
        log.ignored = [other for other in log.ignored if other != name]
    return log


def read_gowalla(source: Source, files: Files) -> Log:
    sheet = _headless(source, files, "\t", ["user", "time", "latitude", "longitude", "location"], 5)
    return to_log(sheet, preset(source, {"item": "location"}))


def read_lastfm(source: Source, files: Files) -> Log:
    """Items are artists, as in the streaming papers; one without a MusicBrainz id goes by its name."""
    names = ["user", "time", "artist_id", "artist_name", "track_id", "track_name"]
    sheet = _headless(source, files, "\t", names, 4)
    artists = pc.coalesce(sheet.table["artist_id"], sheet.table["artist_name"])
    log = to_log(sheet.put(artist_id=artists), preset(source, {"item": "artist_id"}))
    if log.used["item"] == "artist_id":
        unique = pc.unique(artists)
        log.items = pa.table({"item": unique, "title": sheet.table["artist_name"].take(pc.index_in(unique, artists))})
        log.used["title"] = "artist_name"
        log.ignored = [name for name in log.ignored if name != "artist_name"]
    return log


def _headless(source: Source, files: Files, separator: str, names: list[str], needed: int) -> Sheet:
    """Columns after the first `needed` take no memory unless a setting names them."""
    asked = [*source.features, *source.columns.model_dump().values()]
    keep = {name: pa.string() for at, name in enumerate(names) if at < needed or name in asked}
    if not source.time_format:
        keep["time"] = pa.timestamp("ns", "UTC")
    form = preset(source, separator=separator, quotes=False)
    sheet = read_parts(files, lambda path: read_delimited(path, form, names, keep))
    return sheet.put(**{name: pa.nulls(len(sheet)) for name in names if name not in keep})
