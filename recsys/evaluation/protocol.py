"""The evaluation settings with every `auto` settled, and their record."""

import json
from dataclasses import dataclass
from typing import Any

import xxhash

from recsys.core.errors import UserError, suggest
from recsys.core.settings import EvalSettings, Settings
from recsys.data.dataset import Dataset
from recsys.evaluation.policy.protocol import MONITORS, describe_policy, policy_record

MOST_REPEATS = 0.01
RANKING_MODES = ("full", "sampled", "given")
RANK_METRICS = ("hr", "recall", "precision", "ndcg", "mrr", "map")
POOLED_METRICS = ("pooled_precision", "pooled_recall")
LIST_METRICS = ("coverage", "popularity", "gini", "diversity")
LOWER_IS_BETTER = ("logloss", "rmse", "mae")


@dataclass(frozen=True)
class Protocol:
    mode: str
    targets: str
    exclude_seen: bool
    cutoffs: list[int]
    monitor: str
    options: EvalSettings
    record: dict[str, Any]
    """What result.json keeps. Its `id` hashes all the rest."""

    @property
    def is_ranking(self) -> bool:
        return self.mode in RANKING_MODES

    @property
    def groups_targets(self) -> bool:
        """Whether a case is all of a history's held-out items. A file's own negatives belong to single events."""
        return self.targets == "set" and self.mode in ("full", "sampled")

    def merit(self, metrics: dict[str, float]) -> float:
        """The monitored metric, signed so that more is better."""
        if self.monitor not in metrics:
            raise UserError(f"eval.monitor={self.monitor} cannot be had here. {suggest('', metrics)}")
        return -metrics[self.monitor] if self.monitor in LOWER_IS_BETTER else metrics[self.monitor]


def settle_protocol(settings: Settings, dataset: Dataset) -> Protocol:
    options, facts = settings.eval, dataset.facts
    mode = _mode(settings, dataset)
    ordered = "order" in facts["traits"]
    if options.targets == "next" and not ordered:
        raise UserError("eval.targets=next needs a split that keeps the order of events. Use eval.targets=set.")
    targets = options.targets if options.targets != "auto" else "next" if ordered else "set"
    if targets == "set" and facts["admitted_items"]:
        raise UserError("A stream is tested event by event. Use eval.targets=next.")
    if options.top_items and mode != "full":
        raise UserError("eval.top_items narrows full ranking. Use it with eval=full.")
    exclude_seen = facts["repeat_share"] < MOST_REPEATS if options.exclude_seen == "auto" else options.exclude_seen
    record = {"data": facts["id"], **facts["protocol"], "eval": mode, "targets": targets, "request_time": "target"}
    if mode in RANKING_MODES:
        record |= {"exclude_seen": exclude_seen, "ties": "lose", "top_items": options.top_items}
    if mode == "sampled":
        record |= {"negatives": options.negatives, "sampler": options.sampler, "eval_seed": options.seed}
    if mode == "policy":
        record["policy"] = policy_record(options, dataset)
    if options.valid_cases:
        record |= {"valid_cases": options.valid_cases, "eval_seed": options.seed}
    record = {"id": xxhash.xxh3_64_hexdigest(json.dumps(record, sort_keys=True).encode()), **record}
    monitor = _monitor(options.monitor, mode, record["policy"]["method"] if mode == "policy" else mode)
    return Protocol(mode, targets, exclude_seen, list(dict.fromkeys(options.k)), monitor, options, record)


def describe(record: dict[str, Any]) -> str:
    """A protocol in a sentence."""
    split = record["split"]
    details = ", ".join(f"{key}={value}" for key, value in split.items() if key != "name" and value is not None)
    filters = {key: record[key] for key in ("positive_from", "min_rating") if record.get(key) is not None}
    filtered = ", ".join(f"{key}={value}" for key, value in (filters | record["filters"]).items())
    parts = [
        f"filtered by {filtered}" if filtered else "unfiltered",
        f"{split['name']} split" + (f" ({details})" if details else ""),
        f"{record['history']} histories",
    ]
    if record["eval"] == "policy":
        return "; ".join([*parts, describe_policy(record["policy"])])
    if record["eval"] not in RANKING_MODES:
        return "; ".join([*parts, f"each held-out row's {'click' if record['eval'] == 'ctr' else 'rating'} predicted"])
    rivals = {
        "full": f"the {record['top_items']:,} most popular items" if record["top_items"] else "all items",
        "sampled": f"{record.get('negatives')} {record.get('sampler')} samples (seed {record.get('eval_seed')})",
        "given": "the file's own negatives",
    }[record["eval"]]
    cases = (
        "each held-out event"
        if record["targets"] == "next" or record["eval"] == "given"
        else f"each {record['history']}'s held-out items"
    )
    seen = "excluded" if record["exclude_seen"] else "allowed"
    return "; ".join([*parts, f"{cases} ranked against {rivals}", f"seen items {seen}", "ties lose"])


def _mode(settings: Settings, dataset: Dataset) -> str:
    traits, has_negatives = dataset.facts["traits"], dataset.negatives.num_columns > 0
    mode = settings.eval.mode if settings.eval.mode != "auto" else settings.data.default_eval
    if mode == "auto":
        return "given" if has_negatives else "ctr" if "labels" in traits else "full"
    present, what = {
        "given": (has_negatives, "the file's own negatives, under data/split=given"),
        "ctr": ("labels" in traits, "a label column (data.columns.label)"),
        "rating": ("ratings" in traits, "a rating column (data.columns.rating)"),
    }.get(mode, ("items" in traits, "an item column (data.columns.item)"))
    if not present:
        raise UserError(f"eval={mode} needs {what}, which this data lacks. Choose another eval.")
    return mode


def _monitor(asked: str | None, mode: str, method: str) -> str:
    if known := {"ctr": ["auc", "gauc", "logloss"], "rating": ["rmse", "mae"], **MONITORS}.get(method):
        if asked and asked.lower() not in known:
            raise UserError(f"eval.monitor={asked} is no metric of eval={mode}. {suggest(asked, known)}")
        return (asked or known[0]).lower()
    name, _, cutoff = (asked or "ndcg@10").lower().partition("@")
    if name not in RANK_METRICS or not cutoff.isdecimal() or not int(cutoff):
        raise UserError(f"eval.monitor={asked} must be one of {', '.join(RANK_METRICS)} with a cut-off, as in ndcg@10.")
    return f"{name}@{int(cutoff)}"
