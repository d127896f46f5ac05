"""A user's DataFrame as a file, so that it is read, hashed and cached as any other log is."""

from pathlib import Path
from typing import TYPE_CHECKING
from uuid import uuid4

import pyarrow as pa
import pyarrow.parquet as pq
import xxhash

from recsys.core.paths import cache_root
from recsys.data.readers.sheet import Column, distinct, from_objects

if TYPE_CHECKING:
    import pandas as pd


def store(frame: "pd.DataFrame") -> Path:
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = frame.reset_index(levels) if levels else frame
    columns = [_column(series) for _, series in frame.items()]
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table(columns, distinct([str(name) for name in frame.columns])).combine_chunks(), sink)
    content = sink.getvalue()
    path = cache_root() / "frames" / f"{xxhash.xxh3_128_hexdigest(content)}.parquet"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(f".{uuid4().hex}.partial")
        partial.write_bytes(content)
        partial.replace(path)
    return path


def _column(series: "pd.Series") -> Column:
    import pandas as pd

    if isinstance(series.dtype, pd.PeriodDtype):
        series = series.dt.to_timestamp()
    if isinstance(series.dtype, pd.IntervalDtype):
        series = series.astype(object)
    if isinstance(series.dtype, pd.CategoricalDtype):
        codes = series.cat.codes.to_numpy()
        return _column(series.cat.categories.to_series()).take(pa.array(codes, mask=codes < 0))
    # Left to itself, Arrow would give a mixed column one type: long ids would round, and zones be lost.
    if series.dtype != object or pd.api.types.infer_dtype(series) in ("string", "bytes"):
        try:
            return pa.chunked_array([converted]) if isinstance(converted := pa.array(series), pa.Array) else converted
        except pa.ArrowException:
            pass
    cells = series.astype(object).where(series.notna(), None)
    return from_objects([list(cell) if pd.api.types.is_list_like(cell) else cell for cell in cells])
