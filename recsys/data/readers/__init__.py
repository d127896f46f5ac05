"""Files to a Log. The readers are imported on first use, because Arrow's are slow to load."""

from pathlib import Path
from typing import TYPE_CHECKING

from recsys.core.source import Source

if TYPE_CHECKING:
    import pandas as pd

    from recsys.data.log import Log


def files(source: Source) -> list[Path]:
    """Every file whose bytes affect `read(source)`. Downloads them first where needed."""
    from recsys.data.readers.locate import given_files, locate, pictures

    found = given_files(source) if source.name == "demo" else locate(source)[1]
    return [*found.values(), *pictures(source).values()]


def read(source: Source) -> "Log":
    from recsys.data.readers.assemble import assemble

    return assemble(source)


def store_frame(frame: "pd.DataFrame") -> Path:
    """Write a DataFrame where `data=file` can read it, under a name that depends on its content alone."""
    from recsys.data.readers.frames import store

    return store(frame)


def parse_time(text: str, time_format: str | None = None) -> int:
    """One typed time as nanoseconds since 1970. An ISO date is understood whatever the log's format."""
    from recsys.data.readers.times import one_time

    return one_time(text, time_format)
