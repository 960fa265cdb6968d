"""Reads the YAML files in clusters/."""

from typing import Any

from dra_conformance.kube import go_yaml
from dra_conformance.paths import data_dir


def read_definition(name: str) -> Any:
    return go_yaml.load((data_dir("clusters") / name).read_bytes())
