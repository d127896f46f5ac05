"""From a data set's feature columns and `data.fields.*` to the schema's fields."""

from math import prod

import numpy as np

from recsys.core.errors import UserError, suggest
from recsys.core.field_settings import FieldSettings
from recsys.core.fields import CLOCK, Field, Side
from recsys.core.schema import TRAITS, id_fields
from recsys.data.dataset import Dataset

NOT_FEATURES = ("item", "user", "title", "vector")


def fit_fields(dataset: Dataset, training: np.ndarray) -> list[Field]:
    """`training` marks the events that codes may be fitted on. A side table counts through those alone."""
    settings, traits = FieldSettings(**dataset.facts["fields"]), frozenset(dataset.facts["traits"])
    fields = [
        *_side_fields(dataset, "user", training, settings),
        *_side_fields(dataset, "item", training, settings),
        *(
            Field.fit(name, "context", dataset.context[name].filter(training), settings)
            for name in dataset.context.column_names
        ),
    ]
    numeric = [field.name for field in fields if field.edges is not None]
    for name in settings.scaled if settings.scaled != "all" else ():
        if name not in numeric:
            mend = suggest(name, numeric) if numeric else "The data has none."
            raise UserError(f"data.fields.scaled: {name} is not a numeric field. {mend}")
    fields += _request_fields(dataset, settings, {field.name for field in fields})
    ids = id_fields(traits, len(dataset.users), len(dataset.items))
    known = {field.name: field for field in [*ids, *fields]}
    return fields + [_cross(names, known, settings.cross_size) for names in settings.crosses]


def _side_fields(dataset: Dataset, side: Side, training: np.ndarray, settings: FieldSettings) -> list[Field]:
    table = dataset.users if side == "user" else dataset.items
    names = [name for name in table.column_names if name not in NOT_FEATURES]
    if not names:
        return []
    uses = np.bincount(dataset.events[side].to_numpy()[training], minlength=len(table))
    return [Field.fit(name, side, table[name].filter(uses > 0), settings, uses[uses > 0]) for name in names]


def _request_fields(dataset: Dataset, settings: FieldSettings, taken: set[str]) -> list[Field]:
    fields = [Field(name, "time", unnamed=CLOCK[name][1]) for name in dict.fromkeys(settings.time)]
    if settings.history:
        fields.append(Field("history", "history", slots=settings.history, unnamed=len(dataset.items)))
    for field in fields:
        for trait in ["time"] if field.side == "time" else ["items", "history", "order"]:
            if trait not in dataset.facts["traits"]:
                raise UserError(f"data.fields.{field.side} needs {TRAITS[trait]}, which this data lacks.")
        if field.name in taken:
            raise UserError(
                f"data.fields.{field.side} makes a field named {field.name}, and so is a feature column. "
                "Leave one of them out."
            )
    return fields


def _cross(names: list[str], known: dict[str, Field], most: int) -> Field:
    for name in names:
        if name not in known:
            raise UserError(f"data.fields.crosses: there is no field {name}. {suggest(name, known)}")
        if known[name].scaling:
            raise UserError(
                f"data.fields.crosses: {name} is scaled, and only buckets can be crossed. "
                "Remove it from data.fields.scaled."
            )
    size, slots = prod(known[name].size for name in names), prod(known[name].slots for name in names)
    return Field("*".join(names), "cross", slots=slots, unnamed=min(size, most), parts=names)
