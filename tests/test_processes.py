"""What needs real processes: ranks, machines, signals, full disks, launchers and the installed wheel."""

import contextlib
import json
import os
import resource
import signal
import socket
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import pandas as pd
import psutil
import pytest
import torch
from safetensors.torch import load_file

import recsys
from recsys.models.registry import builtin_models, model_class
from tests.helpers import figures, read_result

ROOT = Path(__file__).parent.parent
DEMO = ["data=demo", "logger=csv", "trainer.gpus=0"]
# Its epochs wait for a file, so that a signal lands in a known epoch however fast the machine is.
WAITING_MODEL = """
import os, time
from pathlib import Path
from recsys.models.sequential.sasrec import SASRec

class Waiting(SASRec):
    steps = 0

    def loss(self, batch):
        self.steps += 1
        if self.steps == 2 * len(self.stage.view) + 2 and Path("hold").exists():
            if Path("hold").read_text() == "fail" and os.environ["RANK"] == "1":
                raise RuntimeError("rank 1 breaks")
            Path("held").touch()
            time.sleep(60)
        return super().loss(batch)
"""
WAITING = ["model=waiting", "model.blocks=1", "model.negatives=32", *DEMO, "trainer.max_epochs=4"]


def start(*arguments, env=None, **options):
    command = [sys.executable, ROOT / "train.py", *arguments]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, env=os.environ | (env or {}), **pipes, **options)


def finish(process, code=0):
    errors = process.communicate(timeout=240)[1]
    assert process.returncode == code, errors
    return errors


def wait_until(condition):
    deadline = time.monotonic() + 240
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture
def held(in_tmp):
    """Starts a run and returns it in the middle of its third epoch."""
    Path("waiting.py").write_text(WAITING_MODEL)

    def run(*arguments):
        Path("hold").touch()
        process = start(*WAITING, *arguments, "run_dir=run")
        wait_until(lambda: Path("held").exists() or process.poll() is not None)
        Path("hold").unlink()
        return process

    return run


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda number: number.name)
def test_a_signalled_run_resumes_to_the_unbroken_runs_figures(held, command, number):
    process = held()
    assert "Another run is working" in command("train", "resume=run", fails=True)
    process.send_signal(number)
    errors = finish(process, -number if number == signal.SIGKILL else 128 + number)
    assert not Path("run/result.json").exists()
    assert "resume=run" in command("train", *WAITING, "run_dir=run", fails=True)
    if number != signal.SIGKILL:
        assert "resume=run" in errors and "Traceback" not in errors
        command("train", *WAITING, "trainer.max_epochs=2", "run_dir=two")
        assert json.loads(command("evaluate", "run"))["test"] == read_result("two")["test"]
    command("train", "resume=run")
    command("train", *WAITING, "run_dir=whole")
    assert figures("run") == figures("whole")


def test_a_full_disk_stops_the_run_and_loses_nothing(command):
    arguments = ["model=bpr", *DEMO, "trainer.max_epochs=3"]
    command("train", *arguments, "run_dir=whole")
    limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))  # noqa: E731
    errors = finish(start(*arguments, "run_dir=run", preexec_fn=limit), 2)
    assert "resume=run" in errors and "Traceback" not in errors
    assert not list(Path("run").glob("*checkpoint*"))
    command("train", "resume=run")
    assert figures("run") == figures("whole")


def test_two_ranks_in_a_multirun_count_each_case_once(command):
    # Chunks of cases go to the ranks in turn, so the test part must fill more than one.
    split = ["data.split.test_fraction=0.5", "trainer.max_epochs=2", "trainer.batch_size=32"]
    command("train", "-m", "model=gru4rec,sasrec", "trainer=ddp_cpu", *split, "sweep_dir=study")
    folders = [path.parent for path in Path("study").glob("*/result.json")]
    assert len(folders) == 2
    for folder in folders:
        result, alone = read_result(folder), recsys.evaluate(folder)
        assert result["environment"]["ranks"] == 2 and len(list(folder.glob("wandb/offline-run-*"))) == 1
        assert len(pd.read_parquet(folder / "cases.parquet")) == alone["counts"]["test_cases"] > 4096
        assert result["test"] == alone["test"]
        assert result["test"]["ndcg@10"] > result["baseline"]["test"]["ndcg@10"]


