"""The steps that follow every reader: side tables, and the checks on what was asked for."""

import pyarrow as pa
import pyarrow.compute as pc

from recsys.core.errors import UserError, suggest
from recsys.core.source import Source
from recsys.data.log import Log
from recsys.data.readers import images, side, values
from recsys.data.readers.events import feature_names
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
    if source.images:
        images.add_images(log, source)
    if source.anonymous and "user" in log.events.column_names:
        users = values.blanked(log.events["user"].cast(pa.string()), source.anonymous)
        log.events = log.events.set_column(log.events.column_names.index("user"), "user", users)
    if source.events and "event" not in log.used:
        raise UserError(f"{source.name} has no event types. Leave data.events out.")
    _check_features(log, source)
    return log


def _check_features(log: Log, source: Source) -> None:
    roles = {plain(name): role for role, name in log.used.items()}
    for feature in (name for name in source.features if name not in feature_names(log)):
        role = roles.get(plain(feature))
        if role is None:
            mend = suggest(feature, log.ignored) if log.ignored else "Every column has a use already."
            raise UserError(f"data.features: there is no column {feature}. {mend}")
        if role not in ("user", "item", "title", "category"):  # Models receive these anyway.
            raise UserError(f"{feature} is the {role}, so it cannot be in data.features as well. Remove it there.")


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
