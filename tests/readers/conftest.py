import gzip
import os
from pathlib import Path

import pooch
import pytest

from recsys.core.source import Source
from recsys.data import readers

REAL_DATA = os.environ.get("RECSYS_DATA")


@pytest.fixture(autouse=True)
def own_folders(tmp_path, monkeypatch):
    monkeypatch.setenv("RECSYS_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("RECSYS_DATA", str(tmp_path / "data"))
    retrieve = pooch.retrieve

    def only_loopback(url, *args, **kwargs):
        assert url.startswith("http://127.0.0.1:"), "a test must never download from the internet"
        return retrieve(url, *args, **kwargs)

    monkeypatch.setattr(pooch, "retrieve", only_loopback)


@pytest.fixture
def write(tmp_path):
    def write(name, content, encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        data = content.encode(encoding)
        path.write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
        return str(path)

    return write


@pytest.fixture
def read():
    return lambda name="file", **settings: readers.read(Source(name=name, **settings))


@pytest.fixture
def load(write, read):
    """Reads text as a user's log."""
    return lambda content, name="log.csv", **settings: read(path=write(name, content), **settings)


@pytest.fixture
def real():
    def real(name):
        if not REAL_DATA or not (path := Path(REAL_DATA) / name).exists():
            pytest.skip(f"needs {name} under $RECSYS_DATA")
        return str(path)

    return real
