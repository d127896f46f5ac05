"""Times as people write them, to nanoseconds since 1970 in UTC. A time without a zone is taken as UTC."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recsys.core.errors import UserError
from recsys.data.readers.sheet import Cells, Column
from recsys.data.readers.values import matches, text

UNITS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1, "excel": 86_400 * 10**9}
ORDERS = ("dayfirst", "monthfirst")
_EXCEL_1970 = 25_569
_NUMBER = r"^[+-]?\d{1,19}([.,]\d*)?([eE][+-]?[01]?\d)?$"
_LOCAL = r"^(?P<a>\d{1,2})[./-] ?(?P<b>\d{1,2})[./-] ?(?P<year>\d{4}|\d{2})(?:[,T ]+(?P<rest>.*))?$"
_YEAR_FIRST = r"^(\d{4})[./-](\d{1,2})[./-](\d{1,2})"
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_WORDED = rf"(?i)(\d\w*\W*{_MONTH}|{_MONTH}\W+\d{{1,2}}\D).*\d{{4}}"
_COMPACT = {8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_MEND = "Mend it, or set data.time_format to a pattern such as '%d/%m/%Y %H:%M'."
_RANGE = "is outside the years 1678 to 2261. Mend it, or set data.time_format to s, ms, us or ns."


def times(cells: Cells, time_format: str | None = None) -> Column:
    if time_format and time_format not in (*UNITS, *ORDERS) and "%" not in time_format:
        raise UserError(
            f"data.time_format={time_format} is unknown. "
            f"Choose from {', '.join([*UNITS, *ORDERS])}, or give a pattern such as '%d/%m/%Y %H:%M'."
        )
    column = cells.values
    cells.refuse(
        pc.is_null(column, nan_is_null=True),
        "is not a time. Fill it in, or set data.columns.time=none to use the file's order.",
    )
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        with suppress(pa.ArrowInvalid):
            return column.cast(pa.timestamp("ns")).cast(pa.int64())
    if pa.types.is_duration(column.type):
        return column.cast(pa.duration("ns")).cast(pa.int64())
    column = text(cells)
    if time_format and "%" in time_format:
        return _by_pandas(cells, column, time_format)
    if 2 * pc.sum(matches(column[:1000], _NUMBER)).as_py() > len(column[:1000]):
        return _from_numbers(cells, column, time_format if time_format in UNITS else None)
    for zone in ("UTC", None):
        with suppress(pa.ArrowInvalid):
            return column.cast(pa.timestamp("ns", zone)).cast(pa.int64())
    return _by_pandas(cells, _year_first(cells, column, time_format), None)


def _from_numbers(cells: Cells, column: Column, unit: str | None) -> Column:
    fraction = None
    try:
        whole = column.cast(pa.int64()).to_numpy()
    except pa.ArrowInvalid:
        cells.refuse(pc.invert(matches(column, _NUMBER)), "is not a number, as the other times are. Mend it.")
        column = pc.replace_substring(column, ",", ".")
        cells.refuse(pc.greater(pc.abs(column.cast(pa.float64())), 9.2e18), _RANGE)
        # Decimals, because a float64 cannot hold a time to the nanosecond.
        exact = column.cast(pa.decimal128(30, 10), safe=False)
        floor = exact.cast(pa.int64(), safe=False)
        whole, fraction = floor.to_numpy(), pc.subtract(exact, floor).cast(pa.float64()).to_numpy()
    if unit is None and (fraction is None or not fraction.any()):
        dates = _compact_dates(cells, whole)
        if dates is not None:
            return dates
    unit = unit or _unit(cells, whole)
    whole = whole - _EXCEL_1970 if unit == "excel" else whole
    cells.refuse(np.abs(whole) >= np.iinfo(np.int64).max // UNITS[unit], _RANGE)
    stamps = whole * UNITS[unit]
    if fraction is not None:
        step = 10**6 if unit == "excel" else 1  # Spreadsheets keep milliseconds.
        stamps += np.rint(fraction * (UNITS[unit] // step)).astype(np.int64) * step
    return pa.chunked_array([stamps])


def _compact_dates(cells: Cells, whole: np.ndarray) -> Column | None:
    """Numbers such as 20240131. Few other numbers have a year, a month and a day in every row."""
    digits = len(str(whole[0]))
    if digits not in _COMPACT:
        return None
    day = whole // 10 ** (digits - 8)
    month = day // 100 % 100
    dated = (day >= 19_700_000) & (day < 21_000_000) & (month >= 1) & (month <= 12) & (day % 100 <= 31)
    if dated.mean() < 0.9:
        return None
    return _by_pandas(cells, pa.chunked_array([whole]).cast(pa.string()), _COMPACT[digits])


def _unit(cells: Cells, whole: np.ndarray) -> str:
    """By size: each unit covers the years 1973 to 2261 with numbers that no other unit does."""
    if whole.min() > 32_000 and whole.max() < 55_000:
        cells.refuse(whole > 0, "may count a spreadsheet's days or seconds. Set data.time_format=excel or s.")
    sizes = np.searchsorted([10**11, 10**14, 10**17], np.abs(whole), side="right")
    usual = int(np.bincount(sizes).argmax())
    unit = list(UNITS)[usual]
    cells.refuse(
        (sizes != usual) & (whole != 0),
        f"seems to be in another unit than the other times. Mend it, or set data.time_format={unit}.",
    )
    return unit


def _year_first(cells: Cells, column: Column, order: str | None) -> Column:
    """Dates such as 31/01/2024 rewritten as 2024-01-31, by one order for the whole column."""
    column = pc.replace_substring_regex(column, r"\p{Zs}+", " ")
    parts = pc.extract_regex(column, _LOCAL)
    if parts.null_count < len(parts):
        a, b, year, rest = parts.flatten()
        short = pc.equal(pc.utf8_length(year), 2)
        if order not in ORDERS:
            order = _order(cells, a.cast(pa.int8()), b.cast(pa.int8()), short)
        century = pc.if_else(short, pc.if_else(pc.less(year, "69"), "20", "19"), "")
        day, month = (a, b) if order == "dayfirst" else (b, a)
        column = pc.coalesce(pc.binary_join_element_wise(century, year, "-", month, "-", day, " ", rest, ""), column)
    column = pc.replace_substring_regex(column, _YEAR_FIRST, r"\1-\2-\3")
    column = pc.replace_substring_regex(column, r"(:\d\d),(\d)", r"\1.\2")
    # Anything less than a whole date would be completed from today's.
    cells.refuse(pc.invert(matches(column, f"{_YEAR_FIRST}|^\\d{{8}}T|{_WORDED}")), f"is not a time. {_MEND}")
    # Or pandas would take 2024-13-01 for the 13th of January.
    cells.refuse(matches(column, r"^\d{4}-(1[3-9]|[2-9]\d)-"), f"has a month above 12. {_MEND}")
    column = pc.replace_substring_regex(column, r" ?(UTC|GMT)([+-])", r"\2")
    cells.refuse(
        pc.and_not(matches(column, r"\d [A-Z]{3,4}( \d{4})?$"), matches(column, r"(UTC|GMT)( \d{4})?$")),
        "names its zone by letters, which are ambiguous. Write an offset such as +01:00.",
    )
    return pc.utf8_trim_whitespace(pc.replace_substring_regex(column, r" ?(UTC|GMT)$", ""))


def _order(cells: Cells, a: Column, b: Column, short: Column) -> str:
    choose = "Set data.time_format=dayfirst or monthfirst."
    cells.refuse(short, f"has a two-digit year, so the order of its parts is ambiguous. {choose}")
    days, months = pc.greater(a, 12), pc.greater(b, 12)
    if pc.any(days).as_py():
        cells.refuse(months, "has its month first, while other dates have their day first. Mend the dates.")
        return "dayfirst"
    if not pc.any(months).as_py():
        cells.refuse(pc.not_equal(a, b), f"is ambiguous: day and month could be either way round. {choose}")
    return "monthfirst"


def _by_pandas(cells: Cells, column: Column, pattern: str | None) -> Column:
    import pandas as pd

    words = pc.unique(column)
    left = words.to_pandas()
    stamps, known = np.zeros(len(words), np.int64), np.zeros(len(words), bool)
    # The last form goes row by row, so it meets only what the quick ones left.
    for form in [pattern] if pattern else ["ISO8601", "%Y-%m-%d %I:%M:%S %p", "%Y-%m-%d %I:%M %p", "mixed"]:
        try:
            parsed = pd.to_datetime(left, format=form, utc=True, errors="coerce").dt.tz_localize(None)
        except ValueError as error:
            raise UserError(f"data.time_format={pattern} is not a usable pattern: {error}") from error
        good = parsed[parsed.dt.year.between(1678, 2261)]
        stamps[good.index], known[good.index] = good.to_numpy("datetime64[ns]").view(np.int64), True
        left = left.drop(good.index)
    at = pc.index_in(column, words).to_numpy()
    cells.refuse(~known[at], f"is not a time{f' of the form {pattern}' if pattern else ''}. {_MEND}")
    return pa.chunked_array([stamps[at]])


def one_time(typed: str, time_format: str | None) -> int:
    cells = Cells(pa.chunked_array([[typed.strip()]]), lambda _: "The time given")
    try:
        return times(cells, time_format)[0].as_py()
    except UserError:
        if "%" not in (time_format or ""):
            raise
        return times(cells)[0].as_py()
