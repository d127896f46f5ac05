"""`make reproduce-error-rate`: how often the paired test tells a model from itself under other seeds."""

import sys
from contextlib import redirect_stdout
from dataclasses import replace

import numpy as np
import pandas as pd

import recsys
from recsys.comparison.significance import case_values, paired_p, sample_of
from recsys.core.runtime import tune_runtime

SEEDS, PAIRS, METRIC = 40, 2000, "ndcg@10"
COMMON = ["logger=csv", "trainer.patience=3", "sweep_dir=runs/reproduce-error-rate"]


def main() -> None:
    with redirect_stdout(sys.stderr):
        runs = [recsys.train("bpr", "demo", [*COMMON, f"seed={seed}"]) for seed in range(SEEDS)]
    cases = [case_values(pd.read_parquet(run.folder / "cases.parquet"), METRIC) for run in runs]
    every, random = sample_of([values for values in cases if values is not None]), np.random.default_rng(0)
    print(f"\nBPR on the synthetic demo shop, {METRIC}: {PAIRS:,} draws of two disjoint sets from {SEEDS} seeds.")
    for size in (1, 3, 5):
        draws = (random.permutation(SEEDS)[: 2 * size].reshape(2, size) for _ in range(PAIRS))
        rate = np.mean(
            [paired_p(*(replace(every, totals=every.totals[side]) for side in draw)) < 0.05 for draw in draws]
        )
        print(f"{size} against {size} seeds: p < 0.05 in {rate:.1%}")


if __name__ == "__main__":
    tune_runtime()
    main()
