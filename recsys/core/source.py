"""The `data.*` settings that say where a log is and how to read it."""

from recsys.core.options import Options


class Columns(Options):
    """Header names, needed only where they are unusual."""

    user: str | None = None
    item: str | None = None
    time: str | None = None
    session: str | None = None
    rating: str | None = None
    label: str | None = None
    event: str | None = None


class Source(Options):
    name: str = "file"
    path: str | None = None
    valid_path: str | None = None
    test_path: str | None = None
    items: str | None = None
    users: str | None = None
    relations: str | None = None
    vectors: str | None = None
    columns: Columns = Columns()
    events: list[str] = []
    anonymous: list[str] = []
    features: list[str] = []
