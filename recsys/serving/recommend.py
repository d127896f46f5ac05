"""Recommendations from a saved model, in the user's own ids."""

import json
import warnings
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import torch
from torch import Tensor

from recsys.core.errors import UnknownIdWarning, UserError
from recsys.core.query import Query, Timeline
from recsys.core.ragged import offsets_of, spans
from recsys.data.readers import parse_time
from recsys.evaluation.scorer import Scorer, best_items
from recsys.serving.store import SavedModel, load_model

if TYPE_CHECKING:
    import pandas as pd

REQUESTS_AT_ONCE = 4096
Time = str | int | float | date


class Run:
    """A run's folder. It can stand wherever a path can, and loads its model on first use."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder).expanduser().absolute()

    def __fspath__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        return f"Run({str(self.folder)!r})"

    @cached_property
    def result(self) -> dict[str, Any]:
        return json.loads((self.folder / "result.json").read_text(encoding="utf-8"))

    @cached_property
    def saved(self) -> SavedModel:
        return load_model(self.folder)

    def recommend(
        self,
        users: Iterable[object] | None = None,
        histories: Iterable[Sequence[object]] | None = None,
        k: int = 10,
        at: Time | None = None,
        allow: Iterable[object] | None = None,
        deny: Iterable[object] | None = None,
    ) -> "pd.DataFrame":
        """Columns user, item, rank, score, source, and title if known. With no users or histories: all users.

        A history lists items, oldest first, each as an id, as (id, time) or as "id@time".
        """
        return pa.concat_tables(self.batches(users, histories, k, at, allow, deny)).to_pandas()

    def batches(
        self,
        users: Iterable[object] | None = None,
        histories: Iterable[Sequence[object]] | None = None,
        k: int = 10,
        at: Time | None = None,
        allow: Iterable[object] | None = None,
        deny: Iterable[object] | None = None,
    ) -> Iterator[pa.Table]:
        """`recommend` as a stream of Arrow tables, in bounded memory."""
        if k < 1:
            raise UserError(f"k={k}: ask for at least one item.")
        now = self.saved.manifest["end_time"] if at is None else self._time(at)
        barred = torch.full((self.saved.model.schema.n_items,), allow is not None)
        for names, value in ((allow, False), (deny, True)):
            if names is not None:
                barred[[number for number in self._numbers(_texts(names), "item") if number >= 0]] = value
        requests = [] if histories is None else [self._visitors(list(histories), now, at is None)]
        if users is not None or histories is None:
            requests.insert(0, self.known(None if users is None else _texts(users), now))
        for names, query in requests:
            for start in range(0, max(len(query), 1), REQUESTS_AT_ONCE):
                rows = slice(start, start + REQUESTS_AT_ONCE)
                yield self._table(names[rows], query[rows], k, barred.nonzero()[:, 0])

    def predict(self, rows: "str | Path | pd.DataFrame", **reading: Any) -> "pd.DataFrame":
        """A click probability or a rating for each row of a file or DataFrame, in its order.

        `reading` replaces the run's `data.*` settings for reading, as in `time_format="dayfirst"`.
        """
        from recsys.serving.predict import predict

        found = predict(self.saved, rows, reading).to_pandas()
        return found.set_axis(rows.index) if isinstance(rows, type(found)) else found

    def known(self, users: list[str] | None, now: int) -> tuple[pa.Array, Query]:
        """Requests from these users, or from all, each with the whole history. An unknown one has none."""
        saved = self.saved
        users = list(self._index["user"]) if users is None else users
        profile = torch.tensor(self._numbers(users, "user"), dtype=torch.int64)
        start, end = saved.timeline.offsets[profile.clamp(min=0)], saved.timeline.offsets[profile + 1]
        user = profile.clamp(min=0) * ("users" in saved.model.schema.traits)
        timeline = saved.timeline
        if now < saved.manifest["end_time"]:
            row, slot = spans(start, end)
            end = start + torch.bincount(row[timeline.times[slot] <= now], minlength=len(start))
        return pa.array(users, pa.string()), self._query(user, torch.full_like(user, now), timeline, start, end)

    def _visitors(self, histories: list[Sequence[object]], now: int, may_be_later: bool) -> tuple[pa.Array, Query]:
        events, lengths, times = [], [], []
        for history in histories:
            if isinstance(history, str) or not isinstance(history, Iterable):
                raise UserError(f"Each history is a list of items: histories=[[{history!r}, ...]].")
            names, stated = zip(*map(self._event, history), strict=True) if len(history) else ((), ())
            latest = max((time for time in stated if time is not None), default=now)
            if latest > now and not may_be_later:
                raise UserError("A history has an event after the request's time. Move `at` later.")
            times.append(max(latest, now))
            # An event without a time keeps its place: it takes the next one's time, or the request's.
            timed: list[tuple[int, int]] = []
            for number, time in zip(self._numbers(list(names), "item")[::-1], stated[::-1], strict=True):
                timed.append((number, time if time is not None else timed[-1][1] if timed else times[-1]))
            known = sorted((event for event in timed[::-1] if event[0] >= 0), key=lambda event: event[1])
            events += known
            lengths.append(len(known))
        items, moments = torch.tensor(events, dtype=torch.int64).view(-1, 2).T
        offsets = offsets_of(items.new_tensor(lengths))
        nobody, timeline = items.new_zeros(len(lengths)), Timeline(items, moments, offsets)
        labels = pa.array([f"visitor-{number + 1}" for number in range(len(lengths))], pa.string())
        return labels, self._query(nobody, items.new_tensor(times), timeline, offsets[:-1], offsets[1:])

    def _event(self, entry: object) -> tuple[str, int | None]:
        if isinstance(entry, tuple | list):
            return str(entry[0]), self._time(entry[1])
        item, _, time = str(entry).rpartition("@")
        is_timed = str(entry) not in self._index["item"] and item in self._index["item"]
        return (item, self._time(time)) if is_timed else (str(entry), None)

    def _time(self, typed: object) -> int:
        return parse_time(str(typed), self.saved.manifest["reading"].get("time_format"))

    def _query(self, user: Tensor, time: Tensor, timeline: Timeline, start: Tensor, end: Tensor) -> Query:
        slots = sum(field.slots for field in self.saved.model.schema.fields_of("context"))
        return Query(user, time, torch.zeros(len(user), slots, dtype=torch.int32), timeline, start, end)

    def _table(self, names: pa.Array, query: Query, k: int, barred: Tensor) -> pa.Table:
        saved, catalogue = self.saved, self.saved.model.schema.items
        scorer = Scorer(saved.name, saved.model, saved.support)
        k = min(k, len(catalogue))
        values, items = torch.empty(len(query), k), torch.empty(len(query), k, dtype=torch.int64)
        with saved.model.scoring():
            for rows, scores in scorer.blocks(query, None) if len(query) else ():
                scores.index_fill_(1, barred, -torch.inf)
                if saved.manifest["exclude_seen"]:
                    scores[query[rows].seen()] = -torch.inf
                values[rows], items[rows] = best_items(scores, k)
        request, place = (items >= 0).nonzero(as_tuple=True)
        chosen = items[request, place].numpy()
        columns = {
            "user": names.take(request.numpy()),
            "item": catalogue["item"].take(chosen),
            "rank": place.numpy() + 1,
            "score": values[request, place].numpy(),
            "source": pa.array(["popularity", "model"]).take(scorer.answers(query)[request].int().numpy()),
        }
        if "title" in catalogue.column_names:
            columns["title"] = catalogue["title"].take(chosen)
        return pa.table(columns)

    def _numbers(self, names: list[str], kind: str) -> list[int]:
        """-1, and one warning, for ids that are not known."""
        numbers = [self._index[kind].get(name, -1) for name in names]
        unknown = [name for name, number in zip(names, numbers, strict=True) if number < 0]
        if unknown:
            listed = ", ".join(map(repr, unknown[:10])) + (f" and {len(unknown) - 10:,} more" * (len(unknown) > 10))
            outcome = "popular items stand in" if kind == "user" else "left out"
            warnings.warn(f"Unknown {kind} {listed}: {outcome}.", UnknownIdWarning, stacklevel=2)
        return numbers

    @cached_property
    def _index(self) -> dict[str, dict[str, int]]:
        columns = {"user": self.saved.profiles, "item": self.saved.model.schema.items["item"]}
        return {
            kind: {name: number for number, name in enumerate(column.to_pylist()) if name is not None}
            for kind, column in columns.items()
        }


def _texts(ids: Iterable[object]) -> list[str]:
    return [str(ids)] if isinstance(ids, str) or not isinstance(ids, Iterable) else [str(name) for name in ids]
