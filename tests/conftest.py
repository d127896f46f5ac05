import os
from pathlib import Path

import pytest
from hypothesis import settings

from recsys.core.runtime import tune_runtime

# The tests' tensors are tiny, so a second thread only adds waiting.
os.environ.setdefault("OMP_NUM_THREADS", "1")
tune_runtime()
if os.environ.get("RECSYS_DATA"):
    os.environ["RECSYS_DATA"] = str(Path(os.environ["RECSYS_DATA"]).resolve())

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RECSYS_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("WANDB_MODE", raising=False)
        yield


@pytest.fixture
def in_tmp(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    """Overrides for a quick run on a small file."""
    from tests.helpers import write_shop

    path = write_shop(tmp_path_factory.mktemp("shop") / "events.csv")
    return ["data=file", f"data.path={path}", "logger=csv", "trainer.max_epochs=3", "trainer.gpus=0"]


@pytest.fixture
def command(in_tmp, capsys):
    """Runs `recsys ...` in this process, and returns what it printed. `fails=True` expects a user's mistake."""
    from recsys.cli.main import main

    def run(*arguments, fails=False):
        code = main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        assert code == (2 if fails else 0), printed.err
        return printed.err if fails else printed.out

    return run
