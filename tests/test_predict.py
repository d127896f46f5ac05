"""`recsys predict` and `Run.predict`."""

import io

import numpy as np
import pandas as pd
import pytest
import torch

import recsys
from recsys.core.errors import UnknownIdWarning, UserError
from recsys.data.log import TEST
from recsys.data.module import DataModule
from recsys.training.folder import read_settings

QUICK = ["logger=csv", "trainer.max_epochs=2", "trainer.gpus=0", "trainer.batch_size=64", "test=false"]
FIELDS = "data.fields={scaled:[price],time:[hour],history:3,crosses:[[via,item]],min_count:3,hash_size:4}"


def train(folder, model, data, *overrides):
    return recsys.train(model, data, [*QUICK, f"run_dir={folder / model}", *overrides])


@pytest.fixture(scope="module")
def clicks():
    random, count = np.random.default_rng(0), 300
    return pd.DataFrame(
        {
            "customer": [f"u{user}" for user in random.integers(12, size=count)],
            "sku": [f"{item:03}" for item in random.integers(8, size=count)],
            "time": 1_700_000_000 + 2_000 * np.arange(count),
            "via": random.choice(["web", "app", "7"], count),
            "tags": random.choice(["a|b", "b", "c|a|d"], count),
            "page": [f"p{page}" for page in random.zipf(1.5, count)],
            "price": random.random(count).round(2),
            "click": random.integers(2, size=count),
        }
    )


@pytest.fixture(scope="module")
def run(clicks, tmp_path_factory):
    return train(tmp_path_factory.mktemp("run"), "din", clicks, "data.features=[via,tags,page,price]", FIELDS)


def test_a_saved_run_predicts_unlabelled_rows_in_any_order_as_evaluation_scores_them(run, clicks):
    corpus, model = DataModule.from_settings(read_settings(run.folder).data).corpus(TEST), run.saved.model
    with model.scoring():
        expected = model.score(corpus.query(torch.arange(len(corpus))), corpus.item[:, None]).sigmoid()[:, 0]
    rows = clicks.sample(frac=1, random_state=0).drop(columns="click")
    found = run.predict(rows)
    assert found["item"].tolist() == rows["sku"].tolist() and found.index.equals(rows.index)
    np.testing.assert_allclose(found["prediction"], expected.numpy()[rows.index], atol=1e-6)


def test_a_few_rows_keep_the_kinds_that_their_columns_had_in_training(run, clicks, command, in_tmp):
    rows = clicks[(clicks["via"] == "7") & (clicks["tags"] == "b")]
    rows.to_csv("rows.csv", index=False)
    printed = pd.read_csv(io.StringIO(command("predict", run.folder, "rows.csv")))
    np.testing.assert_allclose(printed["prediction"], run.predict(clicks)["prediction"][rows.index], atol=1e-6)
    rows.rename(columns={"sku": "what"}).to_csv("other.csv", index=False)
    assert "no item column" in command("predict", run.folder, "other.csv", fails=True)
    command("predict", run.folder, "other.csv", "data.columns.item=what", "--out", "out.parquet")
    np.testing.assert_allclose(pd.read_parquet("out.parquet")["prediction"], printed["prediction"], atol=1e-6)


def test_unseen_values_users_and_items_are_scored(run, clicks):
    row = clicks.iloc[[-1]].assign(customer="new", via="tv", tags="z", price=1e9)
    rows = pd.concat([row.assign(sku=item) for item in ["new", *clicks["sku"].unique()]])
    with pytest.warns(UnknownIdWarning) as caught:
        unknown, *known = run.predict(rows)["prediction"]
    assert [str(warning.message)[:17] for warning in caught] == ["Unknown user in 9", "Unknown item in 1"]
    assert unknown == pytest.approx(np.mean(known), abs=1e-6) and len(set(known)) == 8


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows.drop(columns="via"), "The DataFrame has no column via"),
        (lambda rows: rows.drop(columns="time"), "no time column"),
        (lambda rows: rows.assign(price="cheap"), "row 1, column price: 'cheap'"),
        (lambda rows: rows.assign(price=[[1]] * len(rows)), "holds lists"),
        (lambda rows: rows[:0], "no rows"),
        (lambda rows: "absent.csv", "no file absent.csv"),
    ],
)
def test_bad_rows_are_refused_by_name(run, clicks, change, message):
    with pytest.raises(UserError, match=message):
        run.predict(change(clicks))


def test_a_rating_model_gives_ratings_and_a_ranker_is_refused(clicks, tmp_path):
    ratings = clicks.drop(columns="click").assign(stars=4 + clicks["click"])
    assert train(tmp_path, "mf", ratings).predict(clicks[["customer", "sku"]])["prediction"].between(4, 5).all()
    with pytest.raises(UserError, match="pop ranks items.*recsys recommend"):
        train(tmp_path, "pop", ratings).predict(clicks)


@pytest.mark.parametrize(("name", "ending"), [("criteo", "txt"), ("libfm", "libfm")])
def test_files_without_a_header_are_read_with_or_without_their_labels(name, ending, tmp_path):
    numbers = np.random.default_rng(0).integers(5, size=(100, 39))
    rows = ["\t".join(map(str, row)) for row in numbers]
    if name == "libfm":
        rows = [f"{user}:1\t{5 + item}:1\t10:{amount}" for user, item, amount in numbers[:, :3]]
    labelled, bare, single = (tmp_path / f"{stem}.{ending}" for stem in ("labelled", "bare", "single"))
    labelled.write_text("".join(f"{at % 2}\t{row}\n" for at, row in enumerate(rows)))
    bare.write_text("\n".join(rows))
    chosen = numbers[:, 2].tolist().index(1)  # alone, `10:1` looks like a category
    single.write_text(rows[chosen])
    run = train(tmp_path, "lr", name, f"data.path={labelled}")
    expected = run.predict(labelled)["prediction"]
    assert len(expected) == 100 and expected.nunique() > 50
    np.testing.assert_allclose(run.predict(bare)["prediction"], expected)
    np.testing.assert_allclose(run.predict(single)["prediction"], expected[[chosen]], atol=1e-6)
