"""Where the package's data and the user's cache are."""

import os
from pathlib import Path

import platformdirs

_PACKAGE = Path(__file__).resolve().parent


def data_dir(name: str) -> Path:
    """`suites`, `clusters` or `reports`: inside the package in a wheel, beside it in a checkout."""
    inside = _PACKAGE / name
    return inside if inside.is_dir() else _PACKAGE.parent / name


def cache_dir() -> Path:
    chosen = os.environ.get("DRA_CONFORMANCE_CACHE")
    return Path(chosen).absolute() if chosen else platformdirs.user_cache_path("dra-conformance")
