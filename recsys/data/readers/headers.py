"""The names under which people keep each kind of column, the likeliest first."""

from collections.abc import Sequence

from recsys.core.source import Source
from recsys.data.readers.sheet import Sheet, plain

HEAD_ROWS = 50


def _ids(nouns: str) -> list[str]:
    return [noun + ending for ending in ("id", "", "no", "number", "code", "key") for noun in nouns.split()]


SPELLINGS = {
    "user": ["userid", "user", "uid", *_ids("user customer visitor reviewer member client account"), "username"],
    "item": [
        *("itemid", "item", "iid", "sku", "asin", "isbn", "stockcode"),
        *_ids("item product movie article track song book video business content news app game artist"),
    ],
    "session": [*_ids("session visit"), "sid", "usersession"],
    "time": [
        *("timestamp", "time", "datetime", "ts", "eventtime", "eventtimestamp", "unixtime", "unixreviewtime"),
        *("timestampms", "createdat", "date", "eventdate", "orderdate", "purchasedate", "invoicedate"),
    ],
    "rating": ["rating", "ratings", "stars", "overall"],
    "label": ["label", "click", "clicked", "isclick"],
    "event": ["event", "eventtype", "eventname", "action", "actiontype", "behavior", "behaviortype", "type"],
    "propensity": ["propensity", "propensityscore", "pscore"],
    "negatives": ["negitems", "negatives"],
    "title": ["title", "name", *(noun + end for noun in ("item", "product", "movie") for end in ("title", "name"))],
    "category": ["category", "categories", "genres", "genre", "icategory", "class", "categoryid"],
    "head": ["head", "headid", "source", "from", "subject", "itemid", "item"],
    "relation": ["relation", "relationid", "relationtype", "predicate", "type"],
    "tail": ["tail", "tailid", "target", "to", "object", "relateditem", "relateditemid"],
}


def find_role(sheet: Sheet, role: str, source: Source) -> str | None:
    """The log's column for a role: the one that was set, or else the likeliest that no setting took."""
    given = source.columns.model_dump(exclude_none=True)
    if role not in given:
        taken = set(map(plain, given.values()))
        return sheet.find(name for name in SPELLINGS[role] if name not in taken)
    if given[role] == "none":
        return None
    return sheet.find([given[role]]) or sheet.lacks(
        f"column {given[role]}", f"Set data.columns.{role} to one of these."
    )


def find_header(rows: Sequence[Sequence[str]], source: Source) -> tuple[int, int]:
    """Which of the first rows is the header, and how many of its names are known. Titles may precede it."""
    given = [*source.columns.model_dump(exclude_none=True).values(), *source.features]
    known = {"id", *map(plain, given)}.union(*SPELLINGS.values())
    top = rows[:HEAD_ROWS]
    counts = [len(known & {plain(cell.partition(":")[0]) for cell in row[:1000]}) for row in top]
    filled = [sum(map(bool, row)) for row in top]
    # A row with a number is data, even if it holds words such as "book".
    worded = [not any(cell[:1].isdigit() for cell in row) for row in top]
    best = max(range(len(top)), key=lambda at: counts[at] * worded[at])
    if counts[best] * worded[best] < 2:
        best = next(at for at in range(len(top)) if 2 * filled[at] > max(filled) or not max(filled))
    return best, counts[best]
