"""Reads the YAML files in clusters/."""

from typing import Any

import yaml

from dra_conformance.paths import data_dir

# Ten times as fast, where PyYAML was built with it.
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


def read_definition(name: str) -> Any:
    return yaml.load((data_dir("clusters") / name).read_text(), _LOADER)
