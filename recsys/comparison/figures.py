"""A leaderboard's plots, as SVG."""

import io
from collections.abc import Callable

import numpy as np
import pandas as pd
from matplotlib import colormaps, rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from recsys.comparison.board import Board

SLICES = 4
COLOURS = [colormaps["tab20"](index) for index in (*range(0, 20, 2), *range(1, 20, 2))]


def figures(board: Board) -> dict[str, str]:
    """By caption. A plot with nothing to show is left out."""
    drawings: dict[str, Callable[[Axes], None]] = {
        "Accuracy against training time": lambda axes: _time(axes, board),
        "Learning curves, first seed": lambda axes: _curves(axes, board),
        "By user activity": lambda axes: _slices(axes, board, "history", "events in the history"),
        "By item popularity": lambda axes: _slices(axes, board, "popularity", "training events on the target"),
    }
    found = {}
    for caption, draw in drawings.items():
        with rc_context({"text.parse_math": False, "font.size": 9, "svg.hashsalt": caption}):
            figure = Figure(figsize=(5.8, 3.3), layout="constrained")
            axes = figure.add_subplot(ylabel=f"test {board.group.metric}")
            draw(axes)
            if axes.lines:
                axes.spines[["top", "right"]].set_visible(False)
                axes.grid(axis="y", color="0.92")
                figure.legend(loc="outside right upper", frameon=False, ncols=1 + len(board.rows) // 17)
                figure.savefig(svg := io.StringIO(), format="svg", metadata={"Date": None})
                found[caption] = svg.getvalue()
    return found


def _style(board: Board, model: str) -> dict:
    place = [row["model"] for row in board.rows].index(model)
    return {"label": model, "color": COLOURS[place % len(COLOURS)]}


def _time(axes: Axes, board: Board) -> None:
    for row in (row for row in board.rows if board.group.metric in row):
        seconds, style = max(row["train_seconds"], 0.01), _style(board, row["model"])
        axes.plot(seconds, row[board.group.metric], "o", **style)
        if row["ci_low"] is not None:
            axes.vlines(seconds, row["ci_low"], row["ci_high"], color=style["color"])
        axes.set(xscale="log", xlabel="training time, s")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.tick_params(which="minor", labelbottom=False)


def _curves(axes: Axes, board: Board) -> None:
    metric = board.group.metric
    for entry in board.group.entries:
        curve = [epoch["valid"][metric] for epoch in entry.runs[0].result["history"] if metric in epoch["valid"]]
        if curve:
            axes.plot(
                range(1, len(curve) + 1), curve, marker="." if len(curve) < 30 else "", **_style(board, entry.model)
            )
    axes.set(xlabel="epoch", ylabel=f"validation {metric}")


def _slices(axes: Axes, board: Board, column: str, label: str) -> None:
    # Slices come from one model's cases, so that a refitted model is cut at the same places.
    first = next(iter(board.cases.values()), pd.DataFrame())
    if column not in first or "rank" not in first:
        return
    values = first[column].to_numpy()
    part = np.searchsorted(np.unique(np.quantile(values, np.arange(1, SLICES) / SLICES, method="lower")), values)
    ranges = pd.Series(values).groupby(part).agg(["min", "max", "size"])
    names = [f"{low:,} to {high:,}\n{size:,} cases" for low, high, size in ranges.to_numpy()]
    for model, cases in board.cases.items():
        axes.plot(names, cases["value"].groupby(part).mean(), "o-", **_style(board, model))
    axes.set(xlabel=label)
