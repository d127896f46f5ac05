"""The `data.*` settings that say where a log is and how to read it."""

from typing import Literal

from recsys.core.options import Options


class Columns(Options):
    """Header names, needed only where they are unusual. `none` leaves a recognised column out."""

    user: str | None = None
    item: str | None = None
    time: str | None = None
    session: str | None = None
    rating: str | None = None
    label: str | None = None
    event: str | None = None
    propensity: str | None = None


class Source(Options):
    name: str = "file"
    path: str | None = None
    valid_path: str | None = None
    test_path: str | None = None
    items: str | None = None
    users: str | None = None
    relations: str | None = None
    vectors: str | None = None
    images: str | None = None
    """A folder of pictures named by item id, which `image_model` turns into the items' vectors."""
    image_model: str = "microsoft/resnet-50"
    columns: Columns = Columns()
    events: list[str] = []
    anonymous: list[str] = []
    features: list[str] = []
    categorical: list[str] = []
    """Features whose numbers are codes, not amounts."""
    missing: list[str] = []
    """Marks of a missing feature value, besides the usual ones."""
    header: list[str] = []
    """Column names for a log that has none."""
    time_format: str | None = None
    """s, ms, us, ns, excel, dayfirst, monthfirst or a strptime pattern."""
    separator: str | None = None
    """The text between fields, or comma, semicolon, tab, pipe or space."""
    decimal: Literal["point", "comma"] | None = None
    quotes: bool = True
    """False where a quotation mark is ordinary text."""
    encoding: str = "utf-8"
    sheet: str | None = None
