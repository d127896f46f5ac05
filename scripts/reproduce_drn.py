"""`make reproduce-drn`: long-run reward in the simulator, with and without delayed effects.

Each seed draws its own weights and its own world. All rows meet the same worlds, so differences are paired.
"""

import argparse
import sys
from collections import defaultdict
from collections.abc import Sequence

from recsys.core.runtime import tune_runtime

SEEDS = 5
COMMON = "data=demo eval=policy eval.policy.episodes=1 tuned=none trainer.gpus=0 trainer.progress_bar=false"
WORLDS = {"With delayed effects": True, "Without delayed effects": False}
# The models' defaults were chosen on validation worlds with delayed effects.
ROWS = {
    "random": "model=random",
    "greedy": "model=greedy",
    "linucb": "model=linucb",
    "drn": "model=drn",
    "drn, no future reward": "model=drn model.gamma=0",
    "drn, no activeness": "model=drn model.beta=0",
    "drn, no exploration": "model=drn model.explore=false",
    "drn, gamma 0.9": "model=drn model.gamma=0.9",
}
DETAILS = {"late_reward": "late reward", "ctr": "CTR", "visits": "visits", "bait_share": "bait share"}

Figures = dict[str, float]


def measure(row: str, seed: int, worlds: Sequence[bool], test: bool) -> list[Figures]:
    """Pre-train once, and then run an episode in each world."""
    from recsys.cli.config import compose
    from recsys.data.log import TEST, VALID
    from recsys.data.module import DataModule
    from recsys.evaluation.choice import build_evaluator
    from recsys.evaluation.protocol import settle_protocol
    from recsys.evaluation.scorer import Scorer
    from recsys.training.devices import place
    from recsys.training.fit import Fit
    from recsys.training.run import settle

    settings, dataset, _ = settle(compose(f"{COMMON} {row} seed={seed} eval.seed={seed}".split()))
    data = DataModule(dataset)
    scorer = Scorer(row, Fit(settings, data, place(settings.trainer)).run(), data.train.support)
    variants = [settings.updated({"eval.policy.world.delayed": delayed}) for delayed in worlds]
    return [
        build_evaluator(data, TEST if test else VALID, settle_protocol(variant, dataset)).evaluate(scorer).metrics
        for variant in variants
    ]


def table(runs: dict[str, list[Figures]]) -> str:
    from recsys.evaluation.policy.estimators import mean_and_margin
    from recsys.reporting.tables import aligned

    rewards = {label: [run["simulated_reward"] for run in seeds] for label, seeds in runs.items()}
    rows = [["", "reward", "less drn's", *DETAILS.values()]]
    for label, seeds in runs.items():
        gaps = [ours - drn for ours, drn in zip(rewards[label], rewards["drn"], strict=True)]
        gap = "" if label == "drn" else "{:+.3f} ± {:.3f}".format(*mean_and_margin(gaps))
        details = (f"{sum(run[f'simulated_{name}'] for run in seeds) / len(seeds):.3f}" for name in DETAILS)
        rows.append([label, "{:.3f} ± {:.3f}".format(*mean_and_margin(rewards[label])), gap, *details])
    return aligned(rows)


def reproduce(test: bool) -> None:
    runs: dict[str, dict[str, list[Figures]]] = {title: defaultdict(list) for title in WORLDS}
    for label, row in ROWS.items():
        print(f"Running {label}", file=sys.stderr, flush=True)
        for seed in range(SEEDS):
            for title, figures in zip(WORLDS, measure(row, seed, list(WORLDS.values()), test), strict=True):
                runs[title][label].append(figures)
    print(
        f"Simulated clicks per user per day in {'test' if test else 'validation'} worlds: "
        f"means of {SEEDS} seeds, with 95% intervals."
    )
    for title in WORLDS:
        print(f"\n{title}\n{table(runs[title])}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--valid", action="store_true", help="use the validation worlds")
    tune_runtime()
    reproduce(test=not parser.parse_args().valid)
