"""`make bench`: a SASRec epoch beside RecTools's, in turns, on the same events, architecture and loss."""

import argparse
import json
import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import median

from measure import measure

ROOT = Path(__file__).resolve().parent.parent
EXPERIMENTS = ("bench_sasrec_ml1m", "bench_sasrec_beauty")
# The peer gets its best conditions: without these, it pages its large temporaries in again at every step.
PEER_ALLOCATOR = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**34)}
# In a process of its own, because a child's peak memory starts from its parent's.
EXPORT = """
import json, sys
from recsys.cli.config import compose
from recsys.data.dataset import load_dataset
settings = compose([f"experiment={sys.argv[1]}"])
load_dataset(settings.data).events.select(["user", "item", "part"]).to_pandas().to_csv(sys.argv[2], index=False)
print(json.dumps(settings.model))
"""

Figures = tuple[float, float, float]


def ours(experiment: str, scratch: Path, *overrides: str) -> Figures:
    folder = tempfile.mkdtemp(dir=scratch)
    settings = [f"experiment={experiment}", "trainer.max_epochs=1", "trainer.gpus=0", "test=false", f"run_dir={folder}"]
    run = measure([sys.executable, ROOT / "train.py", *settings, *overrides])
    result = json.loads(Path(folder, "result.json").read_text())
    return result["history"][0]["seconds"], result["valid"]["ndcg@10"], run.gigabytes


def rectools(events: Path, settings: str) -> Figures:
    command = [ROOT / ".peers/rectools/bin/python", ROOT / "scripts/peers/rectools_sasrec.py", events, settings]
    run = measure(command, **PEER_ALLOCATOR)
    figures = json.loads(run.output.splitlines()[-1])
    return figures["epoch"], figures["ndcg"], run.gigabytes


def compare(experiment: str, rounds: int, scratch: Path) -> None:
    events = scratch / "events.csv"
    settings = measure([sys.executable, "-c", EXPORT, experiment, events]).output
    contenders = {
        "RecTools": partial(rectools, events, settings),
        "recsys": partial(ours, experiment, scratch),
        "recsys, float32": partial(ours, experiment, scratch, "trainer.precision=float32"),
    }
    turns = [{name: run() for name, run in contenders.items()} for _ in range(rounds)]
    medians = {
        name: [median(column) for column in zip(*(turn[name] for turn in turns), strict=True)] for name in contenders
    }
    print(f"\n{experiment}: median of {rounds}; validation NDCG@10 is after this one epoch")
    print(f"{'':16}{'epoch, s':>9}{'speed-up':>10}{'NDCG@10':>9}{'peak GB':>9}")
    for name, (seconds, ndcg, gigabytes) in medians.items():
        print(f"{name:16}{seconds:9.2f}{medians['RecTools'][0] / seconds:9.1f}x{ndcg:9.4f}{gigabytes:9.2f}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiments", nargs="*", default=EXPERIMENTS)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    for name in arguments.experiments:
        with tempfile.TemporaryDirectory() as directory:
            compare(name, arguments.rounds, Path(directory))
