"""The `recsys` command: arguments in, an exit code out."""

import gc
import os
import sys
import warnings
from argparse import ArgumentParser
from pathlib import Path

from recsys import __version__
from recsys.cli import commands
from recsys.core.errors import Stopped, UserError
from recsys.core.runtime import tune_runtime


def main(arguments: list[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    tune_runtime()
    # Importing torch and Lightning makes some million lasting objects, which collections would walk again and again.
    gc.set_threshold(100_000)
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    try:
        if arguments[:1] == ["train"]:
            from recsys.cli.train import train

            train(arguments[1:])
        else:
            parsed = _parser().parse_args(arguments)
            parsed.command(parsed)
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (UserError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        return 2
    except Stopped as stop:
        print(stop, file=sys.stderr)
        return 128 + stop.signal_number
    except KeyboardInterrupt:
        return 130
    finally:
        gc.freeze()  # and would walk them once more at exit
    return 0


def _parser() -> ArgumentParser:
    parser = ArgumentParser(prog="recsys", description="Recommender models under one protocol.")
    parser.add_argument("--version", action="version", version=__version__)
    choices = parser.add_subparsers(required=True, metavar="COMMAND")
    choices.add_parser("train", help="train and test a model: model=sasrec data=grocery; -m for a grid")

    def add(name: str, description: str, run: bool = False, overrides: bool = False) -> ArgumentParser:
        command = choices.add_parser(name, help=description, description=description)
        command.set_defaults(command=getattr(commands, name))
        if run:
            command.add_argument("run", type=Path, metavar="RUN", help="a run's folder")
        if overrides:
            command.add_argument("overrides", nargs="*", metavar="KEY=VALUE")
        return command

    add("inspect", "statistics and protocol warnings: data=file data.path=events.csv", overrides=True)
    add("tune", "the same search for each model: model=bpr,sasrec data=grocery trials=20 seeds=3", overrides=True)
    add("evaluate", "test a saved run and print JSON: RUN eval=full", run=True, overrides=True)

    compare = add("compare", "leaderboards with intervals and paired tests, one for each protocol")
    compare.add_argument("folders", nargs="+", type=Path, metavar="FOLDER", help="runs, or folders of runs")
    compare.add_argument("--out", type=Path, help="a folder for leaderboard.csv, .md and .tex, and index.html")
    compare.add_argument("--metric", help="chooses settings and orders the rows (default: the runs' monitor)")
    compare.add_argument("--wandb", action="store_true", help="also log a W&B table; offline unless WANDB_MODE=online")

    recommend = add("recommend", "top items from a saved run, as CSV", run=True)
    recommend.add_argument("--user", action="append", help="a known user; may repeat")
    recommend.add_argument("--history", action="append", metavar="ITEM[@TIME]", help="a new visitor's, oldest first")
    recommend.add_argument("--all-users", action="store_true")
    recommend.add_argument("-k", type=int, default=10, help="items for each user (default: 10)")
    recommend.add_argument("--at", metavar="TIME", help="the request's time (default: the end of the log)")
    for kind, meaning in (("allow", "recommend only"), ("deny", "never recommend")):
        recommend.add_argument(f"--{kind}", action="append", metavar="ITEM", help=f"{meaning} these; may repeat")
        recommend.add_argument(f"--{kind}-file", type=Path, metavar="FILE", help="the same, one id a line")

    predict = add("predict", "click probabilities or ratings for a file of new rows, as CSV", run=True)
    predict.add_argument("file", type=Path, metavar="FILE", help="rows like the training log's; no label is needed")
    predict.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="how to read it: data.columns.item=sku")
    for command in (recommend, predict):
        command.add_argument("--out", type=Path, help="a .csv or .parquet file, in place of standard output")

    add("export", "item and user vectors by original id", run=True).add_argument("--out", type=Path, required=True)
    plot = add("kernels", "plot a run's temporal kernels for each category", run=True)
    plot.add_argument("--out", type=Path, required=True, help="a .png, .svg or .pdf file")
    plot = add("chunks", "plot streaming runs side by side, chunk by chunk")
    plot.add_argument("folders", nargs="+", type=Path, metavar="FOLDER", help="runs, or folders of runs")
    plot.add_argument("--out", type=Path, required=True, help="a .png, .svg or .pdf file")
    add("check", "hold a model, such as your own NAME.py, to the contract").add_argument("name")
    add("models", "list the models, or show one's settings").add_argument("name", nargs="?")
    return parser
