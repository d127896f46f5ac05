"""Text files with a record on each line. Every field is read as text, so that no id changes."""

import csv
import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from recsys.core.errors import UserError
from recsys.core.source import Source
from recsys.data.readers.headers import HEAD_ROWS, find_header
from recsys.data.readers.sheet import Cells, Column, Sheet, check_width, distinct, tidy, without_filler

MAX_LINE = 4 << 20
SEPARATORS = {"comma": ",", "tab": "\t", "semicolon": ";", "pipe": "|", "colons": "::", "space": " "}
_UNUSED = "\x1f"

Record = tuple[int, list[str]]
Types = dict[str, pa.DataType]


def read_delimited(path: Path, source: Source, names: Sequence[str] = (), keep: Types | None = None) -> Sheet:
    """`names` are for a file without a header; `keep` saves memory: only its columns, as its types."""
    with _decoding(path, source.encoding):
        separator, start, header = _layout(path, source, names)
        check_width(path, len(header))
        columns = distinct(header)

        def records(strict: bool = False) -> Iterator[Record]:
            return _records(path, _lines(path, source.encoding), separator, source.quotes, start, strict)

        def check_rows(strict: bool = False) -> None:
            for line, fields in records(strict):
                if len(fields) != len(columns):
                    raise UserError(
                        f"{path}, line {line}: the row has {len(fields)} field(s), not {len(columns)} "
                        f"({', '.join(columns[:12])}). "
                        f"Mend the line, or quote a value that holds {separator!r}."
                    )

        def where(row: int) -> str:
            data = (line for line, fields in records() if names or fields != header)
            return f"{path}, line {next(islice(data, row, None), '?')}"

        if next(records(), None) is None:
            raise UserError(f"{path} has no rows" + ("." if names else f" under {', '.join(columns[:12])}."))
        try:
            table = _parse(path, source, separator, start, columns, keep or dict.fromkeys(columns, pa.string()))
        except pa.ArrowInvalid:
            check_rows()  # Threaded parsing knows no line numbers.
            raise
        texts = [column for column in table.columns if column.type == pa.string()]
        if source.quotes and any(pc.any(pc.match_substring(column, "\n")).as_py() for column in texts):
            check_rows(strict=True)  # A stray quotation mark would have swallowed the rows after it.
    cleaned = [tidy(_unquoted(column) if source.quotes else column) for column in table.columns]
    table = pa.table(cleaned, table.column_names)
    return without_filler(Sheet(path, table, where), () if names or keep else header)


def read_lines(path: Path, encoding: str = "utf-8") -> Cells:
    """The lines that are not blank."""
    sheet = read_delimited(path, Source(separator=_UNUSED, quotes=False, encoding=encoding), ["line"])
    return Cells(sheet.table["line"], sheet.where)


def _unquoted(column: Column) -> Column:
    """Arrow takes a quotation mark for text when a space follows the separator."""
    if column.type != pa.string() or not pc.any(pc.starts_with(column, ' "')).as_py():
        return column
    return pc.replace_substring_regex(column, r'^ "(.*)" *$', r"\1")


def _layout(path: Path, source: Source, names: Sequence[str]) -> tuple[str, int, list[str]]:
    """The separator, the number of lines before the data, and the header."""
    head, size = [], 0
    for text in islice(_lines(path, source.encoding), 2 * HEAD_ROWS):
        head.append(text)
        if (size := size + len(text)) > MAX_LINE:
            break
    given = source.separator and SEPARATORS.get(source.separator, source.separator.replace("\\t", "\t"))
    options = []
    for separator in [given] if given else SEPARATORS.values():
        records = list(_records(path, iter(head), separator, source.quotes))
        rows = [fields for _, fields in records]
        if not rows:
            raise UserError(f"{path} is empty.")
        if names:
            options.append(((len(rows[0]) == len(names), 0, 0), separator, 0, list(names)))
            continue
        at, known = find_header(rows, source)
        (line, header), body = records[at], rows[at + 1 :]
        end = line + sum(name.count("\n") for name in header)
        if len(body) > 1 and {tuple(fields[len(header) :]) for fields in body} == {("",)}:
            header = [*header, ""]  # Every row ends with a separator.
        regular = sum(len(fields) == len(header) > 1 for fields in body)
        # Spaces come last, because names and titles hold them too.
        likely = len(header) > 1 and known > 0 and separator != " "
        options.append(((likely, known if regular or likely else 0, regular), separator, end, header))
    return max(options, key=lambda option: option[0])[1:]


