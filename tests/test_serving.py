"""Saved models: recommending, exporting, and opening what earlier versions stored."""

import csv
import io
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import recsys
from recsys.core.errors import UserError
from recsys.serving.recommend import UnknownIdWarning

FORMAT_1 = Path(__file__).parent / "fixtures" / "format-1"
AWKWARD = ["NA", "null", "007", "7", "1e3", "9007199254740993"]
TITLES = ["=1+1", "<script>", "50% & more_", 'two\nlines, "quoted"', "@home", "plain"]


@pytest.fixture(scope="module")
def runs(tmp_path_factory, shop):
    folder = tmp_path_factory.mktemp("runs")
    names = ("sasrec", "tisasrec", "bpr", "gru4rec", "deepfm")
    return {name: recsys.train(name, overrides=[*shop, f"run_dir={folder / name}"]) for name in names}


@pytest.fixture(scope="module")
def events(shop):
    return pd.read_csv(shop[1].removeprefix("data.path="))


@pytest.mark.parametrize("name", ["sasrec", "tisasrec", "gru4rec"])
def test_lists_for_the_test_histories_give_the_evaluators_ranks(runs, events, name):
    cases = pd.read_parquet(runs[name].folder / "cases.parquet")
    timed = (
        events.assign(event=events["item"] + "@" + events["timestamp"].astype(str)).groupby("user")["event"].agg(list)
    )
    lists = runs[name].recommend(histories=[timed[user][:-1] for user in cases["user"]], k=20)
    rank = lists.set_index(["user", "item"])["rank"]
    assert [rank[f"visitor-{row + 1}", target] for row, target in enumerate(cases["target"])] == cases["rank"].tolist()


def test_a_known_user_gets_the_whole_history_and_none_of_its_items(runs, events):
    history = events[events["user"] == "u7"]["item"].tolist()
    known, visitor = (runs["sasrec"].recommend(users=["u7"], k=99), runs["sasrec"].recommend(histories=[history], k=99))
    assert list(known.columns) == ["user", "item", "rank", "score", "source"]
    assert len(known) == 12 and not set(known["item"]) & set(history) and known["score"].is_monotonic_decreasing
    assert known.drop(columns="user").equals(visitor.drop(columns="user"))


def test_a_request_in_the_past_sees_only_the_events_before_it(runs, events):
    own = events[events["user"] == "u7"]
    then = runs["sasrec"].recommend(users=["u7"], at=own["timestamp"].iloc[2])
    assert then["item"].tolist() == runs["sasrec"].recommend(histories=[own["item"][:3].tolist()])["item"].tolist()


@pytest.mark.parametrize("name", ["sasrec", "bpr", "deepfm"])
def test_a_cold_visitor_gets_popularity_marked_as_such(runs, events, name):
    with pytest.warns(UnknownIdWarning, match="'stranger'"):
        lists = runs[name].recommend(users=["stranger", "u1"], k=3)
    counts = events.groupby("user").head(6)["item"].value_counts()
    assert lists["source"].tolist() == ["popularity"] * 3 + ["model"] * 3
    assert lists["score"][:3].tolist() == counts[:3].tolist() == counts[lists["item"][:3]].tolist()


def test_unknown_items_are_reported_and_left_out(runs):
    with pytest.warns(UnknownIdWarning, match="'new'"):
        assert runs["sasrec"].recommend(histories=[["i1", "new"]]).equals(runs["sasrec"].recommend(histories=[["i1"]]))
    assert set(runs["sasrec"].recommend(histories=[[]])["source"]) == {"popularity"}
    assert runs["sasrec"].recommend(users=[]).empty


def test_allow_and_deny_lists(runs, command):
    Path("allowed.txt").write_text("i1\r\ni2\r\n\r\ni3\r\ni4\r\n")
    printed = command(
        "recommend", runs["sasrec"].folder, "--history", "i1", "--allow-file", "allowed.txt", "--deny", "i2"
    )
    assert sorted(pd.read_csv(io.StringIO(printed))["item"]) == ["i3", "i4"]


