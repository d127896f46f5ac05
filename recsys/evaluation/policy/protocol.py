"""The part of a protocol that `eval=policy` adds."""

from typing import Any

from recsys.core.errors import UserError
from recsys.core.settings import EvalSettings
from recsys.data.dataset import Dataset

# Each method's default comes first. Re-ranking has the ranking metrics.
MONITORS = {
    "simulator": ["simulated_reward", "simulated_late_reward", "simulated_ctr", "simulated_visits"],
    "replay": ["snips", "replay"],
}
FORWARD_SPLITS = ("time", "last_days", "given")


def policy_record(options: EvalSettings, dataset: Dataset) -> dict[str, Any]:
    """The method, and those of its settings that decide the figures."""
    policy, has_propensities = options.policy, "propensity" in dataset.events.column_names
    method = policy.method if policy.method != "auto" else "replay" if has_propensities else "simulator"
    split = dataset.facts["protocol"]["split"]["name"]
    if options.valid_cases:
        raise UserError("eval=policy learns as it goes, so it cannot skip cases. Leave out eval.valid_cases.")
    if split == "stream" or (method != "simulator" and split not in FORWARD_SPLITS):
        raise UserError(f"eval=policy ({method}) cannot run on a {split} split. Use data/split=time.")
    if method == "simulator":
        world = policy.world.model_dump()
        return {"method": method, "world": world, "episodes": policy.episodes, "seed": options.seed}
    if "labels" not in dataset.facts["traits"]:
        raise UserError(
            f"eval.policy.method={method} needs a label column (data.columns.label): "
            "an item that was not shown is not a non-click."
        )
    if method == "rerank":
        return policy.model_dump(include={"method", "update_every", "list_gap_minutes"})
    if not has_propensities:
        raise UserError(
            "eval.policy.method=replay needs a propensity column (data.columns.propensity). Use simulator or rerank."
        )
    return {"method": method, "update_every": policy.update_every, "seed": options.seed}


def describe_policy(record: dict[str, Any]) -> str:
    if record["method"] == "replay":
        return "one-step click rate estimated from the rows on which the policy chose the logged item"
    if record["method"] == "rerank":
        return "logged lists re-ranked in time order, each before the policy learns from it; ties lose"
    world = record["world"]
    effects = "with" if world["delayed"] else "without"
    return f"{record['episodes']} simulated episode(s) of {world['days']} days, {effects} delayed effects"
