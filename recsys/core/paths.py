"""Where data, caches and the packaged configuration live."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def data_root() -> Path:
    """Holds the named data sets. May be read-only."""
    return Path(os.environ.get("RECSYS_DATA") or "data").expanduser()


def cache_root() -> Path:
    return Path(os.environ.get("RECSYS_CACHE") or user_cache_path("recsys")).expanduser()


def conf_root() -> Path:
    """A wheel carries conf/ inside the package; a checkout keeps it beside the package."""
    package = Path(__file__).resolve().parent.parent
    return package / "conf" if (package / "conf").is_dir() else package.parent / "conf"
