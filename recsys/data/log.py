"""What every reader returns: the rows as the files have them, typed but neither filtered nor split."""

from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

TRAIN, VALID, TEST = 0, 1, 2


@dataclass
class Log:
    """Ids are the user's own text, as string or dictionary-encoded string columns.

    A feature column is a string (categorical), a float64 (numeric) or a list of strings (many-valued),
    with null where it is missing.
    """

    events: pa.Table
    """In file order. A column that the data lacks is absent.

    item        never null; absent from labelled rows that name none
    user        null for an anonymous row
    session     null for a row outside any session
    time        int64 nanoseconds since 1970, UTC
    rating      float32
    label       int8, 0 or 1
    part        int8, TRAIN, VALID or TEST, where the files come split
    negatives   list of item ids, the file's own candidates; null on training rows
    propensity  float64, the logging policy's chance of showing the item
    """
    context: pa.Table | None = None
    """Feature columns, a row per event."""
    items: pa.Table | None = None
    """A row per `item`; optionally `title`, `category` (a list of strings), `vector` (a fixed-size list
    of float32) and feature columns. May name items that have no event, and omit items that have."""
    users: pa.Table | None = None
    """A row per `user`, and feature columns."""
    relations: pa.Table | None = None
    """`head`, `relation`, `tail`: the tail is on the head's list. An end that is no item's id is another
    kind of entity."""
    used: dict[str, str] = field(default_factory=dict)
    """Each role or feature, and the file's name for its column."""
    reading: dict[str, Any] = field(default_factory=dict)
    """The settings that read the events, the format's own included, so that new rows can be read alike."""
    ignored: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """Sentences that every run on this data prints and records, such as a count unlike the published one."""
    synthetic: bool = False
