"""A log after filtering and splitting, and its cache."""

import json
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import pyarrow as pa
import xxhash

from recsys.core.paths import cache_root
from recsys.core.settings import DataSettings
from recsys.data import readers

TABLES = ("events", "context", "negatives", "items", "users", "owners", "relations")


@dataclass(frozen=True)
class Dataset:
    events: (
        pa.Table
    )  # user, item, owner, part, and time, rating, label, propensity and chunk where they exist; in time order
    context: pa.Table  # a row per event, or no columns
    negatives: pa.Table  # `items`: a list per held-out event, -1 for one outside the catalogue; or no columns
    items: pa.Table
    users: pa.Table
    owners: pa.Table  # `id`: the user's own name for each history
    relations: pa.Table
    facts: dict[str, Any]

    def save(self, folder: Path) -> None:
        for name in TABLES:
            table = getattr(self, name)
            with pa.ipc.new_file(folder / f"{name}.arrow", table.schema) as file:
                file.write_table(table.unify_dictionaries())
        (folder / "facts.json").write_text(json.dumps(self.facts))

    @classmethod
    def open(cls, folder: Path) -> Self:
        tables = {name: pa.ipc.open_file(pa.memory_map(str(folder / f"{name}.arrow"))).read_all() for name in TABLES}
        return cls(**tables, facts=json.loads((folder / "facts.json").read_text()))


def load_dataset(settings: DataSettings) -> Dataset:
    """Prepare the data, unless the same bytes were already prepared with the same settings and code."""
    content = _digest(readers.files(settings.source))
    key = _digest(sorted(Path(__file__).parent.rglob("*.py")), content + settings.model_dump_json())
    folder = cache_root() / "prepared" / key
    if not folder.exists():
        from recsys.data.prepare import prepare

        dataset = prepare(readers.read(settings.source), settings)
        dataset.facts["files"] = content  # unlike `id`, this follows side tables and features too
        folder.parent.mkdir(parents=True, exist_ok=True)
        draft = Path(tempfile.mkdtemp(dir=folder.parent, prefix="."))
        try:
            dataset.save(draft)
            draft.rename(folder)
        except OSError:
            # Another run may have finished the same work first.
            if not folder.exists():
                raise
        finally:
            shutil.rmtree(draft, ignore_errors=True)
    return Dataset.open(folder)


def _digest(paths: list[Path], text: str = "") -> str:
    digest = xxhash.xxh3_128(text.encode())
    for path in paths:
        digest.update(f"{path.name}:{path.stat().st_size}".encode())
        with path.open("rb") as file:
            while block := file.read(1 << 22):
                digest.update(block)
    return digest.hexdigest()
