"""The temporal kernels that a model such as Chorus learned, a panel for each category."""

from pathlib import Path
from typing import Any

import torch

from recsys.core.errors import UserError
from recsys.nn.relations import DAYS_PER_UNIT

DAYS, COLUMNS, MOST_PANELS = 400, 6, 300


def plot_kernels(model: Any, path: Path) -> None:
    """`model` has `relation_names` and `kernel(category, relation, age)`. Larger categories come first."""
    try:
        from matplotlib.figure import Figure
    except ImportError:
        raise UserError("Plots need matplotlib: pip install matplotlib") from None
    if path.suffix not in (".png", ".svg", ".pdf"):
        raise UserError(f"--out {path}: the name must end in .png, .svg or .pdf.")
    schema = model.schema
    listed = [field.values.to_pylist() for field in schema.fields_of("item") if field.name == "category"]
    names, sizes = ["no category", *(listed[0] if listed else [])], torch.bincount(schema.main_category)
    categories = sizes.argsort(descending=True, stable=True)[
        : min(int((sizes > 0).sum()), MOST_PANELS)
    ].tolist()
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
                    model.kernel(
                        torch.full_like(days, category), torch.full_like(days, kind), days / DAYS_PER_UNIT
                    ),
                )[0]
                for kind in range(len(model.relation_names))
            ]
    legend = figure.legend(lines, model.relation_names, loc="outside upper center", ncols=COLUMNS)
    for text in legend.get_texts():
        text.set_parse_math(False)
    figure.supxlabel("days since the related event")
    figure.supylabel("kernel value")
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path)
