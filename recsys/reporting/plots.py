"""Plots: a model's temporal kernels, and streams chunk by chunk."""

from pathlib import Path
from typing import Any

import torch
from matplotlib.figure import Figure

from recsys.core.errors import UserError
from recsys.nn.relations import DAYS_PER_UNIT

DAYS, COLUMNS, MOST_PANELS = 400, 6, 300
UPDATE_STYLES = {"active": "o-", "uniform": "s--", "new": "^-.", "reservoir": "v:", "none": "x:"}


def plot_kernels(model: Any, path: Path) -> None:
    """`model` has `relation_names` and `kernel(category, relation, age)`. Larger categories come first."""
    schema = model.schema
    listed = schema.category_field.values.to_pylist() if "categories" in schema.traits else []
    names, sizes = ["no category", *listed], torch.bincount(schema.main_category)
    categories = sizes.argsort(descending=True, stable=True)[: min(int((sizes > 0).sum()), MOST_PANELS)].tolist()
    columns, rows = min(COLUMNS, len(categories)), -(-len(categories) // COLUMNS)
    figure = Figure(figsize=(2.4 * columns + 1, 1.7 * rows + 1), layout="constrained")
    days = torch.arange(DAYS + 1)
    for place, category in enumerate(categories):
        panel = figure.add_subplot(rows, columns, place + 1, xlim=(0, DAYS), ylim=(-1.05, 1.05))
        panel.axhline(0, color="0.8", linewidth=0.8)
        panel.set_title(f"{names[category][:24]} ({sizes[category]:,} items)", fontsize=9, parse_math=False)
        panel.tick_params(labelsize=8)
        with torch.no_grad():
            lines = [
                panel.plot(
                    days,
                    model.kernel(torch.full_like(days, category), torch.full_like(days, kind), days / DAYS_PER_UNIT),
                )[0]
                for kind in range(len(model.relation_names))
            ]
    _legend(figure, lines, model.relation_names, loc="outside upper center", ncols=COLUMNS)
    figure.supxlabel("days since the related event")
    figure.supylabel("kernel value")
    _save(figure, path)


def plot_chunks(results: list[dict[str, Any]], path: Path) -> None:
    """A line for each run of one stream."""
    if any("chunks" not in result for result in results) or len({result["protocol"]["id"] for result in results}) > 1:
        raise UserError("Every run must be a tested run of the same stream (data/split=stream, one protocol).")
    test = results[0]["test"]
    metrics = [metric for metric in ("recall@20", "mrr@20") if metric in test] or [results[0]["monitor"]]
    figure = Figure(figsize=(4 * len(metrics) + 2.5, 3.6), layout="constrained")
    chunks = [chunk["chunk"] for chunk in results[0]["chunks"]]
    models = list(dict.fromkeys(result["model"] for result in results))
    for place, metric in enumerate(metrics):
        panel = figure.add_subplot(1, len(metrics), place + 1, xlabel="chunk", ylabel=metric, xticks=chunks)
        lines = [
            panel.plot(
                chunks,
                [chunk["test"][metric] for chunk in result["chunks"]],
                UPDATE_STYLES[result["stream"]["update"]],
                color=f"C{models.index(result['model'])}",
            )[0]
            for result in results
        ]
    _legend(figure, lines, [f"{run['model']}, {run['stream']['update']}" for run in results], loc="outside right upper")
    figure.suptitle(results[0]["data"] + " (synthetic)" * results[0]["synthetic"])
    _save(figure, path)


def _legend(figure: Figure, lines: list, labels: list[str], **options: Any) -> None:
    for text in figure.legend(lines, labels, **options).get_texts():
        text.set_parse_math(False)


def _save(figure: Figure, path: Path) -> None:
    if path.suffix not in (".png", ".svg", ".pdf"):
        raise UserError(f"--out {path}: the name must end in .png, .svg or .pdf.")
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path)
