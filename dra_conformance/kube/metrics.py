"""Reads the Prometheus text format, in which Kubernetes' components give their metrics."""

import re
from contextlib import suppress

_QUOTED = r'"((?:[^"\\\n]|\\.)*)"'
_LABEL = re.compile(rf"(\w+)={_QUOTED}")
_ESCAPE = re.compile(r"\\(.)")


def samples(text: str, name: str) -> list[tuple[dict[str, str], float]]:
    """The labels and the value of each sample of one metric. Lines that cannot be read are passed over."""
    found = []
    for sample in re.finditer(rf"^{re.escape(name)}(?:\{{(.*)\}})?[ \t]+(\S+)", text, re.MULTILINE):
        labels = {key: _unescaped(value) for key, value in _LABEL.findall(sample[1] or "")}
        with suppress(ValueError):
            found.append((labels, float(sample[2])))
    return found


def _unescaped(value: str) -> str:
    return _ESCAPE.sub(lambda escape: "\n" if escape[1] == "n" else escape[1], value)
