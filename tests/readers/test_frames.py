import numpy as np
import pandas as pd
import pytest

from recsys.core.errors import UserError
from recsys.data.readers import store_frame


@pytest.fixture
def through(read):
    return lambda frame, **settings: read(path=str(store_frame(frame)), **settings)


@pytest.mark.parametrize(
    ("users", "expected"),
    [
        (pd.Categorical(["007", None, "NA"]), ["007", None, "NA"]),
        (pd.Categorical([7, "a", 7]), ["7", "a", "7"]),
        ([7.0, np.nan, 1e15], ["7", None, "1000000000000000"]),
        (np.array([2**53 + 1, 7.0, np.nan], object), ["9007199254740993", "7", None]),
        (np.array([7, "007", None], object), ["7", "007", None]),
        (pd.array([2**64 - 1, None, 7], "UInt64"), ["18446744073709551615", None, "7"]),
        (np.array([b"a", b"b", None], object), ["a", "b", None]),
        (["a", "", None], ["a", None, None]),
    ],
)
def test_ids_survive(through, users, expected):
    assert through(pd.DataFrame({"user": users, "item": 1})).events["user"].to_pylist() == expected


def test_floats_too_long_to_be_ids_are_refused(through):
    with pytest.raises(UserError, match="row 1, column user.*may have merged"):
        through(pd.DataFrame({"user": [2**53 + 1, None], "item": 1}))


@pytest.mark.parametrize(
    "times",
    [
        pd.to_datetime(["2024-01-15 12:00"]).as_unit("s"),
        pd.to_datetime(["2024-01-15 13:00"]).tz_localize("Europe/Paris"),
        np.array([pd.Timestamp("2024-01-15 07:00-05:00").to_pydatetime()], object),
        pd.PeriodIndex(["2024-01-15 12:00"], freq="h"),
        [1705320000.0],
        pd.to_timedelta([1705320000], unit="s").as_unit("us"),
    ],
)
def test_times(through, times):
    frame = pd.DataFrame({"user": 1, "item": 1, "time": times})
    assert through(frame).events["time"].to_pylist() == [1705320000 * 10**9]


def test_ids_in_an_index_and_other_kinds_of_column(through):
    frame = pd.DataFrame(
        {"user": ["b", "a"], "item": [2, 1], "label": [True, False], "tags": [["x", 1], []], 5: [{}, 1j]}
    )
    log = through(frame.set_index(["user", "item"]), features=["tags"])
    assert log.events.to_pydict() == {"user": ["b", "a"], "item": ["2", "1"], "label": [1, 0]}
    assert log.context["tags"].to_pylist() == [["x", "1"], []]


def test_bins_are_categories(through):
    frame = pd.DataFrame({"user": 1, "item": 1, "band": pd.cut([1, 3], [0, 2, 4])})
    assert through(frame, features=["band"]).context["band"].to_pylist() == ["(0, 2]", "(2, 4]"]


def test_the_name_follows_the_content():
    frame = pd.DataFrame({"user": ["a", "b"], "item": [1, 2]})
    path = store_frame(frame)
    assert store_frame(frame.set_axis([8, 9])) == path != store_frame(frame[::-1])
    assert {file.suffix for file in path.parent.iterdir()} == {".parquet"}
