"""The steps that follow every reader: side tables, and the checks on what was asked for."""

import pyarrow.compute as pc

from recsys.core.errors import UserError, suggest
from recsys.core.source import Source
from recsys.data.log import Log
from recsys.data.readers import side
from recsys.data.readers.locate import given_files, locate
from recsys.data.readers.sheet import plain


def assemble(source: Source) -> Log:
    if source.name == "demo":
        from recsys.data.readers.demo import simulate_shop

        log, files = simulate_shop(), given_files(source)
    else:
        layout, files = locate(source)
        log = layout.read(source, files)
        _compare(log, source.name, layout.published)
    for kind in side.ADDERS:
        if kind in files:
            side.add_table(log, kind, files[kind], source)
    tables = [table for table in (log.context, log.items, log.users) if table is not None]
    known = [*log.used, *log.used.values(), *(name for table in tables for name in table.column_names)]
    for feature in source.features:
        if plain(feature) not in map(plain, known):
            raise UserError(
                f"data.features: there is no column {feature}. {suggest(feature, {*known, *log.ignored})}"
            )
    return log


def _compare(log: Log, name: str, published: dict[str, int]) -> None:
    differences = []
    for what, expected in published.items():
        role = what.removesuffix("s")
        if what == "events" or role in log.events.column_names:
            count = log.events.num_rows if what == "events" else pc.count_distinct(log.events[role]).as_py()
            if count != expected:
                differences.append(f"{count:,} {what} (published: {expected:,})")
    if differences:
        log.notes.append(
            f"This copy of {name} has {', '.join(differences)}, so its figures are not comparable with published ones."
        )
