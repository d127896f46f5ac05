"""Cells to ids, numbers, labels, lists and features."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recsys.core.errors import UserError
from recsys.core.source import Source
from recsys.data.readers.sheet import Cells, Column, Kind, plain, tidy

USUAL_MISSING = ["-", "--", "\u2013", "\u2014", "?", "na", "n/a", "#n/a", "nan", "null", "none", "\\n"]
_TRUE, _FALSE = ["1", "true", "yes", "y", "t"], ["0", "-1", "false", "no", "n", "f"]
_NUMBER = r"^[+-]?((\d+|[1-9]\d{{0,2}}({group}\d{{3}})+)({mark}\d*)?|{mark}\d+)([eE][+-]?\d+)?$"
_POINT, _COMMA = _NUMBER.format(group=",", mark=r"\."), _NUMBER.format(group=r"\.", mark=",")


def matches(column: Column, pattern: str) -> Column:
    return pc.match_substring_regex(column, pattern)


def among(column: Column, words: list[str]) -> Column:
    return pc.is_in(column, pa.array(words, pa.string()))


def blanked(column: Column, words: list[str]) -> Column:
    return pc.if_else(among(column, words), None, column) if words else column


def is_list(column: Column) -> bool:
    return hasattr(column.type, "value_field")


def text(cells: Cells) -> Column:
    """Whole numbers are written without a fraction: a column of ids with blanks often arrives as floats."""
    column = cells.values
    if column.type == pa.string():
        return column
    try:
        if pa.types.is_floating(column.type):
            column = pc.if_else(pc.is_nan(column), None, column)
            whole = pc.and_(pc.equal(pc.floor(column), column), pc.less(pc.abs(column), 2.0**63))
            return pc.if_else(whole, column.cast(pa.int64(), safe=False).cast(pa.string()), column.cast(pa.string()))
        return column.cast(pa.string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise UserError(f"{cells.where(0)}: holds {column.type}, where text or a number is needed.") from error


def ids(cells: Cells, required: bool = False) -> Column:
    rounded = "was rounded as a floating-point number, so ids may have merged. Export the ids as text."
    if pa.types.is_floating(cells.values.type):
        exact = 2.0 ** (53 if cells.values.type == pa.float64() else 24)
        cells.refuse(pc.greater_equal(pc.abs(cells.values.cast(pa.float64())), exact), rounded)
    column = text(cells)
    if required and column.null_count:
        cells.refuse(pc.is_null(column), "stands where an id is needed. Fill it in or remove the row.")
    if pc.any(pc.match_substring(column, "+")).as_py():
        cells.refuse(matches(column, r"^\d[.,]\d+[eE]\+[1-9]\d$"), rounded)
    # pandas writes 7.0 once a column has a blank. Where every id ends so, dropping it merges none.
    if pc.all(pc.ends_with(column, ".0")).as_py() and pc.all(matches(column, r"^-?\d+\.0$")).as_py():
        return pc.utf8_slice_codeunits(column, 0, -2)
    return column


def numbers(cells: Cells, source: Source, mend: str = "Mend it.") -> Column:
    """Float64, null where missing."""
    column = cells.values
    if source.missing or not (pa.types.is_integer(column.type) or pa.types.is_floating(column.type)):
        written = blanked(text(cells), source.missing)
        try:
            comma = source.decimal == "comma" and column.type == pa.string()
            column = _written_numbers(cells, written, source, mend) if comma else written.cast(pa.float64())
        except pa.ArrowInvalid:
            column = _written_numbers(cells, written, source, mend)
    column = column.cast(pa.float64(), safe=False)
    cells.refuse(pc.is_inf(column), f"is not a finite number. {mend}")
    return pc.if_else(pc.is_nan(column), None, column)


def _bare(column: Column) -> Column:
    """Without marks of missing values, currency signs and the spaces that group digits."""
    column = pc.if_else(among(pc.utf8_lower(column), USUAL_MISSING), None, column)
    column = pc.replace_substring(column, "\u2212", "-")
    column = pc.replace_substring_regex(column, r"\p{Zs}*[\p{Sc}%]\p{Zs}*", "")
    return pc.replace_substring_regex(column, "[\\p{Zs}'\u2019](\\d{3})", r"\1")


def _written_numbers(cells: Cells, column: Column, source: Source, mend: str) -> Column:
    column = _bare(column)
    fits = {"point": matches(column, _POINT), "comma": matches(column, _COMMA)}
    counts = {mark: pc.sum(fit).as_py() or 0 for mark, fit in fits.items()}
    mark = source.decimal or ("comma" if counts["comma"] > counts["point"] else "point")
    cells.refuse(pc.invert(fits[mark]), f"is not a number with a decimal {mark}. {mend}")
    if not source.decimal and counts["point"] == counts["comma"]:
        cells.refuse(
            pc.match_substring(column, ","),
            "is ambiguous: its comma may mark decimals or thousands. Set data.decimal=comma or point.",
        )
    column = pc.replace_substring(column, "," if mark == "point" else ".", "")
    return pc.replace_substring(column, ",", ".").cast(pa.float64())


def labels(cells: Cells) -> Column:
    column = pc.replace_substring_regex(pc.utf8_lower(text(cells)), r"^\+|[.,]0*$", "")
    true = among(column, _TRUE)
    cells.refuse(
        pc.invert(pc.or_(true, among(column, _FALSE))),
        "is not a label (0 or 1, -1 or 1, true or false). Mend it, or set data.columns.label=none.",
    )
    return true.cast(pa.int8())


def lists(cells: Cells, separator: str = r"\|") -> Column:
    """Lists of text, from real lists, from `[a, b]` or from `a|b`."""
    if is_list(cells.values):
        return regroup(cells.values, ids(cells.flatten(cells.values)))
    column = text(cells)
    if pc.all(matches(column, r"(?s)^\[.*\]$")).as_py():
        column = pc.utf8_trim(column, "[] ")
        if not pc.any(matches(column, "^['\"]")).as_py():
            commas = pc.any(pc.match_substring(column, ",")).as_py()
            split = pc.split_pattern(column, ",") if commas else pc.utf8_split_whitespace(column)
        else:
            split = pc.split_pattern_regex(pc.utf8_trim(column, "'\""), r"""['"]\]?,?\s*\[?['"]""")
    else:
        split = pc.split_pattern_regex(column, separator)
    return regroup(split, tidy(pc.list_flatten(split)))


