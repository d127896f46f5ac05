"""Finds a source's files on disk, and downloads those that have a public address."""

import glob
import os
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path
from tempfile import TemporaryDirectory

from recsys.core.errors import UserError, suggest
from recsys.core.paths import cache_root, data_root
from recsys.core.source import Source
from recsys.data.readers.catalog import DATASETS, Dataset, Layout

Found = tuple[Layout, dict[str, Path]]

_SETTINGS = {
    "valid": "valid_path",
    "test": "test_path",
    **{name: name for name in ("items", "users", "relations", "vectors")},
}
_PICTURES = (".jpg", ".jpeg", ".png", ".webp", ".gif", ".bmp", ".tif", ".tiff")


def locate(source: Source) -> Found:
    if source.name not in DATASETS:
        raise UserError(f"There is no data set {source.name}. {suggest(source.name, [*DATASETS, 'demo'])}")
    dataset = DATASETS[source.name]
    layout, files = _named(source.name, dataset) if source.path is None else _at(source, dataset)
    return layout, files | given_files(source)


def given_files(source: Source) -> dict[str, Path]:
    """The files that settings name besides `data.path`."""
    return {key: _file(name, value) for key, name in _SETTINGS.items() if (value := getattr(source, name))}


def pictures(source: Source) -> dict[str, Path]:
    """The files in `data.images`, by the item id that each is named for."""
    if not source.images:
        return {}
    if source.vectors:
        raise UserError("data.images and data.vectors would both be the items' vectors. Leave one out.")
    folder = Path(source.images).expanduser()
    if not (folder.is_dir() and os.access(folder, os.R_OK | os.X_OK)):
        raise UserError(f"data.images: {folder} is not a folder that you can read.")
    found: dict[str, Path] = {}
    for path in sorted(folder.iterdir()):
        if path.suffix.lower() in _PICTURES and not path.name.startswith("."):
            if path.stem in found:
                raise UserError(f"data.images: {found[path.stem].name} and {path.name} are the same item's. Keep one.")
            found[path.stem] = _file("images", str(path))
    if not found:
        raise UserError(f"data.images: {folder} has no file that ends in {', '.join(_PICTURES)}.")
    return found


def _file(setting: str, value: str) -> Path:
    path = Path(value).expanduser()
    if path.is_dir():
        raise UserError(f"data.{setting}: {path} is a folder. Name a file in it.")
    if not path.is_file():
        others = [other.name for other in path.parent.glob("*") if other.suffix == path.suffix][:20]
        raise UserError(
            f"data.{setting}: there is no file {path}. {suggest(path.name, others) if others else ''}".strip()
        )
    if not os.access(path, os.R_OK):
        raise UserError(f"data.{setting}: you have no permission to read {path}.")
    return path


def _at(source: Source, dataset: Dataset) -> Found:
    path = Path(source.path or "").expanduser()
    if path.is_dir() and source.name != "file":
        if found := _in_folder(path, dataset):
            return found
        raise UserError(f"data.path: {path} does not hold {_wanted(dataset)}.")
    log = _file("path", str(path))
    for layout in dataset.layouts:
        if fnmatch(log.name.removesuffix(".gz"), layout.needs["log"]) and (files := _match(log.parent, layout, log)):
            return layout, files
    layout = dataset.layouts[-1]
    return layout, {"log": log} | _present(log.parent, layout.extras, log)


def _named(name: str, dataset: Dataset) -> Found:
    if dataset.home is None:
        raise UserError(f"data={name} needs data.path: where your {'log' if name == 'file' else 'files'} can be found.")
    folders = [data_root() / name, cache_root() / "data" / name]
    for folder in folders:
        if found := _in_folder(folder, dataset):
            return found
    by_hand = f"Get it from {dataset.home}, and put {_wanted(dataset)} in {folders[0]} (gzipped if you like)."
    if not dataset.downloads:
        raise UserError(f"{name} is not on this computer and cannot be downloaded unattended.\n{by_hand}")
    folder = folders[0] if _writable(folders[0]) else folders[1]
    try:
        _download(dataset, folder)
    except (OSError, ValueError) as error:
        raise UserError(f"{name} could not be downloaded: {error}\n{by_hand}") from error
    if found := _in_folder(folder, dataset):
        return found
    raise UserError(f"The download of {name} lacks the expected files.\n{by_hand}")


def _wanted(dataset: Dataset) -> str:
    return ", or ".join(" and ".join(layout.needs.values()) for layout in dataset.layouts)


def _in_folder(folder: Path, dataset: Dataset) -> Found | None:
    for layout in dataset.layouts:
        if (log := _one(folder, layout.needs["log"])) and (files := _match(folder, layout, log)):
            return layout, files
    return None


def _match(folder: Path, layout: Layout, log: Path) -> dict[str, Path] | None:
    others = {key: pattern for key, pattern in (layout.needs | layout.extras).items() if key != "log"}
    files = {"log": log} | _present(folder, others, log)
    return files if files.keys() >= layout.needs.keys() else None


def _present(folder: Path, patterns: dict[str, str], log: Path) -> dict[str, Path]:
    stem = glob.escape(log.name.partition(".")[0])
    return {key: path for key, pattern in patterns.items() if (path := _one(folder, pattern.format(stem=stem)))}


def _one(folder: Path, pattern: str) -> Path | None:
    # Hidden files are left by editors and by archives made on a Mac.
    paths = [path for form in (pattern, f"{pattern}.gz") for path in sorted(folder.glob(form))]
    paths = [path for path in paths if path.is_file() and not path.name.startswith(".")]
    if len({path.name.removesuffix(".gz") for path in paths}) > 1:
        raise UserError(f"{folder} has several {pattern} files: {', '.join(p.name for p in paths)}. Keep one.")
    return paths[0] if paths else None


def _writable(folder: Path) -> bool:
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return os.access(folder, os.W_OK)


def _download(dataset: Dataset, folder: Path) -> None:
    """Files move into place only when all have arrived, the log last, so a broken download is never read."""
    import tarfile
    import zipfile

    import pooch

    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder, prefix=".download-") as scratch:
        arrived: list[Path] = []
        for url, checksum in dataset.downloads.items():
            name = url.rpartition("/")[2]
            unpack = pooch.Unzip() if name.endswith(".zip") else pooch.Untar() if ".tar" in name else None
            try:
                got = pooch.retrieve(url, checksum, name, scratch, unpack, progressbar=True)
            except (zipfile.BadZipFile, tarfile.TarError) as error:
                raise ValueError(f"{name} is not a whole archive") from error
            arrived += map(Path, got if unpack else [got])
        logs = [layout.needs["log"] for layout in dataset.layouts]
        for path in sorted(arrived, key=lambda path: any(fnmatch(path.name, f"{log}*") for log in logs)):
            path.replace(folder / path.name)
