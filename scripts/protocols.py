"""`make reproduce-protocols`: five models at their defaults under eight protocols, to show how their order moves."""

import sys
from contextlib import redirect_stdout
from itertools import product

import recsys
from recsys.core.runtime import tune_runtime
from recsys.reporting.tables import aligned

DATA, METRIC = "ml-latest-small", "ndcg@10"
MODELS = ("pop", "itemcf", "bpr", "gru4rec", "sasrec")
FILTERS = {"none": [], "10-core": ["data.filter.min_item_events=10", "data.filter.min_user_events=10"]}
COMMON = ["tuned=none", "trainer.patience=5", "eval.valid_cases=1000", "sweep_dir=runs/reproduce-protocols"]


def main() -> None:
    rows = [["split", "filter", "ranking", *MODELS]]
    for split, kept in product(("leave_one_out", "time"), FILTERS):
        with redirect_stdout(sys.stderr):
            runs = [recsys.train(model, DATA, [f"data/split={split}", *FILTERS[kept], *COMMON]) for model in MODELS]
        # The same weights meet both kinds of candidates, so that only the evaluation differs.
        tests = {
            "full": [run.result for run in runs],
            "sampled": [recsys.evaluate(run, ["eval=sampled"]) for run in runs],
        }
        for ranking, results in tests.items():
            values = [result["test"][METRIC] for result in results]
            places = [1 + sum(other > value for other in values) for value in values]
            rows.append(
                [split, kept, ranking, *(f"{value:.4f} ({place})" for value, place in zip(values, places, strict=True))]
            )
    print(f"\nTest {METRIC} on {DATA}, one seed, and each model's place.\n{aligned(rows, text_columns=3)}")


if __name__ == "__main__":
    tune_runtime()
    main()
