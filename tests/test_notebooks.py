"""The notebooks run from top to bottom."""

import json
from pathlib import Path

import pytest

NOTEBOOKS = Path(__file__).parent.parent / "notebooks"


def run(name):
    names = {}
    for cell in json.loads((NOTEBOOKS / f"{name}.ipynb").read_text())["cells"]:
        first, *rest = cell["source"]
        if first.startswith("%%writefile"):
            Path(first.split()[1]).write_text("".join(rest))
        elif cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    return names


@pytest.mark.parametrize("name", ["1-dataframe", "2-new-model"])
def test_the_notebooks_model_beats_popularity(in_tmp, name):
    result = run(name)["run"].result
    assert result["test"]["ndcg@10"] > 2 * result["baseline"]["test"]["ndcg@10"]


def test_the_study_ends_in_a_report(in_tmp):
    assert run("3-study")["table"]["model"].tolist()[::3] == ["markov", "pop"]
    assert Path("runs/report/index.html").exists()
