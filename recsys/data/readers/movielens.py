"""GroupLens's MovieLens files, and the copy that SASRec was published with."""

import pyarrow.compute as pc

from recsys.core.source import Source
from recsys.data.log import Log
from recsys.data.readers import side, toolkits, values
from recsys.data.readers.delimited import read_delimited
from recsys.data.readers.events import Files, preset, read_file
from recsys.data.readers.formats import ending, read_table

GENRES = [
    *("unknown", "Action", "Adventure", "Animation", "Children's", "Comedy", "Crime", "Documentary", "Drama"),
    *("Fantasy", "Film-Noir", "Horror", "Musical", "Mystery", "Romance", "Sci-Fi", "Thriller", "War", "Western"),
]
PEOPLE = ["age", "gender", "occupation", "zip_code"]


def read_100k(source: Source, files: Files) -> Log:
    source = preset(source, features=PEOPLE if "people" in files else [])
    log = _ratings(source, files)
    form = Source(separator="|", encoding="latin-1", quotes=False)
    if "movies" in files:
        names = ["movie_id", "title", "release_date", "video_release_date", "url", *GENRES]
        sheet = read_delimited(files["movies"], form, names)
        flagged = [pc.if_else(pc.equal(sheet.table[genre], "1"), genre, "") for genre in GENRES]
        genres = pc.binary_join_element_wise(*flagged, "|")
        side.add_items(log, sheet.put(genres=genres), source)
        log.ignored = [name for name in log.ignored if name not in GENRES]
    if "people" in files:
        side.add_users(log, read_delimited(files["people"], form, ["user_id", *PEOPLE]), source)
    return log


def read_1m(source: Source, files: Files) -> Log:
    # Here an age is a bracket's code, and so is an occupation.
    source = preset(source, features=PEOPLE if "people" in files else [], categorical=PEOPLE)
    log = _ratings(source, files)
    form = Source(separator="::", encoding="latin-1", quotes=False)
    if "movies" in files:
        side.add_items(log, read_delimited(files["movies"], form, ["movie_id", "title", "genres"]), source)
    if "people" in files:
        names = ["user_id", "gender", "age", "occupation", "zip_code"]
        side.add_users(log, read_delimited(files["people"], form, names), source)
    return log


def read_latest(source: Source, files: Files) -> Log:
    log = read_file(source, files)
    if "movies" in files:
        sheet = read_table(files["movies"], source)
        if name := sheet.find(["genres"]):
            sheet = sheet.put(**{name: values.blanked(sheet.table[name], ["(no genres listed)"])})
        side.add_items(log, sheet, source)
    return log


def read_100k_atomic(source: Source, files: Files) -> Log:
    return toolkits.read_atomic(preset(source, features=PEOPLE if "user" in files else []), files)


def read_sasrec(source: Source, files: Files) -> Log:
    return read_file(preset(source, header=["user", "item"]), files)


def _ratings(source: Source, files: Files) -> Log:
    headed = ending(files["log"]) in (".csv", ".tsv", ".parquet")
    return read_file(preset(source, header=[] if headed else ["user_id", "movie_id", "rating", "timestamp"]), files)