EVERY_MODEL = """
import sys, torch
from torch import distributed
from recsys.training.contract import Contract
from recsys.training.devices import Placement
from recsys.training.fit import Fit

distributed.init_process_group("gloo")
rank, weights = distributed.get_rank(), {}
for name in sys.argv[1:]:
    contract = Contract(name)
    model = Fit(contract.settings, contract.data, Placement(False, 2, rank), plans=[[1.0]] * 9).run()
    assert not any(p.grad is not None and p.grad.is_sparse for p in model.parameters()), "NCCL would refuse"
    weights[name] = model.state_dict()
torch.save(weights, f"rank{rank}.pt")
distributed.barrier()
"""


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(probe.getsockname()[1])}


def test_every_trainable_model_keeps_its_ranks_in_step(in_tmp):
    names = [name for name in builtin_models() if model_class(name).recipe]
    shared = os.environ | free_port() | {"WORLD_SIZE": "2"}
    ranks = [
        subprocess.Popen([sys.executable, "-c", EVERY_MODEL, *names], env=shared | {"RANK": rank, "LOCAL_RANK": rank})
        for rank in "01"
    ]
    assert [rank.wait(240) for rank in ranks] == [0, 0]
    first, second = torch.load("rank0.pt"), torch.load("rank1.pt")
    assert list(first) == names
    torch.testing.assert_close(first, second, atol=0, rtol=0)


def test_two_machines_train_what_one_process_trains(command):
    arguments = ["model=chorus", *DEMO, "trainer.max_epochs=2", "trainer.precision=float32"]
    address = free_port()
    nodes = [
        start(*arguments, "trainer.num_nodes=2", "run_dir=run", env=address | {"NODE_RANK": node}) for node in "01"
    ]
    command("train", *arguments, "run_dir=alone")
    for node in nodes:
        finish(node)
    assert read_result("run")["environment"]["ranks"] == 2
    together, alone = (load_file(f"{folder}/model/weights.safetensors") for folder in ("run", "alone"))
    torch.testing.assert_close(together, alone, atol=2e-3, rtol=0)


def test_one_ranks_failure_fails_the_command(command):
    Path("waiting.py").write_text(WAITING_MODEL)
    Path("hold").write_text("fail")
    assert "Rank 1 failed" in command("train", *WAITING, "trainer=ddp_cpu", "run_dir=run", fails=True)
    assert not Path("run/result.json").exists()
    Path("hold").unlink()
    command("train", "resume=run")
    command("train", *WAITING, "trainer=ddp_cpu", "run_dir=whole")
    assert figures("run") == figures("whole")


def test_ranks_end_with_their_launcher(held):
    process = held("trainer=ddp_cpu")
    workers = psutil.Process(process.pid).children()
    assert len(workers) == 2
    process.kill()

    def is_alive(worker):
        with contextlib.suppress(psutil.NoSuchProcess):
            return worker.status() != psutil.STATUS_ZOMBIE

    finish(process, -signal.SIGKILL)
    wait_until(lambda: not any(map(is_alive, workers)))


@pytest.mark.parametrize("launcher", ["joblib", "submitit_local"])
def test_a_sweep_fans_out_through_hydras_launchers_onto_one_empty_cache(in_tmp, shop, launcher):
    arguments = ["-m", f"hydra/launcher={launcher}", "model=pop", "seed=0,1", *shop, "sweep_dir=study"]
    finish(start(*arguments, env={"RECSYS_CACHE": str(in_tmp / "cache")}))
    results = [read_result(path.parent) for path in Path("study").glob("*/result.json")]
    assert sorted(result["seed"] for result in results) == [0, 1] and results[0]["test"] == results[1]["test"]
    assert len(list(Path("cache/prepared").iterdir())) == 1


def test_the_wheel_carries_its_configuration(in_tmp):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", in_tmp], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(in_tmp.glob("*.whl"))) as wheel:
        wheel.extractall("site")
    script = "import recsys; assert 'site' in recsys.__file__; import recsys.__main__"
    arguments = [sys.executable, "-c", script, "train", "model=pop", "logger=csv", "run_dir=run"]
    subprocess.run(arguments, env=os.environ | {"PYTHONPATH": str(in_tmp / "site")}, check=True)
    assert read_result("run")["synthetic"]


def test_a_model_past_a_memory_cap_is_refused(in_tmp):
    cap = psutil.Process().memory_info().vms + 4 * 2**30
    limit = lambda: resource.setrlimit(resource.RLIMIT_AS, (cap, cap))  # noqa: E731
    errors = finish(start("model=bpr", f"model.dim={cap // 4000}", *DEMO, preexec_fn=limit), 2)
    assert "A table of 801 rows" in errors and f"may use {cap / 2**30:,.1f} GiB" in errors
