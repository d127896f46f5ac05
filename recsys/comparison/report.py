"""Writes the leaderboards of some run folders in every format."""

from base64 import b64encode
from pathlib import Path

import pandas as pd
import pyarrow as pa
from jinja2 import Template

from recsys.comparison import formats
from recsys.comparison.behaviour import CHECKS, behaviour
from recsys.comparison.board import Board, build_board, differences
from recsys.comparison.figures import figures
from recsys.comparison.study import find_groups
from recsys.core.files import atomically, write_text
from recsys.core.settings import LoggerSettings
from recsys.models.registry import model_file
from recsys.reporting.tables import write_csv
from recsys.serving.store import load_model
from recsys.training.folder import MODEL
from recsys.training.tracking import wandb_run


class Comparison:
    def __init__(self, folders: list[Path], metric: str | None = None) -> None:
        self.boards = [build_board(group) for group in find_groups(folders, metric)]
        first = self.boards[0].group
        self.differences = ["", *(differences(first, board.group) for board in self.boards[1:])]

    @property
    def table(self) -> pd.DataFrame:
        """A row for each protocol and model."""
        return pd.DataFrame([row for board in self.boards for row in board.rows])

    def text(self) -> str:
        return self._joined([formats.terminal(board) for board in self.boards])

    def write(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        with atomically(folder / "leaderboard.csv") as draft, draft.open("wb") as file:
            write_csv([pa.Table.from_pandas(self.table)], file)
        write_text(folder / "leaderboard.md", self._joined([formats.markdown(board) for board in self.boards]) + "\n")
        write_text(
            folder / "leaderboard.tex",
            "% Needs \\usepackage{booktabs}.\n" + "\n\n".join(map(formats.latex, self.boards)) + "\n",
        )
        page = Template(Path(__file__).with_name("page.html").read_text(encoding="utf-8"), autoescape=True)
        sections = [
            _section(board, difference) for board, difference in zip(self.boards, self.differences, strict=True)
        ]
        write_text(
            folder / "index.html", page.render(sections=sections, checks=CHECKS, text_columns=formats.TEXT_COLUMNS)
        )

    def log_to_wandb(self, folder: Path) -> None:
        with wandb_run(LoggerSettings(), folder, name="leaderboard") as logger:
            logger.log_table("leaderboard", dataframe=self.table)

    def _joined(self, tables: list[str]) -> str:
        notes = [f"\n\nNot comparable with the first table: {text}." * bool(text) for text in self.differences]
        return "\n\n".join(table + note for table, note in zip(tables, notes, strict=True))


def _section(board: Board, difference: str) -> dict:
    saved = {
        entry.model: entry.runs[0].folder
        for entry in board.group.entries
        if model_file(entry.name) and (entry.runs[0].folder / MODEL).exists()
    }
    checked = {model: behaviour(load_model(folder)) for model, folder in saved.items()}
    return {
        "board": board,
        "difference": difference,
        "cells": formats.cells(board),
        "legend": formats.legend(board),
        "figures": {caption: b64encode(svg.encode()).decode() for caption, svg in figures(board).items()},
        "behaviour": {model: found for model, found in checked.items() if found},
    }
