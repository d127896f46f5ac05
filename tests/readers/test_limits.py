import gzip
import subprocess
import sys

import openpyxl
import pytest

CAPPED = """
import resource, sys
import pandas, pyarrow
from recsys.core.errors import UserError
from recsys.core.source import Source
from recsys.data.readers import read

pyarrow.set_cpu_count(2)
pyarrow.set_io_thread_count(2)
held = int(open("/proc/self/statm").read().split()[5]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_DATA, (held + (600 << 20),) * 2)
for path in sys.argv[1:]:
    try:
        read(Source(path=path))
        print("accepted")
    except UserError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap needs Linux")
def test_files_past_a_limit_are_refused_under_a_memory_cap(write, tmp_path, monkeypatch):
    gigabyte = gzip.compress(b"x" * (1 << 20)) * 1024
    (tmp_path / "first.csv.gz").write_bytes(gigabyte)
    (tmp_path / "late.csv.gz").write_bytes(gzip.compress(b"user,item\n" + b"a,b\n" * 200) + gigabyte)
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "user", "stray"
    book.save(tmp_path / "far.xlsx")
    keys = ",".join(f'"k{n}":1' for n in range(10_001))
    expected = {
        str(tmp_path / "first.csv.gz"): "line 1: longer than the limit of 4 MB",
        str(tmp_path / "late.csv.gz"): "line 202: longer than the limit of 4 MB",
        str(tmp_path / "far.xlsx"): "past the limit of 50,000,000 cells",
        write("wide.csv", "user,item" + ",x" * 200_000 + "\n"): "more than 10,000 columns",
        write("wide.jsonl", f"{{{keys}}}"): "more than 10,000 columns",
        write("deep.jsonl", '{"user":' + "[" * 500_000): "line 1: nested deeper than the limit of 32",
        write("fine.jsonl", '{"user": 1, "item": "' + "[" * 100 + '"}'): "accepted",
    }
    # Arrow's own allocator reserves a gigabyte at a time, which a cap would count.
    monkeypatch.setenv("ARROW_DEFAULT_MEMORY_POOL", "system")
    done = subprocess.run([sys.executable, "-c", CAPPED, *expected], capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr
    for line, message in zip(done.stdout.splitlines(), expected.values(), strict=True):
        assert message in line
