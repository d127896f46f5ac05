"""A leaderboard as terminal text, Markdown and LaTeX. Each escapes the users' text in its own way."""

import re
from dataclasses import dataclass
from typing import Any

from recsys.comparison.board import LEVEL, Board
from recsys.evaluation.protocol import LOWER_IS_BETTER
from recsys.reporting.tables import aligned

TEXT_COLUMNS = ("model", "refit", "side information")
LATEX_ESCAPES = {char: f"\\{char}" for char in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "]": "{]}",
    "±": r"$\pm$",
    "†": r"$^\dagger$",
}


@dataclass(frozen=True)
class Cell:
    text: str
    value: Any = None  # what the page sorts by
    is_best: bool = False


def legend(board: Board) -> str:
    return (
        f"Test figures: mean ± standard deviation over seeds, with settings chosen by validation {board.group.metric}. "
        f"† differs from the first row in {board.group.metric} (paired test over seeds and users or sessions, "
        f"Holm-adjusted p < {LEVEL})."
    )


def cells(board: Board) -> list[dict[str, Cell]]:
    """The table that every format shows, by column title."""
    table = []
    for row in board.rows:
        line = {"model": Cell(row["model"], row["model"])}
        for metric in board.metrics:
            line[metric] = Cell("")
            if metric in row:
                best = (min if metric in LOWER_IS_BETTER else max)(
                    other[metric] for other in board.rows if metric in other
                )
                spread = "" if row[f"{metric}_std"] is None else f" ± {row[f'{metric}_std']:.4f}"
                differs = metric == board.group.metric and row["p_holm"] is not None and row["p_holm"] < LEVEL
                line[metric] = Cell(f"{row[metric]:.4f}{spread}{'†' * differs}", row[metric], row[metric] == best)
        p = row["p_holm"]
        line["95% interval"] = Cell(
            "" if row["ci_low"] is None else f"{row['ci_low']:.4f} to {row['ci_high']:.4f}", row["ci_low"]
        )
        line["p"] = Cell("" if p is None else "<0.001" if p < 0.001 else f"{p:.3f}", p)
        line |= {key: Cell(f"{row[key]:,}", row[key]) for key in ("seeds", "trials", "parameters")}
        line["training, s"] = Cell(f"{row['train_seconds']:.1f}", row["train_seconds"])
        line["refit"] = Cell(row["refit"], row["refit"])
        line["side information"] = Cell(row["side_information"] or "none", row["side_information"])
        table.append(line)
    return table


def terminal(board: Board) -> str:
    table = cells(board)
    rows = [list(table[0]), *([cell.text for cell in line.values()] for line in table)]
    warnings = (f"Warning: {text}" for text in board.warnings)
    return "\n".join([f"{board.title}: {board.sentence}.", "", aligned(rows), "", legend(board), *warnings])


def markdown(board: Board) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"([\\`*_\[\]|$~])", r"\\\1", " ".join(text.split())).replace("&", "&amp;").replace("<", "&lt;")

    table = cells(board)
    rows = [list(table[0]), ["---" if title in TEXT_COLUMNS else "---:" for title in table[0]]]
    rows += [[f"**{cell.text}**" if cell.is_best else escaped(cell.text) for cell in line.values()] for line in table]
    parts = [f"## {escaped(board.title)}", f"Protocol: {escaped(board.sentence)}."]
    parts += ["\n".join(f"| {' | '.join(row)} |" for row in rows), escaped(legend(board))]
    return "\n\n".join([*parts, *(f"Warning: {escaped(text)}" for text in board.warnings)])


def latex(board: Board) -> str:
    """A table float that needs only booktabs. The columns are those that fit a page."""

    def escaped(text: str) -> str:
        return "".join(LATEX_ESCAPES.get(char, char) for char in " ".join(text.split()))

    table, titles = cells(board), ["model", *board.metrics[:3], "trials", "training, s"]
    rows = [
        " & ".join(
            rf"\textbf{{{escaped(line[title].text)}}}" if line[title].is_best else escaped(line[title].text)
            for title in titles
        )
        for line in table
    ]
    extras = [f"{row['model']}: {row['side_information']}" for row in board.rows if row["side_information"]]
    refitted = [row["model"] for row in board.rows if row["refit"] == "true"]
    caption = f"{board.title}: {board.sentence}. {legend(board)}"
    caption += f" Side information, {'; '.join(extras)}." * bool(extras) + f" Refitted: {', '.join(refitted)}." * bool(
        refitted
    )
    return "\n".join(
        [
            r"\begin{table}[t]",
            r"\centering\footnotesize",
            rf"\caption{{{escaped(caption)}}}",
            rf"\begin{{tabular}}{{l{'r' * (len(titles) - 1)}}}",
            r"\toprule",
            " & ".join(map(escaped, titles)) + r" \\",
            r"\midrule",
            *(row + r" \\" for row in rows),
            r"\bottomrule",
            r"\end{tabular}",
            r"\end{table}",
        ]
    )