def _parse(path: Path, source: Source, separator: str, start: int, columns: list[str], keep: Types) -> pa.Table:
    if _arrow_splits(separator):
        return _arrow(path, source, separator, start, columns, keep)
    unquoted = source.model_copy(update={"quotes": False})
    lines = tidy(_arrow(path, unquoted, _UNUSED, start, ["line"], {"line": pa.string()})["line"]).drop_null()
    fields = pc.utf8_split_whitespace(lines) if separator == " " else pc.split_pattern(lines, separator)
    if pc.any(pc.not_equal(pc.list_value_length(fields), len(columns))).as_py():
        raise pa.ArrowInvalid("its rows have unequal numbers of fields")
    return pa.table({name: pc.list_element(fields, columns.index(name)) for name in keep})


def _arrow_splits(separator: str) -> bool:
    """Other separators split whole lines, and know no quoting."""
    return len(separator) == 1 and separator.isascii() and separator != " "


def _arrow(path: Path, source: Source, separator: str, start: int, columns: list[str], keep: Types) -> pa.Table:
    def read(on_ragged: Callable[[pyarrow.csv.InvalidRow], str] | None) -> pa.Table:
        return pyarrow.csv.read_csv(
            _open(path),
            pyarrow.csv.ReadOptions(
                column_names=columns,
                skip_rows=start,
                block_size=MAX_LINE,
                encoding=source.encoding,
                # A Python callback on Arrow's threads can outlive a failed read and abort the exit.
                use_threads=on_ragged is None and source.encoding == "utf-8",
            ),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                quote_char=source.quotes and '"',
                newlines_in_values=source.quotes,
                invalid_row_handler=on_ragged,
            ),
            pyarrow.csv.ConvertOptions(column_types=keep, include_columns=list(keep)),
        )

    try:
        return read(None)
    except pa.ArrowInvalid as error:
        if "conversion error" in str(error) and set(keep.values()) != {pa.string()}:
            return _arrow(path, source, separator, start, columns, dict.fromkeys(keep, pa.string()))
        if "columns, got" not in str(error):
            raise
        return read(lambda row: "error" if row.text.replace(separator, "").strip() else "skip")


def _open(path: Path) -> pa.NativeFile:
    return pa.input_stream(path, compression="gzip" if path.suffix.lower() == ".gz" else "detect")


def _lines(path: Path, encoding: str) -> Iterator[str]:
    with io.TextIOWrapper(_open(path), encoding) as text:
        for number, line in enumerate(iter(lambda: text.readline(MAX_LINE + 1), ""), 1):
            if len(line) > MAX_LINE:
                raise UserError(f"{path}, line {number}: longer than the limit of {MAX_LINE >> 20} MB a line.")
            if "\0" in line:
                raise UnicodeError("it holds zero bytes")
            yield line.removeprefix("\ufeff")


def _records(
    path: Path, lines: Iterator[str], separator: str, quotes: bool, start: int = 0, strict: bool = False
) -> Iterator[Record]:
    """Each record that is not blank, with its first line. Slow: for the header and for messages."""
    lines = islice(lines, start, None)
    if not _arrow_splits(separator):
        for line, text in enumerate(lines, start + 1):
            if text.strip():
                yield line, [field.strip() for field in text.split(separator.strip() or None)]
        return
    csv.field_size_limit(max(MAX_LINE + 1, csv.field_size_limit()))
    reader = csv.reader(
        lines, delimiter=separator, quoting=csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE, strict=strict
    )
    line = start + 1
    try:
        for fields in reader:
            if any(fields := [field.strip() for field in fields]):
                yield line, fields
            line = start + reader.line_num + 1
    except csv.Error as error:
        raise UserError(
            f"{path}, line {line}: a quotation mark opens a value and does not close it. "
            "Mend the line, or set data.quotes=false if the marks are ordinary text."
        ) from error


@contextmanager
def _decoding(path: Path, encoding: str) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        raise UserError(
            f"{path} is not {encoding} text. Save it as UTF-8, or set data.encoding: "
            "Windows programs often write cp1252 or utf-16."
        ) from error
    except LookupError as error:
        raise UserError(f"data.encoding={encoding} is unknown. Try utf-8, cp1252 or utf-16.") from error
    except (OSError, pa.ArrowInvalid) as error:
        raise UserError(f"{path} cannot be read: {error}") from error
