"""A run's model/ folder: JSON, Parquet and safetensors, with no pickle and no need of the data."""

import json
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from recsys.core.corpus import Support
from recsys.core.errors import UserError
from recsys.core.fields import Field
from recsys.core.files import atomically
from recsys.core.query import Timeline
from recsys.core.schema import Schema
from recsys.data.log import TEST
from recsys.data.module import DataModule
from recsys.evaluation.protocol import Protocol
from recsys.models.base import Recommender
from recsys.models.registry import build_model

FORMAT = 1


@dataclass(frozen=True)
class SavedModel:
    manifest: dict[str, Any]
    model: Recommender
    support: Support
    profiles: pa.ChunkedArray
    """The id behind each history of the timeline: the users, or the sessions where there are no users."""
    timeline: Timeline

    @property
    def name(self) -> str:
        return self.manifest["model"]["name"]


def save_model(
    folder: Path,
    settings: dict[str, Any],
    model: Recommender,
    data: DataModule,
    protocol: Protocol,
    support: Support | None = None,
) -> None:
    schema, everything, support = data.schema, data.corpus(TEST), support or data.train.support
    tables = {"items": schema.items, "users": schema.users, "relations": schema.relations}
    if "users" not in schema.traits:
        tables["sessions"] = data.dataset.owners
    else:
        everything = replace(everything, owner=everything.user, n_owners=schema.n_users)
    tables["vocabularies"] = _vocabularies(schema.fields)
    timeline = everything.timeline
    events = {"items": timeline.items.int(), "offsets": timeline.offsets}
    events |= {"times": timeline.times} if "time" in schema.traits else {}
    manifest = {
        "format": FORMAT,
        "model": settings,
        "protocol": protocol.record,
        "exclude_seen": protocol.exclude_seen,
        "fit_through": data.fit_through,
        "end_time": int(everything.time[-1]),
        "columns": data.dataset.facts["columns"]["used"],
        "reading": data.dataset.facts.get("reading", {}),
        "traits": sorted(schema.traits),
        "relation_names": schema.relation_names,
        "fields": [{key: value for key, value in vars(field).items() if key != "values"} for field in schema.fields],
    }
    with atomically(folder) as draft:
        draft.mkdir()
        for name, table in tables.items():
            pq.write_table(table, draft / f"{name}.parquet")
        _save_tensors(model.state_dict(), draft / "weights.safetensors")
        _save_tensors(events | vars(support), draft / "events.safetensors")
        (draft / "manifest.json").write_text(json.dumps(manifest, indent=1), encoding="utf-8")


def load_model(run: Path) -> SavedModel:
    """From a run's folder, or from a model/ folder on its own."""
    folder = run if (run / "manifest.json").exists() else run / "model"
    if not (folder / "manifest.json").exists():
        advice = (
            f"Each fold has its own, such as {run / 'fold-0'}." if (run / "fold-0").exists() else "Name a run's folder."
        )
        raise UserError(f"{run} holds no saved model. {advice}")
    manifest = json.loads((folder / "manifest.json").read_text(encoding="utf-8"))
    if manifest["format"] > FORMAT:
        raise UserError(
            f"{folder} has format {manifest['format']}, and this version reads up to {FORMAT}. Upgrade recsys."
        )
    tables = {path.stem: pq.ParquetFile(path).read() for path in folder.glob("*.parquet")}
    fields = [
        Field(**spec, values=values.values if spec["edges"] is None else None)
        for spec, values in zip(manifest["fields"], tables["vocabularies"]["values"], strict=True)
    ]
    names, traits = manifest["relation_names"], frozenset(manifest["traits"])
    schema = Schema(tables["items"], tables["users"], tables["relations"], names, fields, traits)
    with torch.random.fork_rng(devices=[]):
        model = build_model(manifest["model"], schema)
    model.load_weights(load_file(folder / "weights.safetensors"))
    events = load_file(folder / "events.safetensors")
    items = events["items"].long()
    return SavedModel(
        manifest=manifest,
        model=model.eval(),
        support=Support(events["popularity"], events["known_users"]),
        profiles=schema.users["user"] if "users" in traits else tables["sessions"]["id"],
        timeline=Timeline(items, events.get("times", items.new_zeros(1).expand(len(items))), events["offsets"]),
    )


def _vocabularies(fields: list[Field]) -> pa.Table:
    """A list of values for each field, built without a Python object for each value."""
    none = pa.array([], pa.string())
    lists = [none if field.values is None else field.values for field in fields]
    rows = [pa.LargeListArray.from_arrays([0, len(values)], values) for values in lists]
    return pa.table({"values": pa.chunked_array(rows, pa.large_list(pa.string()))})


def _save_tensors(tensors: dict[str, Tensor], path: Path) -> None:
    # safetensors refuses tensors that share memory, as tied weights do, so those alone are copied.
    holders = Counter(tensor.untyped_storage().data_ptr() for tensor in tensors.values())
    separate = {
        name: tensor.to("cpu", copy=holders[tensor.untyped_storage().data_ptr()] > 1).contiguous()
        for name, tensor in tensors.items()
    }
    try:
        save_file(separate, path)
    except SafetensorError as error:  # how it reports a full disk
        raise OSError(str(error)) from None