def regroup(groups: Column, members: Column) -> Column:
    """`members` in the shape of `groups`, without the null ones."""
    ends = np.cumsum(pc.list_value_length(groups).fill_null(0).to_numpy())
    offsets = np.concatenate([[0], ends])
    if members.null_count:
        offsets = np.concatenate([[0], np.cumsum(pc.is_valid(members).to_numpy())])[offsets]
    made = pa.ListArray.from_arrays(
        pa.array(offsets, pa.int32()), members.drop_null().combine_chunks(), mask=pc.is_null(groups).combine_chunks()
    )
    return pa.chunked_array([made])


def feature(cells: Cells, name: str, source: Source, kind: Kind | None = None) -> Column:
    if is_list(cells.values):
        return lists(cells)
    if plain(name) in map(plain, source.categorical):
        kind = "category"
    kind = kind or guess_kind(cells, name, source)
    if kind == "number":
        mend = f"List it in data.missing if it marks a missing value, or set data.categorical=[{name}]."
        return numbers(cells, source, mend)
    column = blanked(text(cells), source.missing)
    return lists(Cells(column, cells.where)) if kind == "list" else column


def guess_kind(cells: Cells, name: str, source: Source) -> Kind:
    """A column that is mostly numbers is numeric, so that a stray word is reported, not embedded."""
    if re.search(r"(?i:(^|[\W_])(id|code|zip|zipcode|postcode))$|[a-z](Id|ID|Code)$", name):
        return "category"
    if is_list(cells.values):
        return "list"
    if pa.types.is_integer(cells.values.type) or pa.types.is_floating(cells.values.type):
        return "number"
    counted = pc.value_counts(blanked(text(cells), source.missing).drop_null())
    words, counts = _bare(counted.field("values")), counted.field("counts")
    if pc.any(pc.match_substring(words, "|")).as_py():
        return "list"
    numeric = pc.sum(counts.filter(pc.or_(matches(words, _POINT), matches(words, _COMMA)))).as_py() or 0
    present = pc.sum(counts.filter(pc.is_valid(words))).as_py() or 0
    padded = pc.any(matches(words, r"^0\d+$")).as_py()
    return "number" if numeric and 2 * numeric >= present and not padded else "category"
