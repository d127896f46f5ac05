"""Click probabilities or ratings for new rows."""

import os
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from uuid import uuid4

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor

from recsys.core.errors import UnknownIdWarning, UserError
from recsys.core.fields import encode_fields, to_tensor
from recsys.core.query import Query, Timeline
from recsys.core.settings import check
from recsys.core.source import Source
from recsys.data.new_rows import read_new_rows
from recsys.data.readers import store_frame
from recsys.evaluation.scorer import Scorer
from recsys.serving.store import SavedModel

# An unknown item gets the mean prediction of this many, spread evenly from the least to the most popular.
STAND_INS = 32


def predict(saved: SavedModel, rows: "str | os.PathLike | pd.DataFrame", reading: Mapping[str, Any]) -> pa.Table:
    if saved.model.output == "score":
        raise UserError(
            f"{saved.name} ranks items, and its scores are neither probabilities nor ratings. "
            "Use `recsys recommend`, or train a click-through or rating model."
        )
    if isinstance(rows, str | os.PathLike):
        return _predict_file(saved, Path(rows).expanduser(), reading)
    # The readers skip a row that is all blank, so each gets a number. The odd name makes the file ours alone.
    path = store_frame(rows.assign(**{f"row {uuid4().hex}": range(len(rows))}))
    try:
        return _predict_file(saved, path, reading)
    except UserError as error:
        raise UserError(str(error).replace(str(path), "The DataFrame")) from None
    finally:
        path.unlink()


def _predict_file(saved: SavedModel, path: Path, reading: Mapping[str, Any]) -> pa.Table:
    schema, manifest = saved.model.schema, saved.manifest
    owner, fields = "user" if "users" in schema.traits else "session", schema.fields_of("context")
    roles = {owner: owner == "user"} if "history" in schema.traits else {}
    roles |= {"item": True} if "items" in schema.traits else {}
    roles |= {"time": bool(schema.fields_of("time"))} if "time" in schema.traits else {}
    source = check(Source, manifest.get("reading", {}) | dict(reading), "data.")
    events, context, count = read_new_rows(path, source, manifest["columns"], roles, fields)

    def column(role: str) -> pa.ChunkedArray | None:
        return events[role] if role in events.column_names else None

    profile = _numbers(column(owner), saved.profiles, count, owner, "scored with no history", source.anonymous)
    start, end = saved.timeline.offsets[profile.clamp(min=0)], saved.timeline.offsets[profile + 1]
    time = torch.full((count,), manifest["end_time"])
    if column("time") is not None:
        time = to_tensor(events["time"])
        end = _first_from(saved.timeline, start, end, time)
    user = profile.clamp(min=0) * (owner == "user")
    query = Query(user, time, encode_fields(fields, context, count), saved.timeline, start, end)
    item = torch.zeros_like(user)
    if "item" in roles:
        item = _numbers(events["item"], schema.items["item"], count, "item", "scored as an average item", [])
    named = {role: events[role] for role in (owner, "item") if column(role) is not None}
    predictions = _predictions(saved, query, item).numpy()
    return pa.table({"row": torch.arange(1, count + 1).numpy(), **named, "prediction": predictions})


def _numbers(
    ids: pa.ChunkedArray | None, known: pa.ChunkedArray, count: int, kind: str, outcome: str, nobody: list[str]
) -> Tensor:
    """-1 for a blank id, and with a warning for one that is not known."""
    if ids is None:
        return torch.full((count,), -1)
    numbers = pc.index_in(ids, known.combine_chunks(), skip_nulls=True)
    unknown = ids.filter(numbers.is_null()).drop_null()
    unknown = unknown.filter(pc.invert(pc.is_in(unknown, pa.array(nobody, pa.string()))))
    if len(unknown):
        where = f"in {len(unknown):,} of {count:,} rows, such as {unknown[0].as_py()!r}"
        warnings.warn(f"Unknown {kind} {where}: {outcome}.", UnknownIdWarning, stacklevel=2)
    return to_tensor(numbers.fill_null(-1))


def _first_from(timeline: Timeline, start: Tensor, end: Tensor, time: Tensor) -> Tensor:
    """In each history, the first slot that is not before the time: a binary search for all rows at once."""
    while (searching := start < end).any():
        middle = (start + end) // 2
        earlier = searching & (timeline.times[middle * searching] < time)
        start, end = torch.where(earlier, middle + 1, start), torch.where(earlier, end, middle)
    return start


def _predictions(saved: SavedModel, query: Query, item: Tensor) -> Tensor:
    scorer, result = Scorer(saved.name, saved.model, saved.support), torch.empty(len(query))
    by_popularity = saved.support.popularity.argsort(stable=True)
    count = min(STAND_INS, len(by_popularity))
    stand_ins = by_popularity[torch.linspace(0, len(by_popularity) - 1, count).round().long()]
    with saved.model.scoring():
        for rows, items in ((item >= 0, item[:, None]), (item < 0, stand_ins.expand(len(item), -1))):
            if rows.any():
                blocks = (scores for _, scores in scorer.blocks(query[rows], items[rows], fall_back=False))
                is_click = saved.model.output == "logit"
                result[rows] = torch.cat([(part.sigmoid() if is_click else part).mean(1) for part in blocks])
    return result
