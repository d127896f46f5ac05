"""The feature schema: what each `data.fields.*` setting does, and the warnings about leaks."""

import time

import numpy as np
import pyarrow as pa
import pytest
import torch
from torch.testing import assert_close

from recsys.core.errors import UserError
from recsys.core.fields import SCALE_STEPS
from recsys.data.leaks import leak_warnings
from recsys.data.log import TEST
from recsys.data.module import DataModule
from recsys.nn.fields import FieldTable, combine_codes
from recsys.nn.rows import FieldRows
from tests.helpers import SECOND, histories, make_log, module, number, request, settings_with


def with_context(log, **columns):
    log.context = pa.table(columns)
    return log


def codes_of(column, **settings):
    """The last two values are held out."""
    data = module(with_context(histories("A" * len(column)), x=column), data__fields=settings)
    return data.corpus(TEST).context[:, 0].tolist()


def rows_of(data):
    corpus = data.corpus(TEST)
    return FieldRows(data.schema)(corpus.query(torch.arange(len(corpus))), corpus.item[:, None])[:, 0]


def test_values_that_are_rare_in_training_are_folded():
    assert codes_of(list("aabccbb"), min_count=2) == [1, 1, 0, 2, 2, 0, 0]


def test_rare_and_unseen_values_are_hashed_beyond_the_vocabulary():
    common, _, rare, other, missing, again, unseen = codes_of(
        ["a", "a", "b", "c", None, "b", "d"], min_count=2, hash_size=1000
    )
    assert (common, missing, again) == (1, 0, rare)
    assert len({rare, other, unseen}) == 3 and all(2 <= code < 1002 for code in (rare, other, unseen))


def test_a_side_table_counts_through_training_rows():
    items = {"item": list("ABCD"), "category": [["x"], ["y"], ["z"], ["z"]], "price": [1.0, 2.0, 50.0, 90.0]}
    schema = module(histories("AABCD", side={"items": items}), data__fields={"min_count": 2}).schema
    category, price = schema.fields
    assert category.values.to_pylist() == ["x"] and max(price.edges) <= 2
    assert schema.main_category.tolist() == [1, 2, 3, 3]


@pytest.mark.parametrize(("scaling", "middle"), [("linear", 9 / 999), ("log", 1 / 3), ("quantile", 1 / 2)])
def test_scaled_numbers_span_the_training_range(scaling, middle):
    *codes, missing = codes_of([0.0, 9.0, 999.0, 1e18, None], scaled="all", scaling=scaling, buckets=2)
    assert [(code - 1) / SCALE_STEPS for code in codes] == pytest.approx([0, middle, 1, 1], abs=1e-4)
    assert missing == 0


def test_a_scaled_field_is_one_vector_times_its_number():
    layer = FieldTable(sizes=[3, 2], slots=[2, 1], width=2, std=1, scaled=[False, True])
    rows, codes = layer.table.weight, torch.tensor([[1, 2, 1 + SCALE_STEPS // 4], [1, 0, 0]])
    expected = torch.stack([(rows[1] + rows[2]) / 2, rows[4] / 4, rows[1], rows[3]]).view(2, 2, 2)
    assert_close(layer(codes), expected)
    assert_close(layer(codes[:, :2]), expected[:, :1])
    assert_close(layer(codes[:, 2:], first_field=1), expected[:, 1:])


@pytest.mark.parametrize("zone", ["AAA-14", "BBB+11"])
def test_hour_and_weekday_are_in_utc(zone, tmp_path):
    path = tmp_path / f"{zone}.csv"
    path.write_text("user,item,time\nu,A,1969-12-31 23:30\nu,B,2024-01-15 00:10\nu,C,2024-01-21T22:00+02:00\n")
    settings = settings_with(data__path=str(path), data__fields={"time": ["hour", "weekday"]})
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("TZ", zone)
            time.tzset()
            rows = rows_of(DataModule.from_settings(settings.data))
    finally:
        time.tzset()
    assert (rows[:, 2:] - 1).tolist() == [[23, 2], [0, 0], [20, 6]]


def test_a_history_field_holds_the_latest_earlier_positives():
    log = histories("ABCDA", label=[1, 1, 0, 1, 1], time=np.arange(5) * SECOND)
    data = module(log, data__fields={"history": 2}, data__split__name="leave_one_out")
    assert rows_of(data)[:, 2:].tolist() == [[0, 0], [1, 0], [2, 1], [2, 1], [4, 2]]


def test_a_cross_has_a_code_for_each_combination_and_follows_the_candidate():
    tags = [["p", "q"], ["p"], ["q"], None, ["p"], ["p"]]
    data = module(with_context(histories("AABBAB"), tags=tags), data__fields={"crosses": [["item", "tags"]]})
    (ap, aq), again, (bq, _), missing, _, (bp, _) = rows_of(data)[:, -2:].tolist()
    assert len({ap, aq, bp, bq, 0}) == 5 and again == [ap, 0] and missing == [0, 0]
    data = module(histories("ABCAB"), data__fields={"crosses": [["user", "item"]]})
    assert len(FieldRows(data.schema)(request(data), number(data, "ABC")[None])[0, :, -1].unique()) == 3


def test_hashed_pairs_spread_evenly():
    first, second = torch.cartesian_prod(torch.arange(1, 201), torch.arange(200)).T
    counts = torch.bincount(combine_codes(first, second, 2**20, 256))
    assert len(counts) == 256 and counts.min() > 100 and counts.max() < 220


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"scaled": ["prise"]}, "prise is not a numeric field. Did you mean price"),
        ({"crosses": [["item", "usr"]]}, "no field usr. Did you mean user"),
        ({"crosses": [["item", "price"]], "scaled": "all"}, "price is scaled"),
        ({"crosses": [["item"]]}, "at least 2"),
        ({"time": ["hour"]}, "data.fields.time needs a time column"),
        ({"history": 3}, "named history"),
    ],
)
def test_a_mistaken_setting_is_named(settings, message):
    log = with_context(histories("ABC"), price=[1.0, 2.0, 3.0], history=list("xyz"))
    with pytest.raises(UserError, match=message):
        module(log, data__fields=settings)


def leaky_columns(count=2000):
    random = np.random.default_rng(0)
    item, label = random.integers(20, size=count), (random.random(count) < 0.2).astype(int)
    events = {"user": random.integers(50, size=count).astype(str), "item": item.astype(str), "label": label}
    return events, {
        "dwell": label * (1 + random.random(count)),
        "shelf": np.where(label, item // 5, random.integers(4, size=count)).astype(str),
        "helpful": np.where(random.random(count) < 0.7, label, 1 - label).astype(str),
        "request": np.arange(count).astype(str),
        "constant": ["x"] * count,
    }


@pytest.mark.parametrize("scaled", [[], "all"])
def test_only_fields_that_give_the_answer_away_are_warned_of(scaled):
    events, context = leaky_columns()
    train = module(with_context(make_log(**events), **context), data__fields={"scaled": scaled}).train
    (label,), (_, target) = leak_warnings(train, ranking=False), leak_warnings(train, ranking=True)
    assert "dwell gives the label away" in label and "shelf gives the target away" in target


def test_the_run_and_inspect_print_the_warning(command, in_tmp):
    events, context = leaky_columns()
    pa.table(events | context).to_pandas().to_csv("log.csv", index=False)
    data = ["data=file", "data.path=log.csv", "data.features=[dwell,helpful]"]
    for arguments in (["inspect"], ["train", "model=lr", "logger=csv", "trainer.max_epochs=1"]):
        assert "Warning: the context field dwell gives the label away" in command(*arguments, *data)
