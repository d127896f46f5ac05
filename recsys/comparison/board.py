"""One protocol's leaderboard: a row of figures for each model, and warnings on what makes it unfair."""

from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Any

import pandas as pd

from recsys.comparison.significance import Sample, case_values, holm, interval, paired_p, sample_of
from recsys.comparison.study import Entry, Group
from recsys.core.errors import UserError
from recsys.evaluation.protocol import describe
from recsys.models.registry import model_class, model_file
from recsys.training.folder import CASES

LEVEL = 0.05
SIMPLE_BASELINES = "one such as pop, itemcf, markov, lr or mf"


@dataclass(frozen=True)
class Board:
    group: Group
    rows: list[dict[str, Any]]
    """Best first. A metric's name holds its mean over the seeds' tests, and NAME_std their deviation."""
    metrics: list[str]
    """Those that tables show, the one that orders the rows first."""
    cases: dict[str, pd.DataFrame]
    """Each model's cases, with their `value` averaged over the seeds."""
    warnings: list[str]

    @property
    def title(self) -> str:
        first = self.group.first
        return f"{first['data']}{' (synthetic)' * first['synthetic']}, protocol {first['protocol']['id']}"

    @property
    def sentence(self) -> str:
        return describe(self.group.first["protocol"])


def build_board(group: Group) -> Board:
    rows, samples, cases = [_row(group, entry) for entry in group.entries], {}, {}
    for entry, row in zip(group.entries, rows, strict=True):
        tables = [run.folder / CASES for run in entry.runs]
        seeds = [case_values(pd.read_parquet(path), group.metric) if path.exists() else None for path in tables]
        if usable := [values for values in seeds if values is not None]:
            samples[entry.model] = sample = sample_of(usable)
            cases[entry.model] = usable[0].assign(
                value=sum(values["value"].to_numpy() for values in usable) / len(usable)
            )
            # Folds and chunks are averaged in the result, and pooled here.
            shift = row[group.metric] - sample.by_seed.mean()
            row["ci_low"], row["ci_high"] = (bound + shift for bound in interval(sample))
    # One seed cannot tell a trained model's merit from its luck.
    testable = [row["model"] for row in rows if row["seeds"] > 1 or not row["parameters"]]
    _test_against_best(rows, {model: sample for model, sample in samples.items() if model in testable})
    return Board(group, rows, _shown_metrics(group), cases, _warnings(group))


def differences(first: Group, second: Group) -> str:
    """What separates two protocols, in words."""
    ours, theirs = (_flat(group.first["protocol"]) for group in (first, second))
    # A setting that only one of them has follows from another difference, unless it is a filter.
    keys = [key for key in ours | theirs if (key in ours and key in theirs) or key.startswith("filters")]
    found = [
        f"{key} is {theirs.get(key, 'off')}, not {ours.get(key, 'off')}"
        for key in keys
        if key not in ("id", "data") and ours.get(key) != theirs.get(key)
    ]
    if first.first["data"] != second.first["data"]:
        found.insert(0, f"the data is {second.first['data']}, not {first.first['data']}")
    return "; ".join(found) or "the events themselves, or a setting that only one of them has"


def _flat(record: dict[str, Any]) -> dict[str, Any]:
    nested = {
        f"{key} {inner}": item
        for key, value in record.items()
        if isinstance(value, dict)
        for inner, item in value.items()
    }
    plain = {key: value for key, value in record.items() if not isinstance(value, dict)}
    return {key.removesuffix(" name"): value for key, value in (plain | nested).items()}


def _row(group: Group, entry: Entry) -> dict[str, Any]:
    first = entry.runs[0].result
    row = {"protocol": first["protocol"]["id"], "data": first["data"], "model": entry.model, "seeds": len(entry.runs)}
    row |= {"metric": group.metric, "valid": fmean(entry.values("valid", group.metric))}
    for metric in first["test"]:
        values = entry.values("test", metric)
        row |= {metric: fmean(values), f"{metric}_std": stdev(values) if len(values) > 1 else None}
    seconds = [sum(run.result["seconds"].get(phase, 0) for phase in ("train", "refit", "update")) for run in entry.runs]
    return row | {
        "ci_low": None,
        "ci_high": None,
        "p_holm": None,
        "trials": entry.trials,
        "train_seconds": fmean(seconds),
        "parameters": first["parameters"],
        "refit": str(first["refit"]).lower(),
        "side_information": ", ".join(first["side_information"]),
        "synthetic": first["synthetic"],
        "run": str(entry.runs[0].folder),
    }


def _test_against_best(rows: list[dict[str, Any]], samples: dict[str, Sample]) -> None:
    best, rivals = samples.get(rows[0]["model"]), [row for row in rows[1:] if row["model"] in samples]
    if best and rivals:
        if any(len(samples[row["model"]].sizes) != len(best.sizes) for row in rivals):
            raise UserError(f"Runs of protocol {rows[0]['protocol']} have different cases. Was a cases.parquet edited?")
        for row, p in zip(rivals, holm([paired_p(best, samples[row["model"]]) for row in rivals]), strict=True):
            row["p_holm"] = p


def _shown_metrics(group: Group) -> list[str]:
    _, at, cutoff = group.metric.partition("@")
    names = ["recall" if group.first["protocol"].get("targets") == "set" else "hr", "ndcg", "mrr"]
    tested = [metric for entry in group.entries for metric in entry.runs[0].result["test"]]
    others = [f"{name}@{cutoff}" for name in names] if at else tested
    return list(dict.fromkeys([group.metric, *(metric for metric in others if metric in tested)]))[:4]


def _warnings(group: Group) -> list[str]:
    kinds = {entry.model: model_class(entry.name) for entry in group.entries if model_file(entry.name)}
    most, found = max(entry.trials for entry in group.entries), []
    tunable = [entry for entry in group.entries if entry.model not in kinds or kinds[entry.model].search]
    if behind := [f"{entry.model} ({entry.trials})" for entry in tunable if entry.trials < most]:
        found.append(f"Some models were tuned less than a rival's {most} trials: {', '.join(behind)}.")
    for entry in group.entries:
        if not entry.values("test", group.metric):
            found.append(f"{entry.model}'s best settings on validation have no tested run. Run them with test=true.")
    single = [entry.model for entry in group.entries if len(entry.runs) == 1 and entry.runs[0].result["parameters"]]
    if single:
        found.append(f"One seed only for {', '.join(single)}: no paired test, and intervals leave out the seed's luck.")
    if not any(kind.is_baseline for kind in kinds.values()):
        found.append(f"No simple baseline is present. Add {SIMPLE_BASELINES}.")
    if len({entry.runs[0].result["refit"] is True for entry in group.entries}) > 1:
        found.append("Only some models were refitted on validation data before the test, which favours them.")
    return found + [note for note in group.first["notes"] if "published" in note]