def test_all_users_go_out_in_batches(runs, command, monkeypatch):
    whole = runs["bpr"].recommend(k=3)
    monkeypatch.setattr("recsys.serving.recommend.REQUESTS_AT_ONCE", 7)
    for name, read in (("top.parquet", pd.read_parquet), ("top.csv", pd.read_csv)):
        command("recommend", runs["bpr"].folder, "--all-users", "-k", 3, "--out", name)
        pd.testing.assert_frame_equal(read(name), whole, check_dtype=False, atol=1e-6)
    assert whole["user"].nunique() == 60 and len(whole) == 180


@pytest.mark.parametrize("name", ["bpr", "gru4rec"])
def test_exported_vectors_give_the_models_scores(runs, command, name):
    command("export", runs[name].folder, "--out", "vectors")
    items, users = (pd.read_parquet(f"vectors/{kind}s.parquet").set_index(kind)["vector"] for kind in ("item", "user"))
    lists = runs[name].recommend(users=["u3", "u40"])
    products = [users[user] @ items[item] for user, item in zip(lists["user"], lists["item"], strict=True)]
    np.testing.assert_allclose(products, lists["score"], atol=1e-5)
    command("export", runs[name].folder, "--out", "vectors")
    assert "would be lost" in command("export", runs[name].folder, "--out", runs[name].folder / "model", fails=True)
    assert "no vectors" in command("export", runs["deepfm"].folder, "--out", "vectors", fails=True)


def test_ids_come_back_as_typed_and_titles_stay_text(command):
    rows = [f"{user},{AWKWARD[(first + step) % 6]}" for first, user in enumerate(AWKWARD) for step in range(3)]
    Path("log.csv").write_text("\n".join(["user,item", *rows]))
    pd.DataFrame({"item": AWKWARD, "title": TITLES}).to_csv("items.csv", index=False)
    data = ["data=file", "data.path=log.csv", "data.items=items.csv", "eval.exclude_seen=false"]
    command("train", "model=pop", *data, "logger=csv", "run_dir=run")
    listed = list(csv.DictReader(io.StringIO(command("recommend", "run", "--all-users"))))
    assert {row["user"] for row in listed} == set(pd.read_parquet("run/cases.parquet")["user"]) == set(AWKWARD)
    safe = ["'" + title if title[0] in "=@" else title for title in TITLES]
    assert {row["item"]: row["title"] for row in listed} == dict(zip(AWKWARD, safe, strict=True))
    assert set(recsys.load("run").recommend()["title"]) == set(TITLES)


def test_a_model_folder_alone_gives_the_same_lists_in_a_new_process(in_tmp, events, monkeypatch):
    monkeypatch.setenv("RECSYS_CACHE", str(in_tmp / "cache"))
    run = recsys.train("sasrec", events, ["logger=csv", "trainer.max_epochs=1"])
    expected = run.recommend(users=["u1", "u2"])
    shutil.move(run.folder / "model", "moved")
    for folder in ("runs", "cache"):
        shutil.rmtree(folder)
    arguments = [sys.executable, "-m", "recsys", "recommend", "moved", "--user", "u1", "--user", "u2"]
    printed = subprocess.run(arguments, capture_output=True, text=True, check=True).stdout
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(printed)), expected, check_dtype=False)
    assert {path.suffix for path in Path("moved").iterdir()} == {".json", ".parquet", ".safetensors"}


@pytest.mark.parametrize("name", ["sasrec", "deepfm", "chorus"])
def test_a_run_of_format_1_still_opens(name):
    expected = pd.read_csv(FORMAT_1 / f"{name}.csv", dtype={"user": str, "item": str})
    found = recsys.load(FORMAT_1 / name).recommend(users=expected["user"].unique(), k=5)
    pd.testing.assert_frame_equal(found, expected, check_dtype=False, atol=1e-4)


def test_a_newer_format_is_refused(runs, tmp_path):
    manifest = shutil.copytree(runs["bpr"].folder / "model", tmp_path / "model") / "manifest.json"
    manifest.write_text(json.dumps({"format": 99}))
    with pytest.raises(UserError, match="format 99.*Upgrade"):
        recsys.load(tmp_path)
