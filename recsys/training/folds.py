"""The result of a K-fold run, from its folds' folders."""

from pathlib import Path
from statistics import fmean, stdev
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import xxhash

from recsys.core.files import atomically
from recsys.training.folder import CASES, read_result


def fold_folder(folder: Path, fold: int) -> Path:
    return folder / f"fold-{fold}"


def merge_folds(folder: Path, folds: int) -> dict[str, Any]:
    """Metrics are means over the folds, `spread` holds their standard deviations, and seconds add up."""
    results = [read_result(fold_folder(folder, fold)) for fold in range(folds)]
    first = results[0]
    if first["test"]:
        tables = [pq.read_table(fold_folder(folder, fold) / CASES) for fold in range(folds)]
        marked = [table.append_column("fold", pa.repeat(fold, len(table))) for fold, table in enumerate(tables)]
        with atomically(folder / CASES) as draft:
            pq.write_table(pa.concat_tables(marked), draft)

    def combine(how: Any, groups: list[dict[str, float]]) -> dict[str, float]:
        return {key: how([group[key] for group in groups]) for key in groups[0] if all(key in g for g in groups)}

    def across(how: Any, key: str) -> dict[str, float]:
        return combine(how, [result[key] for result in results])

    identity = xxhash.xxh3_64_hexdigest(" ".join(result["protocol"]["id"] for result in results).encode())
    totals = {key: count for key, count in across(sum, "counts").items() if key.startswith(("valid_", "test_"))}
    return first | {
        "protocol": first["protocol"] | {"id": identity, "split": first["protocol"]["split"] | {"fold": None}},
        "counts": first["counts"] | totals,
        "valid": across(fmean, "valid"),
        "test": across(fmean, "test"),
        "spread": {part: across(stdev, part) for part in ("valid", "test")},
        "baseline": {part: combine(fmean, [each["baseline"][part] for each in results]) for part in first["baseline"]},
        "seconds": across(sum, "seconds"),
        "folds": [{key: result[key] for key in ("valid", "test", "best_epoch")} for result in results],
    }
