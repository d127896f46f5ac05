"""Small logs and models for tests."""

import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import torch

from recsys.core.query import Query, Timeline
from recsys.core.settings import Settings
from recsys.data.log import TEST, TRAIN, Log
from recsys.data.module import DataModule
from recsys.data.prepare import prepare
from recsys.evaluation.evaluator import Evaluator
from recsys.evaluation.protocol import settle_protocol
from recsys.evaluation.scorer import Scorer
from recsys.models.base import Recommender
from recsys.models.registry import build_model

SECOND = 10**9
DAY = 86_400 * SECOND
TYPES = {"time": pa.int64(), "rating": pa.float32(), "label": pa.int8(), "part": pa.int8()}


def make_log(side=None, **columns):
    """Ids may be given as a string of one-letter ids."""
    table = {name: pa.array(list(values), TYPES.get(name)) for name, values in columns.items()}
    return Log(pa.table(table), **{name: pa.table(values) for name, values in (side or {}).items()})


def histories(*sequences, owner="user", side=None, **columns):
    """A log with one owner for each string of items."""
    owners = [f"u{index:03}" for index, items in enumerate(sequences) for _ in items]
    return make_log(side, **{owner: owners}, item=[item for items in sequences for item in items], **columns)


def settings_with(**changes):
    """`data__split__name="time"` stands for data.split.name=time."""
    return Settings().updated({key.replace("__", "."): value for key, value in changes.items()})


def module(log, **changes):
    return DataModule(prepare(log, settings_with(**changes).data))


def all_training(log, **changes):
    """A module in which every event is a training event."""
    count = len(log.events)
    events = pa.concat_tables([log.events, log.events.slice(count - 1), log.events.slice(count - 1)])
    log.events = events.append_column("part", pa.array([TRAIN] * count + [1, 2], pa.int8()))
    return module(log, **changes)


def fitted(name, data, **arguments):
    torch.manual_seed(0)
    model = build_model({"name": name, **arguments}, data.schema)
    model.prepare(data.train)
    return model.eval()


def number(data, items):
    known = data.schema.items["item"].to_pylist()
    return torch.tensor([known.index(item) for item in items], dtype=torch.int64)


def ids(data, numbers):
    return "".join(data.schema.items["item"].take(np.asarray(numbers)).to_pylist())


def request(data, items="", days=None, at=0.0, user=1):
    """One query with this history, whose events are on these days."""
    times = (torch.tensor(days or [0] * len(items), dtype=torch.float64) * DAY).long()
    timeline = Timeline(number(data, items), times, torch.tensor([0, len(items)]))
    bounds = torch.tensor([0]), torch.tensor([len(items)])
    return Query(torch.tensor([user]), torch.tensor([int(at * DAY)]), torch.zeros(1, 0).int(), timeline, *bounds)


def scores(model, data, *arguments, **options):
    """One request's scores, by item id."""
    with model.scoring():
        values = model.score(request(data, *arguments, **options))[0]
    return dict(zip(data.schema.items["item"].to_pylist(), values.tolist(), strict=True))


class Fixed(Recommender):
    """Scores by a function of (query, candidates)."""

    needs = frozenset()

    def __init__(self, schema, rule):
        super().__init__(schema)
        self.rule = rule

    def score(self, query, items=None):
        candidates = self.catalogue(items).expand(len(query), -1)
        return self.rule(query, candidates).float()


def evaluator(data, part=TEST, **changes):
    return Evaluator(data, part, settle_protocol(settings_with(**changes), data.dataset))


def evaluate(data, rule, lists=False, **changes):
    scorer = Scorer("fixed", Fixed(data.schema, rule), data.train.support)
    return evaluator(data, **changes).evaluate(scorer, lists)


def write_shop(path, users=60):
    """A small CSV log in which each user walks round a ring of twenty items."""
    random = np.random.default_rng(0)
    rows = ["user,item,timestamp,rating"]
    for user in range(users):
        items = (random.integers(20) + np.cumsum(random.integers(1, 3, 8))) % 20
        rows += [
            f"u{user},i{item},{1_700_000_000 + 40_000 * step + user},{1 + item % 5}" for step, item in enumerate(items)
        ]
    path.write_text("\n".join(rows) + "\n")
    return path


def read_result(folder):
    return json.loads((Path(folder) / "result.json").read_text())


def figures(folder):
    """All that a run found, without its timings."""
    result = read_result(folder)
    history = [{key: value for key, value in entry.items() if key != "seconds"} for entry in result["history"]]
    weights = (Path(folder) / "model" / "weights.safetensors").read_bytes()
    return result["valid"], result["test"], result["best_epoch"], history, weights
