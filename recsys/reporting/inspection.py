"""`recsys inspect`: what the data looks like, and what about it would mislead an experiment."""

from datetime import UTC, datetime

import numpy as np
import pandas as pd

from recsys.data.leaks import leak_warnings
from recsys.data.log import TEST, TRAIN, VALID
from recsys.data.module import DataModule
from recsys.evaluation.protocol import MOST_REPEATS, Protocol, describe
from recsys.evaluation.statistics import count_parts
from recsys.reporting.tables import aligned
from recsys.reporting.terminal import data_lines

PERIODS, BAR_WIDTH = 12, 40
NOTABLE_SHARE = 0.01


def inspection(name: str, data: DataModule, protocol: Protocol) -> str:
    facts, counts = data.dataset.facts, count_parts(data)
    events = data.dataset.events.to_pandas()
    positives = events[events["label"] == 1] if "label" in events else events
    lines = [*data_lines(name, facts, counts), f"Protocol {protocol.record['id']}: {describe(protocol.record)}."]
    lines += ["", *_shape(events, positives, facts["protocol"]["history"], data.schema.n_items)]
    if "time" in events:
        lines += ["", "Activity over time (UTC):", _activity(events["time"].to_numpy())]
    found = [
        *_order_warnings(positives, data, facts["protocol"]["history"]),
        *_share_warnings(facts, counts, protocol),
        *leak_warnings(data.train, protocol.is_ranking),
    ]
    lines += ["", *facts["notes"], *(f"Warning: {text}" for text in found)]
    return "\n".join(lines if found else [*lines, "No protocol warnings."])


def _shape(events: pd.DataFrame, positives: pd.DataFrame, history: str, n_items: int) -> list[str]:
    if positives.empty:
        return ["No row is a positive."]
    lengths, counts = positives["owner"].value_counts(), positives["item"].value_counts()
    pairs = len(positives.drop_duplicates(["owner", "item"]))
    levels = {"min": 0, "25%": 0.25, "median": 0.5, "75%": 0.75, "99%": 0.99, "max": 1}
    rows: list[list] = [["", "mean", *levels]]
    for label, values in ((f"History length, per {history}", lengths), ("Events per item", counts)):
        rows.append([label, f"{values.mean():,.1f}", *(f"{values.quantile(q):,.0f}" for q in levels.values())])
    head = ", ".join(
        f"the top {share:.0%} of items hold {counts.iloc[: max(round(share * n_items), 1)].sum() / len(positives):.0%}"
        for share in (0.01, 0.2)
    )
    lines = [
        f"Sparsity: {1 - pairs / (len(lengths) * n_items):.4%} of {history}-item pairs have no event.",
        aligned(rows),
        f"Long tail: {head} of the events; {n_items - (counts >= 5).sum():,} items have under 5.",
    ]
    if "label" in events:
        lines.append(f"Labels: {len(positives) / len(events):.1%} of the rows are positive.")
    if "rating" in events:
        rating = events["rating"]
        lines.append(f"Ratings: {rating.min():g} to {rating.max():g}, mean {rating.mean():.2f}.")
    return lines


def _activity(times: np.ndarray) -> str:
    seconds = times // 10**9
    sizes, edges = np.histogram(seconds, PERIODS)
    starts = [f"{datetime.fromtimestamp(edge, UTC):%Y-%m-%d %H:%M}" for edge in edges[:-1]]
    bars = ["#" * round(BAR_WIDTH * size / sizes.max()) for size in sizes]
    return aligned([[start, bar, f"{size:,}"] for start, bar, size in zip(starts, bars, sizes, strict=True)], 2)


def _order_warnings(positives: pd.DataFrame, data: DataModule, history: str) -> list[str]:
    if "time" not in positives:
        return ["there is no time column, so the order of events is the order of the file's rows."]
    found = []
    ordered = positives.sort_values("owner", kind="stable")
    before = ordered.shift(1, fill_value=-1)
    is_test = ordered["part"] == TEST
    tied = is_test & (ordered["owner"] == before["owner"]) & (ordered["time"] == before["time"])
    after_valid = tied & (before["part"] == VALID)
    if tied.sum() > NOTABLE_SHARE * is_test.sum() and "order" in data.schema.traits:
        text = (
            f"{tied.sum() / is_test.sum():.0%} of test events have the same timestamp as the {history}'s event before"
        )
        if after_valid.sum() == tied.sum():
            text = (
                f"{tied.sum() / is_test.sum():.0%} of {history}s have their validation and test events on one timestamp"
            )
        text += f". The order of such ties is the file's, not the {history}'s."
        # Ids compare as numbers do where they are numbers: by length, then by text.
        ids = data.schema.items["item"].to_pandas()
        place = np.argsort(np.lexsort([ids.to_numpy(), ids.str.len()]))
        rising = (place[ordered["item"][tied]] > place[before["item"][tied]]).mean()
        if tied.sum() >= 30 and not 0.2 < rising < 0.8:
            text += f" In {rising:.0%} of them the test item has the higher id, which a model could exploit."
        found.append(text)
    train, test = (positives["time"][positives["part"] == part] for part in (TRAIN, TEST))
    if len(train) and len(test) and (train > test.min()).mean() > NOTABLE_SHARE:
        found.append(
            f"{(train > test.min()).mean():.0%} of training events are later than the first test event, and "
            f"{(test < train.max()).mean():.0%} of test events come before the last training event. "
            "Models learn from the future; data/split=time prevents that."
        )
    return found


def _share_warnings(facts: dict, counts: dict[str, int], protocol: Protocol) -> list[str]:
    found = []
    if facts["repeat_share"] >= MOST_REPEATS:
        effect = (
            "excluding seen items makes each a miss"
            if protocol.exclude_seen
            else "seen items stay among the candidates"
        )
        found.append(f"{facts['repeat_share']:.1%} of training events repeat an item of their history; {effect}.")
    if facts["duplicate_rows"]:
        found.append(
            f"{facts['duplicate_rows']:,} rows are exact duplicates, so a held-out event may also be a training event. "
            "data.filter.duplicates=exact drops them."
        )
    tested = counts["test_events"] + counts["test_events_dropped"]
    for key, text in {
        "test_events_dropped": "are on items that are new in the test period, and are dropped",
        "test_events_on_cold_items": "are on cold items, which have no training event",
        "test_events_of_cold_users": "are by cold users, for whom a model that needs the user falls back on popularity",
    }.items():
        if counts.get(key, 0) > NOTABLE_SHARE * tested:
            found.append(f"{counts[key] / tested:.1%} of test events {text}.")
    return found
