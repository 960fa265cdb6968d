"""Splits a component's log into entries, so that one of several lines is kept or left out whole."""

import re
from collections.abc import Collection

# What a container runtime puts before each line, or each part of a long one.
_CRI_PREFIX = re.compile(r"^\d{4}-\S+ std(?:out|err) (?:P (.*)\n|F ?)", re.MULTILINE)
# klog's header, containerd's, or a line of JSON.
_HEADER = re.compile(r'[IWEF]\d{4} \d\d:\d\d:\d\d|time="\d{4}-|\{"')
_CRASH = re.compile(r"panic: |fatal error: |WARNING: DATA RACE|Traceback \(most recent call last\)")
_RECOVERED_PANIC = "Observed a panic"
# A crash may list every goroutine. The one at fault comes first.
_LONGEST_ENTRY = 300


def about(log: str, words: Collection[str]) -> str:
    """The entries that have one of the words, and each crash: that names no object, and concerns them all."""
    kept = (entry for entry in entries(log) if _is_crash(entry) or any(word in entry for word in words))
    return "\n".join(map(_shortened, kept))


def ending(log: str, lines: int) -> str:
    """The last entries, which together have at least that many lines."""
    kept: list[str] = []
    for entry in reversed(entries(log)):
        if lines <= 0:
            break
        kept.append(_shortened(entry))
        lines -= entry.count("\n") + 1
    return "\n".join(reversed(kept))


def entries(log: str) -> list[str]:
    """Where there are no headers, as in a Python program's output, a line that is not indented begins one."""
    found: list[list[str]] = []
    runs_to_next_header = False
    for line in _CRI_PREFIX.sub(r"\1", log).removesuffix("\n").split("\n"):
        if _HEADER.match(line) or _CRASH.match(line):
            found.append([line])
            runs_to_next_header = True
        elif found and (runs_to_next_header or line[:1].isspace()):
            found[-1].append(line)
        else:
            found.append([line])
    return ["\n".join(lines) for lines in found]


def _is_crash(entry: str) -> bool:
    return bool(_CRASH.match(entry)) or _RECOVERED_PANIC in entry.partition("\n")[0]


def _shortened(entry: str) -> str:
    lines = entry.split("\n")
    excess = len(lines) - _LONGEST_ENTRY
    return "\n".join([*lines[:_LONGEST_ENTRY], f"[{excess} more lines were cut]"]) if excess > 0 else entry
