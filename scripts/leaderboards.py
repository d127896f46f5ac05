"""`make leaderboards`: docs/leaderboards.md, from the run folders that three `make reproduce-*` targets leave."""

import sys
from pathlib import Path

from recsys.comparison.formats import markdown
from recsys.comparison.report import Comparison
from recsys.core.errors import UserError

TABLES = ("grocery-tuned", "yoochoose64", "frappe")
HEAD = f"""# Leaderboards

`make leaderboards` writes this page from the runs of `make {" ".join(f"reproduce-{table}" for table in TABLES)}`.
[comparing.md](comparing.md) explains the columns, and [results.md](results.md) has the published figures. Training
times are from single cores of a shared machine, and only orient."""

if __name__ == "__main__":
    try:
        boards = [board for table in TABLES for board in Comparison([Path(f"runs/reproduce-{table}")]).boards]
    except UserError as error:
        sys.exit(str(error))
    Path("docs/leaderboards.md").write_text("\n\n".join([HEAD, *map(markdown, boards)]) + "\n", encoding="utf-8")
