import pytest

from recsys.core.errors import UserError
from recsys.data.readers import parse_time

NOON = 1705320000 * 10**9  # 15 January 2024, UTC
HOUR = 3600 * 10**9


@pytest.fixture
def column(load):
    def column(cells, time_format=None):
        text = "user;item;time\n" + "".join(f"u;i;{cell}\n" for cell in cells)
        return load(text, time_format=time_format).events["time"].to_pylist()

    return column


@pytest.mark.parametrize(
    ("text", "time_format", "after_noon"),
    [
        ("1705320000", None, 0),
        ("1705320000001", None, 10**6),
        ("1705320000000001", None, 10**3),
        ("1705320000000000001", None, 1),
        ("1705320000.123456789", None, 123456789),
        ("1705320000,5", None, 5 * 10**8),
        ("1.70532e9", None, 0),
        ("20240115", None, -12 * HOUR),
        ("20240115130000", None, HOUR),
        ("2024-01-15", None, -12 * HOUR),
        ("2024-01-15T12:00:00.000000001Z", None, 1),
        ("2024-01-15 13:00:00+01:00", None, 0),
        ("2024-01-15 12:00:00 UTC", None, 0),
        ("2024/1/15 12:00", None, 0),
        ("15.01.2024 12:00", None, 0),
        ("1/15/2024 1:00 PM", None, HOUR),
        ("15 Jan 2024 12:00", None, 0),
        ("January 15, 2024", None, -12 * HOUR),
        ("Mon, 15 Jan 2024 12:00:00 GMT", None, 0),
        ("15-01-24 12:00", "dayfirst", 0),
        ("24011512", "%y%m%d%H", 0),
        ("45306.5", "excel", 0),
        ("1500", "ms", 15 * 10**8 - NOON),
        ("3", None, 3 * 10**9 - NOON),
    ],
)
def test_columns_and_typed_times_agree(column, text, time_format, after_noon):
    assert column([text], time_format) == [parse_time(text, time_format)] == [NOON + after_noon]


def test_mixed_precision_and_zones(column):
    cells = ["2024-01-15T12:00:00.5Z", "2024-01-15 13:00", "2024-01-15T07:00:00-05:00"]
    assert column(cells) == [NOON + 5 * 10**8, NOON + HOUR, NOON]


def test_one_date_settles_the_order_for_all(column):
    first_of_february = parse_time("2020-02-01")
    assert column(["01/02/2020", "13/02/2020"])[0] == first_of_february
    assert column(["02/01/2020", "02/13/2020"])[0] == first_of_february
    assert column(["01/02/2020"], "dayfirst") == column(["02/01/2020"], "monthfirst") == [first_of_february]


def test_an_iso_date_may_be_typed_whatever_the_logs_format():
    assert parse_time("2024-01-15T12:00", "%d/%m/%Y") == parse_time("2024-01-15T12:00", "ms") == NOON


@pytest.mark.parametrize(
    ("cells", "time_format", "message"),
    [
        (["01/02/2020", "03/02/2020"], None, "line 2.*ambiguous.*data.time_format=dayfirst"),
        (["13/02/2020", "02/13/2020"], None, "line 3.*month first"),
        (["01/02/2020", "13/02/2020"], "monthfirst", "line 3.*month above 12"),
        (["2020-13-01"], None, "month above 12"),
        (["15-01-24"], None, "two-digit year"),
        (["2020-02-01", "2020-02-30"], None, "line 3, column time: '2020-02-30' is not a time"),
        (["2020-02-01", "today"], None, "line 3"),
        (["12:00"], None, "is not a time"),
        (["2020-02-01 12:00 CST"], None, "zone"),
        (["1705320000", "1705320000000", "1705320001"], None, "line 3.*another unit"),
        (["1705320000", "1705320001", "soon"], None, "line 4"),
        (["1705320000", ""], None, "line 3.*a blank"),
        (["45306.5"], None, "data.time_format=excel"),
        (["1705320000000"], "s", "outside the years"),
        (["9999-12-31"], None, "is not a time"),
        (["2020-02-01"], "%d/%m/%Y", "of the form"),
        (["2020-02-01"], "%Q", "pattern"),
        (["2020-02-01"], "iso", "unknown"),
    ],
)
def test_doubtful_times_are_refused(column, cells, time_format, message):
    with pytest.raises(UserError, match=message):
        column(cells, time_format)
